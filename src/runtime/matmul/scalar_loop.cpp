#include "runtime/matmul/scalar_loop.h"

namespace innertile {
namespace {

template <typename N>
N::Vector Sum(const Tiling& tiling, const std::byte* lhs, const std::byte* rhs) {
  typename N::Vector by_real = {};
  typename N::Vector by_imaginary = {};
  for (int64_t k = 0; k < tiling.depth >> (N::kIsComplex ? 1 : 0); ++k) {
    const std::byte* left = lhs + k * tiling.lhs.source.depth_stride;
    const auto right = N::LoadOne(rhs + k * tiling.rhs.source.depth_stride);
    by_real += N::Splat(N::LoadPart(left)) * right;
    if (N::kIsComplex) by_imaginary += N::Splat(N::LoadPart(left + N::kBytes / 2)) * right;
  }
  return N::kIsComplex ? N::Product(by_real, by_imaginary, tiling.conjugates) : by_real;
}

template <typename N>
void Multiply(const LinkedPlan& plan, MultiplyArgs& args, std::byte* /*scratch*/) {
  const Tiling& tiling = plan.tiling;
  const Output& out = tiling.out;
  const Factors& factors = plan.outlet.factors();
  // An empty sum is zero, whatever alpha is.
  const typename N::Multiplier times_alpha(tiling.depth == 0 ? Complex{1, 0} : factors.alpha);
  const typename N::Multiplier times_beta(factors.beta);
  const Coverage coverage = {out.coverage.triangle};
  const int64_t stride = out.view.column_stride * N::kBytes;
  for (int64_t row = 0; row < out.rows; ++row) {
    const std::byte* lhs = args.lhs + row * tiling.lhs.source.width_stride;
    std::byte* first = args.store.out + row * args.store.row_stride;
    const Range columns =
        coverage.ColumnsOf({row, row + 1}, {0, out.columns >> (N::kIsComplex ? 1 : 0)});
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      std::byte* at = first + column * stride;
      const auto sum =
          times_alpha(Sum<N>(tiling, lhs, args.rhs + column * tiling.rhs.source.width_stride));
      N::StoreOne(out.steps.has_beta ? sum + times_beta(N::LoadOne(at)) : sum, at);
    }
    if (N::kIsComplex && out.steps.clears_imaginary_diagonal) {
      std::memset(first + row * stride + N::kBytes / 2, 0, N::kBytes / 2);
    }
  }
}

}  // namespace

decltype(LinkedPlan::Shortcut::multiply) ScalarLoopFor(Element type) {
  if (type == Element::kF32) return Multiply<Numbers<Element::kF32>>;
  if (type == Element::kF64) return Multiply<Numbers<Element::kF64>>;
  return type == Element::kC64 ? Multiply<C64> : Multiply<C128>;
}

}  // namespace innertile
