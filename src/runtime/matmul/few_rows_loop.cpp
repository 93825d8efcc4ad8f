// Method::kRows and Method::kDots, on one thread. Kernels read the complex rhs in place, as reals.
// Each row x of the lhs is staged as two real rows, whose two rows of sums make one of the result:
//
//   method   staged rows                    sums            result
//   kRows    [xr ...], [xi ...]             xr·b, xi·b      first + i·second
//   kDots    [xr −xi ...], [xi xr ...]      Re x·b, Im x·b  the two, interleaved
#include <algorithm>
#include <cstring>

#include "runtime/matmul/composed_product.h"
#include "runtime/matmul/factor.h"
#include "runtime/operands/prefetch.h"

namespace innertile {
namespace {

template <typename N>
class FewRowsLoop {
 public:
  FewRowsLoop(const ComposedProduct& product, const ComposedRegion& region, std::byte* scratch)
      : plan_(product),
        region_(region),
        scratch_(scratch),
        staged_(scratch + product.lhs_offset),
        vector_columns_(product.intrinsic->lanes / 2) {
    args_.lhs = staged_;
    args_.lhs_row_stride = product.lhs_pitch;
    args_.rhs_step_stride = product.rhs.depth_stride;
    args_.rhs_panel_stride =
        product.method == Method::kDots
            ? product.rhs.width_stride
            : RhsLayout(*product.intrinsic, PartType(product.type)).StepBytes();
    args_.prefetch = NoPrefetch(this);
    args_.store = {
        .row_stride = product.panel_pitch, .column_stride = kPartBytes, .finish = product.finish};
  }

  void Run() {
    const RowWriter<N> writer(region_.to);
    const bool is_dots = plan_.method == Method::kDots;
    for (columns_.end = region_.columns.begin; columns_.end < region_.columns.end;) {
      columns_ = RangeFrom(columns_.end, plan_.block_columns, region_.columns.end);
      args_.store.flags = 0;
      for (depth_.end = region_.depth.begin; depth_.end < region_.depth.end;) {
        depth_ = RangeFrom(depth_.end, plan_.block_depth, region_.depth.end);
        for (int64_t row = 0; row < plan_.rows; ++row) {
          const std::byte* x =
              region_.lhs + row * plan_.lhs.width_stride + depth_.begin * plan_.lhs.depth_stride;
          args_.store.out = SumsOf(row);
          is_dots ? AddDots(x) : AddRows(x);
        }
        args_.store.flags = kPlusBetaC | kBetaIsOne;
        args_.store.beta = FactorOf(1, N::kPartType);
      }
      for (int64_t row = 0; row < plan_.rows; ++row) {
        std::byte* sums = SumsOf(row);
        is_dots ? InterleaveDots(sums) : CombineRows(sums);
        writer.Write(row, columns_, sums);
      }
    }
  }

 private:
  static constexpr int64_t kPartBytes = N::kBytes / 2;

  [[nodiscard]] std::byte* SumsOf(int64_t row) const {
    return scratch_ + 2 * row * plan_.panel_pitch;
  }

  void Multiply(int64_t vectors, int64_t column, int64_t first_sum, int64_t sums) {
    args_.rhs =
        region_.rhs + depth_.begin * plan_.rhs.depth_stride + column * plan_.rhs.width_stride;
    args_.first_column = first_sum;
    args_.columns = sums;
    plan_.multiply[vectors - 1][1](&args_);
  }

  void AddDots(const std::byte* x) {
    const WordVector first_signs = N::Signs(false, plan_.conjugates_lhs == plan_.conjugates_rhs);
    const WordVector second_signs = N::Signs(plan_.conjugates_lhs, plan_.conjugates_rhs);
    const int64_t stride = plan_.lhs.depth_stride;
    const int64_t depth = depth_.Size();
    std::byte* first = staged_;
    std::byte* second = staged_ + plan_.lhs_pitch;
    const auto put = [&](N::Vector value, int64_t k) {
      N::Store(N::Negated(value, first_signs), first + k * N::kBytes);
      N::Store(N::Negated(N::Swapped(value), second_signs), second + k * N::kBytes);
    };
    int64_t k = 0;
    for (; k + N::kCount <= depth; k += N::kCount) put(N::Gather(x + k * stride, stride), k);
    if (k < depth) put(N::LoadOne(x + k * stride), k);
    args_.depth = 2 * depth;
    Multiply(kDotColumns, columns_.begin, 0, columns_.Size());
  }

  // From the end, since the result grows over the real parts.
  void InterleaveDots(std::byte* sums) const {
    const std::byte* imaginary = sums + plan_.panel_pitch;
    for (int64_t i = columns_.Size() - 1; i >= 0; --i) {
      N::StoreOne(typename N::Vector{N::LoadPart(sums + i * kPartBytes),
                                     N::LoadPart(imaginary + i * kPartBytes)},
                  sums + i * N::kBytes);
    }
  }

  void AddRows(const std::byte* x) {
    const int64_t stride = plan_.lhs.depth_stride;
    const int64_t depth = depth_.Size();
    std::byte* first = staged_;
    std::byte* second = staged_ + plan_.lhs_pitch;
    for (int64_t k = 0; k < depth; ++k) {
      std::memcpy(first + k * kPartBytes, x + k * stride, kPartBytes);
      std::memcpy(second + k * kPartBytes, x + k * stride + kPartBytes, kPartBytes);
    }
    args_.depth = depth;
    int64_t done = 0;
    for (int64_t tile = plan_.tile_columns; tile >= vector_columns_; tile /= 2) {
      const int64_t count = (columns_.Size() - done) & -tile;
      if (count == 0) continue;
      Multiply(tile >> Log2(vector_columns_), columns_.begin + done, 2 * done, 2 * count);
      done += count;
    }
    // A ragged end is read as the whole vector that ends with it. CombineRows() closes the gap.
    if (done < columns_.Size()) {
      Multiply(1, columns_.end - vector_columns_, 2 * done, 2 * vector_columns_);
    }
  }

  void CombineRows(std::byte* sums) const {
    const WordVector conjugate = N::Signs(false, plan_.conjugates_rhs);
    const WordVector turn =
        N::Signs(plan_.conjugates_lhs == plan_.conjugates_rhs, plan_.conjugates_lhs);
    const std::byte* second = sums + plan_.panel_pitch;
    const int64_t whole = (columns_.Size() & -vector_columns_) * N::kBytes;
    const int64_t rest = columns_.Size() * N::kBytes - whole;
    const int64_t end = whole + (rest > 0 ? vector_columns_ * N::kBytes : 0);
    for (int64_t at = 0; at < end; at += 16) {
      N::Store(N::Negated(N::Load(sums + at), conjugate) +
                   N::Negated(N::Swapped(N::Load(second + at)), turn),
               sums + at);
    }
    if (rest > 0) std::memmove(sums + whole, sums + end - rest, rest);
  }

  const ComposedProduct& plan_;
  const ComposedRegion& region_;
  std::byte* scratch_;
  std::byte* staged_;
  int vector_columns_;

  // The cache block at hand.
  Range columns_;
  Range depth_;
  MultiplyArgs args_;
};

template <Element kType>
void Multiply(const ComposedProduct& product, const ComposedRegion& region, std::byte* scratch) {
  FewRowsLoop<Numbers<kType>>(product, region, scratch).Run();
}

}  // namespace

ComposedLoop* FewRowsLoopFor(Element type) {
  return type == Element::kC64 ? Multiply<Element::kC64> : Multiply<Element::kC128>;
}

}  // namespace innertile
