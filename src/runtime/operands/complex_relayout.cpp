#include "runtime/operands/complex_relayout.h"

#include <algorithm>
#include <cstring>

namespace innertile {
namespace {

// Lines of the source that are read side by side, so that several are on their way from memory.
constexpr int64_t kLinesAtOnce = 8;

template <typename N, bool kIsAlongWidth, typename Scale>
void Stage(const ComposedPlan& plan, const std::byte* first, int64_t depth, int64_t width,
           const Scale& scale, std::byte* to) {
  const int64_t depth_stride = plan.rhs.depth_stride;
  const int64_t width_stride = kIsAlongWidth ? N::kBytes : plan.rhs.width_stride;
  const int64_t panel_columns = plan.tile_columns;
  const int64_t step = panel_columns * N::kBytes;
  const int64_t vector_bytes = plan.intrinsic->lanes * N::kBytes / 2;
  const WordVector conjugate = N::Signs(false, plan.conjugates_rhs);
  const WordVector turn = N::Signs(!plan.conjugates_lhs, plan.conjugates_lhs);
  const auto load = [&](const std::byte* from) {
    return kIsAlongWidth ? N::Load(from) : N::Gather(from, width_stride);
  };
  const auto put = [&](N::Vector given, std::byte* cell) {
    const auto value = scale(N::Negated(given, conjugate));
    N::Store(value, cell);
    N::Store(N::Negated(N::Swapped(value), turn), cell + step);
  };
  const auto fill_panel = [&](const std::byte* from, std::byte* cell, int64_t steps) {
    for (int64_t k = 0; k < steps; ++k, cell += 2 * step) {
      const std::byte* line = from + k * depth_stride;
      for (int64_t offset = 0; offset < step; offset += 32, line += 2 * N::kCount * width_stride) {
        const auto second = load(line + N::kCount * width_stride);
        put(load(line), cell + offset);
        put(second, cell + offset + 16);
      }
    }
  };
  const auto fill_edge = [&](const std::byte* from, std::byte* cell, int64_t steps, int64_t count) {
    const int64_t bytes = (count * N::kBytes + vector_bytes - 1) & -vector_bytes;
    for (int64_t column = 0; column * N::kBytes < bytes; column += N::kCount) {
      for (int64_t k = 0; k < steps; ++k) {
        typename N::Vector value = {};
        if (column < count) {
          const std::byte* at = from + k * depth_stride + column * width_stride;
          value = column + N::kCount <= count ? load(at) : N::LoadOne(at);
        }
        put(value, cell + 2 * k * step + column * N::kBytes);
      }
    }
  };
  const int64_t most_steps = kIsAlongWidth ? kLinesAtOnce : depth;
  for (int64_t k = 0; k < depth; k += most_steps) {
    const int64_t steps = std::min(most_steps, depth - k);
    std::byte* cell = to + 2 * k * step;
    for (int64_t column = 0; column < width; column += panel_columns, cell += plan.panel_pitch) {
      const std::byte* from = first + k * depth_stride + column * width_stride;
      if (column + panel_columns <= width) {
        fill_panel(from, cell, steps);
      } else {
        fill_edge(from, cell, steps, width - column);
      }
    }
  }
}

}  // namespace

template <typename N>
void StageComplexPanels(const ComposedPlan& plan, const std::byte* first, int64_t depth,
                        int64_t width, Complex factor, std::byte* to) {
  const auto stage = [&](const auto& scale) {
    if (plan.rhs.IsAlongWidth()) return Stage<N, true>(plan, first, depth, width, scale, to);
    Stage<N, false>(plan, first, depth, width, scale, to);
  };
  if (factor == Complex{1, 0}) return stage([](N::Vector vector) { return vector; });
  stage(typename N::Multiplier(factor));
}

template void StageComplexPanels<Numbers<Element::kC64>>(const ComposedPlan&, const std::byte*,
                                                         int64_t, int64_t, Complex, std::byte*);
template void StageComplexPanels<Numbers<Element::kC128>>(const ComposedPlan&, const std::byte*,
                                                          int64_t, int64_t, Complex, std::byte*);

void StageWideRows(const ComposedPlan& plan, const std::byte* first, int64_t depth, int64_t rows,
                   std::byte* to) {
  constexpr int64_t kBytes = Bytes(Element::kC128);
  const int64_t depth_stride = plan.lhs.depth_stride;
  const int64_t row_stride = plan.lhs.width_stride;
  const int64_t pitch = plan.lhs_pitch;
  const auto copy = [&](int64_t k, int64_t count) {
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* from = first + row * row_stride + k * depth_stride;
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to + row * pitch + (k + i) * kBytes, from + i * depth_stride, kBytes);
      }
    }
  };
  int64_t k = 0;
  for (; k + kLinesAtOnce <= depth; k += kLinesAtOnce) copy(k, kLinesAtOnce);
  if (k < depth) copy(k, depth - k);
}

}  // namespace innertile
