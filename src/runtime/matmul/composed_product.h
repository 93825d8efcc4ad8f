// A composed plan with its kernels and its method's loops looked up.
#ifndef INNERTILE_RUNTIME_COMPOSED_PRODUCT_H_
#define INNERTILE_RUNTIME_COMPOSED_PRODUCT_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "plan/catalogue.h"
#include "plan/composed_plan.h"
#include "runtime/kernel_table.h"
#include "runtime/matmul/destination.h"

namespace innertile {

// A part of one matrix. The pointers are to row 0, column 0 and depth 0 of the whole.
struct ComposedRegion {
  const std::byte* lhs;
  const std::byte* rhs;
  Destination to;
  Range row_tiles;
  Range columns;  // begins at a tile
  Range depth;
};

struct ComposedProduct;
using ComposedLoop = void(const ComposedProduct& product, const ComposedRegion& region,
                          std::byte* scratch);

struct ComposedProduct : ComposedPlan {
  ComposedProduct(const ComposedPlan& plan, const KernelTable& kernels, Complex alpha,
                  Complex beta);

  [[nodiscard]] Destination Into(std::byte* c) const {
    Destination to = result;
    to.data = c;
    return to;
  }
  [[nodiscard]] ComposedRegion Whole(const std::byte* a, const std::byte* b, std::byte* c) const {
    return {swapped ? b : a, swapped ? a : b, Into(c), {0, row_tiles}, {0, columns}, {0, depth}};
  }

  Destination result;  // but for its address
  ComposedLoop* loop;
  // By vectors and by real rows, each less 1. Only those that the method calls are set.
  std::array<std::array<MultiplyFunction*, kMostTileRows>, kTileVectors.back()> multiply;
  RelayoutFunction* lhs_relayout;  // but for c128
  RelayoutFunction* rhs_relayout;  // for a real type
  FinishFunction* finish;
};

// The loops of each method.
ComposedLoop* PanelLoopFor(Element type);
ComposedLoop* FewRowsLoopFor(Element type);
ComposedLoop* TinyLoopFor(Element type);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_COMPOSED_PRODUCT_H_
