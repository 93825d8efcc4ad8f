#include "runtime/operands/complex_staging.h"

#include <algorithm>
#include <cstring>

namespace innertile {
namespace {

// This many lines of the source are read side by side, so that several are on their way from
// memory.
constexpr int64_t kLinesAtOnce = 8;

// Both operands' conjugates are taken here: the lhs's makes the second step −i·b.
template <typename N, bool kIsAlongWidth, typename Scale>
void StagePanels(const Operand& rhs, Conjugates conjugates, const Scale& scale,
                 const std::byte* first, Extent numbers, std::byte* to, int64_t pitch) {
  const auto [depth, width] = numbers;
  const int64_t depth_stride = rhs.source.depth_stride;
  const int64_t width_stride = kIsAlongWidth ? N::kBytes : rhs.source.width_stride;
  const int64_t panel_columns = rhs.layout.panel_width / 2;
  const int64_t step = rhs.layout.cell_bytes;
  const int64_t vector_bytes = rhs.layout.panel.VectorBytes();
  const WordVector conjugate = N::Signs(false, conjugates.rhs);
  const WordVector turn = N::Signs(!conjugates.lhs, conjugates.lhs);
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
    for (int64_t column = 0; column < width; column += panel_columns, cell += pitch) {
      const std::byte* from = first + k * depth_stride + column * width_stride;
      if (column + panel_columns <= width && step % 32 == 0) {
        fill_panel(from, cell, steps);
      } else {
        fill_edge(from, cell, steps, std::min(width - column, panel_columns));
      }
    }
  }
}

// No generated relayout moves units of 16 bytes.
void CopyWideRows(const Source& lhs, const std::byte* first, Extent numbers, std::byte* to,
                  int64_t pitch) {
  constexpr int64_t kBytes = C128::kBytes;
  const int64_t depth_stride = lhs.depth_stride;
  const int64_t row_stride = lhs.width_stride;
  const auto copy = [&](int64_t k, int64_t count) {
    for (int64_t row = 0; row < numbers.width; ++row) {
      const std::byte* from = first + row * row_stride + k * depth_stride;
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to + row * pitch + (k + i) * kBytes, from + i * depth_stride, kBytes);
      }
    }
  };
  int64_t k = 0;
  for (; k + kLinesAtOnce <= numbers.depth; k += kLinesAtOnce) copy(k, kLinesAtOnce);
  if (k < numbers.depth) copy(k, numbers.depth - k);
}

// Stages one row for Fold::kRows. The fold takes the conjugates.
template <typename N>
void SplitRow(const std::byte* x, int64_t stride, int64_t depth, std::byte* to, int64_t pitch) {
  constexpr int64_t kPart = N::kBytes / 2;
  for (int64_t k = 0; k < depth; ++k) {
    std::memcpy(to + k * kPart, x + k * stride, kPart);
    std::memcpy(to + pitch + k * kPart, x + k * stride + kPart, kPart);
  }
}

// Stages one row for Fold::kDots, with signs that take both conjugates.
template <typename N>
void DoubleRow(Conjugates conjugates, const std::byte* x, int64_t stride, int64_t depth,
               std::byte* to, int64_t pitch) {
  const WordVector first_signs = N::Signs(false, conjugates.lhs == conjugates.rhs);
  const WordVector second_signs = N::Signs(conjugates.lhs, conjugates.rhs);
  const auto put = [&](N::Vector value, int64_t k) {
    N::Store(N::Negated(value, first_signs), to + k * N::kBytes);
    N::Store(N::Negated(N::Swapped(value), second_signs), to + pitch + k * N::kBytes);
  };
  int64_t k = 0;
  for (; k + N::kCount <= depth; k += N::kCount) put(N::Gather(x + k * stride, stride), k);
  if (k < depth) put(N::LoadOne(x + k * stride), k);
}

template <typename N>
void Stage(const Operand& operand, const StagingCode& code, const std::byte* first, Extent numbers,
           std::byte* to, int64_t pitch) {
  const Source& source = operand.source;
  if (operand.layout.form == Form::kPanels) {
    const auto stage = [&](const auto& scale) {
      if (source.IsAlongWidth()) {
        return StagePanels<N, true>(operand, code.conjugates, scale, first, numbers, to, pitch);
      }
      StagePanels<N, false>(operand, code.conjugates, scale, first, numbers, to, pitch);
    };
    if (code.factor == Complex{1, 0}) return stage([](N::Vector vector) { return vector; });
    return stage(typename N::Multiplier(code.factor));
  }
  if (source.width_spread == 1) {
    if (code.relayout == nullptr) return CopyWideRows(source, first, numbers, to, pitch);
    return Relayout(code.relayout, source, first, numbers.depth, numbers.width, Form::kAlongDepth,
                    to, 0, pitch);
  }
  for (int64_t row = 0; row < numbers.width; ++row, first += source.width_stride, to += 2 * pitch) {
    if (source.depth_spread == 1) {
      SplitRow<N>(first, source.depth_stride, numbers.depth, to, pitch);
    } else {
      DoubleRow<N>(code.conjugates, first, source.depth_stride, numbers.depth, to, pitch);
    }
  }
}

}  // namespace

void StageComplex(const Operand& operand, const StagingCode& code, const std::byte* first,
                  Extent numbers, std::byte* to, int64_t pitch) {
  const auto stage = operand.source.type == Element::kC64 ? Stage<C64> : Stage<C128>;
  stage(operand, code, first, numbers, to, pitch);
}

}  // namespace innertile
