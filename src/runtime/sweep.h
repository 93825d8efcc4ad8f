// A sweep multiplies one tile of rows by some columns of a cache block. A kernel walks along the
// columns by itself, but has one width. So the columns are cut into at most four stretches:
//
//   the rest of a panel | whole tiles | whole panels, if tiles are wider | a last, narrower tile
//
// Products and attention both call their multiply kernels through here.
#ifndef INNERTILE_RUNTIME_SWEEP_H_
#define INNERTILE_RUNTIME_SWEEP_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "plan/tiling.h"
#include "runtime/operands/storage_code.h"

namespace innertile {

// A stretch is the columns that one call of a kernel covers. They count from the block's first.
struct Stretch {
  int64_t vectors;  // the kernel's width
  int64_t first_column;
  int64_t columns;
  int64_t panel;
  int64_t bytes_into_cell;

  // Aims `args` at these columns of the rhs, and at the same ones of its store.
  void Aim(const PanelView& rhs, MultiplyArgs& args) const {
    args.rhs = rhs.first + panel * rhs.panel_stride + bytes_into_cell;
    args.rhs_step_stride = rhs.cell_stride;
    args.rhs_panel_stride = rhs.panel_stride;
    args.first_column = first_column;
    args.columns = columns;
  }
};

class Sweeper {
 public:
  Sweeper() = default;
  explicit Sweeper(const Tiling& tiling)
      : tile_columns_(tiling.TileColumns()),
        panel_width_(tiling.rhs.layout.panel_width),
        column_bytes_(tiling.rhs.layout.cell_bytes / panel_width_),
        log2_panel_(Log2(std::bit_ceil<unsigned>(panel_width_))),
        log2_lanes_(Log2(tiling.rhs.layout.panel.lanes)),
        is_padded_(tiling.rhs.layout.edge == Edge::kWholeTile) {}

  // The columns count from the block's first, and begin at a vector.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachStretch(Range columns, const Visit& visit) const {
    while (columns.Size() > 0) {
      int64_t width = tile_columns_;
      int64_t count = columns.Size();
      const int64_t into_panel = columns.begin & ((int64_t{1} << log2_panel_) - 1);
      if (!is_padded_) {
        if (count < width || into_panel > 0) width = std::min(count, panel_width_ - into_panel);
        // A tile or a panel that is no power of two wide is the operand's only one.
        count = width < panel_width_ || count == width ? width : count & -width;
      }
      visit(Stretch{((width - 1) >> log2_lanes_) + 1, columns.begin, count,
                    columns.begin >> log2_panel_, into_panel * column_bytes_});
      columns.begin += count;
    }
  }

  // `kernel_for(vectors)` gives the kernel of that width.
  template <typename KernelFor>
  [[gnu::always_inline]] void Sweep(const PanelView& rhs, Range columns, MultiplyArgs& args,
                                    const KernelFor& kernel_for) const {
    ForEachStretch(columns, [&](const Stretch& stretch) {
      stretch.Aim(rhs, args);
      kernel_for(stretch.vectors)(&args);
    });
  }

 private:
  int64_t tile_columns_;
  int64_t panel_width_;
  int64_t column_bytes_;  // within a cell
  int log2_panel_;
  int log2_lanes_;
  bool is_padded_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_SWEEP_H_
