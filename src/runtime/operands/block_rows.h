// Kernels that read block rows take whole blocks of a whole panel, with each column's bytes side by
// side. Whatever is not like that passes through a padded copy, so no byte beyond it is read.
#ifndef INNERTILE_RUNTIME_OPERANDS_BLOCK_ROWS_H_
#define INNERTILE_RUNTIME_OPERANDS_BLOCK_ROWS_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "plan/weights_layout.h"

namespace innertile {

// A padded copy has room for at least one block of each column of a panel.
inline constexpr int64_t kPaddedColumnBytes = 256;
using PaddedPanel = std::array<std::byte, 32 * kPaddedColumnBytes>;

// The bytes of a column before `k`. Only plain bytes may end in part of a block.
inline int64_t ColumnBytes(const BlockFormat& format, int64_t k) {
  return k / format.values * format.bytes + k % format.values;
}

inline const std::byte* BlockRowsAt(const Source& source, const std::byte* data, int64_t k,
                                    int64_t column) {
  return data + ColumnBytes(*source.weights->format, k) * source.depth_stride +
         column * source.width_stride;
}

// Calls visit(first byte, column stride, first block, blocks) until one panel is covered.
template <typename Visit>
void ForEachReadablePiece(const Source& source, const std::byte* first, int64_t depth,
                          int64_t columns, const Visit& visit) {
  const BlockFormat& format = *source.weights->format;
  const int64_t panel_width = source.weights->scheme.PanelWidth();
  const int64_t blocks = CeilDiv(depth, format.values);
  int64_t done = columns == panel_width && source.IsAlongDepth() ? depth / format.values : 0;
  if (done > 0) visit(first, source.width_stride, 0, done);
  while (done < blocks) {
    const int64_t count = std::min(blocks - done, kPaddedColumnBytes / format.bytes);
    const int64_t stride = count * format.bytes;
    const int64_t bytes = std::min(stride, ColumnBytes(format, depth) - done * format.bytes);
    PaddedPanel copy;
    std::memset(copy.data(), 0, panel_width * stride);
    for (int64_t column = 0; column < columns; ++column) {
      const std::byte* from = BlockRowsAt(source, first, done * format.values, column);
      std::byte* to = copy.data() + column * stride;
      if (source.IsAlongDepth()) {
        std::memcpy(to, from, bytes);
      } else {
        for (int64_t byte = 0; byte < bytes; ++byte) to[byte] = from[byte * source.depth_stride];
      }
    }
    visit(copy.data(), stride, done, count);
    done += count;
  }
}

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_OPERANDS_BLOCK_ROWS_H_
