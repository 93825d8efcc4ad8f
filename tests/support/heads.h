// An array of [batch][head][row][column] between guard pages, in any type and layout. Its gaps hold
// NaN.
#ifndef INNERTILE_TESTS_SUPPORT_HEADS_H_
#define INNERTILE_TESTS_SUPPORT_HEADS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "innertile/innertile.h"
#include "support/guarded_buffer.h"
#include "support/random.h"

namespace innertile::test {

inline constexpr std::array<innertile_type, 3> kFloatTypes = {INNERTILE_F32, INNERTILE_F16,
                                                              INNERTILE_BF16};

// The most that rounding a value to one of those types changes it.
double HalfStep(innertile_type type, double value);

enum class Order : uint8_t {
  kByHeads,     // [head][row][column], as in PyTorch
  kByRows,      // [row][head][column], as in llama.cpp
  kTransposed,  // [head][column][row]
  kScattered,   // gaps between the values, and the rows backwards
};
inline constexpr std::array kOrders = {Order::kByHeads, Order::kByRows, Order::kTransposed,
                                       Order::kScattered};

struct RowIndex {
  int64_t batch;
  int64_t head;
  int64_t row;
};

class HeadsArray {
 public:
  // A block format's rows stay whole, so it takes kTransposed as kByHeads.
  HeadsArray(innertile_type type, RowIndex rows, int64_t columns, Order order, Edge edge);

  void FillRandomly(Random& random);
  void Set(RowIndex row, int64_t column, double value);  // not for a block format
  void Poison(RowIndex row);
  void PoisonAll();
  // This takes the values of an array with the same rows, and puts them from `first_batch` on.
  void Copy(const HeadsArray& source, int64_t first_batch = 0);

  [[nodiscard]] std::vector<double> Row(RowIndex row) const;
  [[nodiscard]] std::vector<RowIndex> Rows() const;
  // The bits of all values as doubles, in an order that is the same for every layout.
  [[nodiscard]] std::vector<uint64_t> Bits() const;
  [[nodiscard]] bool IsAllPoison() const;
  [[nodiscard]] bool GapsArePoison() const;
  [[nodiscard]] const innertile_heads_input& Input() const { return input_; }
  [[nodiscard]] innertile_heads_output Output() const;
  [[nodiscard]] std::span<std::byte> Bytes() const { return {memory_->data(), memory_->size()}; }
  [[nodiscard]] bool HasBlocks() const { return innertile_type_block_values(input_.type) > 1; }

 private:
  [[nodiscard]] std::byte* At(RowIndex row, int64_t unit) const;

  RowIndex rows_;
  int64_t columns_;
  int64_t unit_bytes_;  // of what the strides count
  int64_t row_units_;
  std::unique_ptr<GuardedBuffer> memory_;
  innertile_heads_input input_;
};

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_HEADS_H_
