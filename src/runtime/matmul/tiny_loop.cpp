// Method::kTiny: one sum at a time, straight from the operands.
#include "runtime/matmul/composed_product.h"

namespace innertile {
namespace {

template <typename N>
N::Vector Sum(const ComposedProduct& plan, const std::byte* lhs, const std::byte* rhs) {
  typename N::Vector by_real = {};
  typename N::Vector by_imaginary = {};
  for (int64_t k = 0; k < plan.depth; ++k) {
    const std::byte* left = lhs + k * plan.lhs.depth_stride;
    const auto right = N::LoadOne(rhs + k * plan.rhs.depth_stride);
    by_real += N::Splat(N::LoadPart(left)) * right;
    if (N::kIsComplex) by_imaginary += N::Splat(N::LoadPart(left + N::kBytes / 2)) * right;
  }
  if (!N::kIsComplex) return by_real;
  return N::Negated(by_real, N::Signs(false, plan.conjugates_rhs)) +
         N::Negated(N::Swapped(by_imaginary),
                    N::Signs(plan.conjugates_lhs == plan.conjugates_rhs, plan.conjugates_lhs));
}

template <typename N>
void Multiply(const ComposedProduct& plan, const ComposedRegion& region, std::byte* /*scratch*/) {
  const RowWriter<N> writer(region.to);
  for (int64_t row = 0; row < plan.rows; ++row) {
    const std::byte* lhs = region.lhs + row * plan.lhs.width_stride;
    const Range columns = TouchedColumns(plan.triangle, {row, row + 1}, region.columns);
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      writer.WriteOne(Sum<N>(plan, lhs, region.rhs + column * plan.rhs.width_stride),
                      region.to.At(row, column));
    }
    writer.ClearDiagonal(row, columns);
  }
}

}  // namespace

ComposedLoop* TinyLoopFor(Element type) {
  return VisitNumbers(type, []<typename N>(N) -> ComposedLoop* { return Multiply<N>; });
}

}  // namespace innertile
