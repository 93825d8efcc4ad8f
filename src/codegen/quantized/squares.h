// A public block is transposed in squares: four 32-bit words from each of four columns, in every
// 128 bits of a vector. Loads put the columns in place, so no shuffle has to cross 128 bits.
#ifndef INNERTILE_CODEGEN_QUANTIZED_SQUARES_H_
#define INNERTILE_CODEGEN_QUANTIZED_SQUARES_H_

#include <vector>

#include "codegen/quantized/packed_bits.h"
#include "codegen/tile/tile_loop.h"

namespace innertile {

inline constexpr int kSquareWords = 4;

class Squares {
 public:
  explicit Squares(const BlockFormat& format);

  // Where each square begins, in bytes. All squares lie within the block, so some overlap.
  [[nodiscard]] const std::vector<int>& offsets() const { return offsets_; }
  [[nodiscard]] int Words() const { return static_cast<int>(offsets_.size()) * kSquareWords; }
  [[nodiscard]] BitPlace PlaceOf(int bit) const;

  // The words of one square, each with a column in every lane.
  [[nodiscard]] ir::Values Load(const Streams& columns, int lanes, int square) const;
  void Store(const ir::Values& words, const Streams& columns, int square) const;

 private:
  std::vector<int> offsets_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_SQUARES_H_
