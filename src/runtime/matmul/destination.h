// Where the sums of a composed product go: out = alpha * sums + beta * out, within a triangle.
// Kernels store most tiles themselves. The others, such as those on the diagonal, pass through
// here.
#ifndef INNERTILE_RUNTIME_DESTINATION_H_
#define INNERTILE_RUNTIME_DESTINATION_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "model/triangle.h"
#include "runtime/operands/numbers.h"

namespace innertile {

struct Destination {
  std::byte* data;
  int64_t row_stride;  // in bytes
  int64_t column_stride;
  Complex alpha;
  Complex beta;
  Triangle triangle;
  bool has_real_diagonal;

  [[nodiscard]] std::byte* At(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }
};

template <typename N>
class RowWriter {
 public:
  explicit RowWriter(const Destination& to)
      : to_(to), times_alpha_(to.alpha), times_beta_(to.beta), reads_(to.beta != Complex{}) {}

  // The sums lie side by side, from the first of the columns on.
  [[gnu::always_inline]] void Write(int64_t row, Range columns, const std::byte* sums) const {
    const Range inside = TouchedColumns(to_.triangle, {row, row + 1}, columns);
    if (inside.Size() <= 0) return;
    sums += (inside.begin - columns.begin) * N::kBytes;
    const int64_t stride = to_.column_stride;
    std::byte* out = to_.At(row, inside.begin);
    int64_t left = inside.Size();
    if (N::kCount > 1 && stride == N::kBytes) {
      for (; left >= N::kCount; left -= N::kCount, sums += 16, out += 16) {
        const auto scaled = times_alpha_(N::Load(sums));
        N::Store(reads_ ? scaled + times_beta_(N::Load(out)) : scaled, out);
      }
    }
    for (int64_t i = 0; i < left; ++i) WriteOne(N::LoadOne(sums + i * N::kBytes), out + i * stride);
    ClearDiagonal(row, inside);
  }

  void WriteOne(N::Vector sum, std::byte* out) const {
    const auto scaled = times_alpha_(sum);
    N::StoreOne(reads_ ? scaled + times_beta_(N::LoadOne(out)) : scaled, out);
  }

  // Of its imaginary part, if that is asked for, and if it is in these columns.
  void ClearDiagonal(int64_t row, Range columns) const {
    if (N::kIsComplex && to_.has_real_diagonal && row >= columns.begin && row < columns.end) {
      std::memset(to_.At(row, row) + N::kBytes / 2, 0, N::kBytes / 2);
    }
  }

  // Applies beta alone, to columns within the triangle.
  void Scale(int64_t row, Range columns) const {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      std::byte* one = to_.At(row, column);
      N::StoreOne(times_beta_(N::LoadOne(one)), one);
    }
  }

 private:
  const Destination& to_;
  N::Multiplier times_alpha_;
  N::Multiplier times_beta_;
  bool reads_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_DESTINATION_H_
