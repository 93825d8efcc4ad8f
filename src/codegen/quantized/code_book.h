// Looks codes up in a format's code book, for a vector of columns at a time. The result is a word
// of digits for each eight weights: the first step's in the low halves of its four bytes, and the
// second step's in the high halves.
#ifndef INNERTILE_CODEGEN_QUANTIZED_CODE_BOOK_H_
#define INNERTILE_CODEGEN_QUANTIZED_CODE_BOOK_H_

#include <array>
#include <functional>

#include "codegen/ir/vectors.h"
#include "model/block_scheme.h"

namespace innertile {

class CodeBook {
 public:
  // Gives `count` codes of a slice, from `first` on, spread evenly over each 32-bit lane.
  using Codes = std::function<ir::Value(int vector, int first, int count)>;

  CodeBook(const Machine& machine, const BlockScheme& scheme, const BlockFormat& format,
           int vectors, Codes codes);

  void StartSlice(int values);
  // Ask for each vector's eights in order.
  ir::Value Digits(int vector, int eight);

 private:
  enum class Way : uint8_t { kLoads, kGathers, kRegisters };

  [[nodiscard]] ir::Value Entry(int vector, int code) const;
  [[nodiscard]] ir::Value TwoEntries(int vector, int first_code) const;
  [[nodiscard]] ir::Value StoredCodes(int vector, int code) const;

  const Machine& machine_;
  const BlockFormat& format_;
  int lanes_;
  int vectors_;
  Codes codes_;
  bool has_entries_of_four_;
  int codes_per_word_;  // on the stack
  Way way_;
  ir::Value stored_codes_;  // a slice's, on the stack
  std::array<ir::Value, kBlockPanelVectors> pairs_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_CODE_BOOK_H_
