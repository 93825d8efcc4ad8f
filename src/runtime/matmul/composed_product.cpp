#include "runtime/matmul/composed_product.h"

#include "plan/storage.h"

namespace innertile {
namespace {

void LinkPanels(const KernelTable& kernels, ComposedProduct& product) {
  const Intrinsic& intrinsic = *product.intrinsic;
  const PanelLayout panel = RhsLayout(intrinsic, PartType(product.type));
  for (int64_t tile = std::max<int64_t>(product.row_tiles - 3, 0); tile < product.row_tiles;
       ++tile) {
    const auto rows = static_cast<int>(product.RowsOf({tile, tile + 1}).Size());
    for (int vectors = 1; vectors <= panel.vectors; ++vectors) {
      product.multiply[vectors - 1][rows - 1] =
          kernels.Find<MultiplyFunction>(ComposedKernelKey(product, rows, vectors));
    }
  }
  if (!IsComplex(product.type)) {
    product.rhs_relayout = kernels.Find<RelayoutFunction>(
        RelayoutFor(intrinsic.needs, product.rhs, Form::kPanels, panel));
  }
  if (product.lhs_access == LhsAccess::kStaged && product.type != Element::kC128) {
    // A relayout within one type only moves bits, so a c64 may pass for an f64.
    Source units = product.lhs;
    if (units.type == Element::kC64) units.type = Element::kF64;
    product.lhs_relayout = kernels.Find<RelayoutFunction>(RelayoutFor(
        intrinsic.needs, units, Form::kAlongDepth, RowLayout(intrinsic.needs, units.type)));
  }
}

void LinkFewRows(const KernelTable& kernels, ComposedProduct& product) {
  const auto link = [&](int vectors) {
    product.multiply[vectors - 1][1] =
        kernels.Find<MultiplyFunction>(ComposedKernelKey(product, 2, vectors));
  };
  if (product.method == Method::kDots) return link(kDotColumns);
  for (int vectors = 1; vectors * product.intrinsic->lanes <= 2 * product.tile_columns;
       vectors *= 2) {
    link(vectors);
  }
}

}  // namespace

ComposedProduct::ComposedProduct(const ComposedPlan& plan, const KernelTable& kernels,
                                 Complex alpha, Complex beta)
    : ComposedPlan(plan),
      result{.row_stride = rows == 1 ? 0 : out.row_stride * Bytes(type),
             .column_stride = out.column_stride * Bytes(type),
             // An empty sum is zero, whatever alpha is.
             .alpha = depth == 0 ? Complex{1, 0} : alpha,
             .beta = beta,
             .triangle = triangle,
             .has_real_diagonal = has_real_diagonal} {
  if (method == Method::kTiny) {
    loop = TinyLoopFor(type);
    return;
  }
  loop = method == Method::kPanels ? PanelLoopFor(type) : FewRowsLoopFor(type);
  (method == Method::kPanels ? LinkPanels : LinkFewRows)(kernels, *this);
  finish = kernels.Find<FinishFunction>(
      FinishKey{WidestVectorUnit(intrinsic->needs).needs, PartType(type), PartType(type)});
}

}  // namespace innertile
