#include "runtime/packed_weights.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "plan/plan.h"

namespace innertile {
namespace {

// Room for one block of each column of a panel.
constexpr int64_t kStagingStride = 256;
using Staging = std::array<std::byte, 32 * kStagingStride>;

// Plain bytes are a format too, but theirs may have any strides and end in part of a block.
bool IsPlainBytes(const WeightsLayout& layout) { return !layout.format->scale.Exists(); }

// One depth block of some panels of one matrix.
struct Portion {
  int64_t matrix;
  Range depth;
  Range columns;
  std::byte* packed_matrix;
  int64_t first_unit;
};

template <typename Visit>
void ForEachPortion(const PackedWeights& weights, Range panels, int64_t most_panels,
                    const Visit& visit) {
  const WeightsLayout& layout = weights.layout;
  if (layout.k == 0) return;  // There may be any number of such panels, since they take no memory.
  for (int64_t next = panels.begin; next < panels.end;) {
    const int64_t matrix = next / layout.Panels();
    const int64_t panel = next % layout.Panels();
    const int64_t count = std::min({most_panels, layout.Panels() - panel, panels.end - next});
    const Range columns = {panel * layout.panel_width,
                           std::min((panel + count) * layout.panel_width, layout.n)};
    for (int64_t k = 0; k < layout.k; k += layout.block_depth) {
      visit(Portion{matrix,
                    {k, std::min(k + layout.block_depth, layout.k)},
                    columns,
                    weights.data + matrix * layout.MatrixBytes(),
                    layout.Unit(k, panel)});
    }
    next += count;
  }
}

class Packer final : public Work {
 public:
  Packer(const PackedWeights& weights, const WeightsSource& source, const KernelTable& kernels,
         const Workload& workload, int threads)
      : weights_(weights), layout_(weights.layout), source_(source), schedule_(workload, threads) {
    const Features unit = WidestVectorUnit(layout_.intrinsic->needs).needs;
    if (layout_.format != nullptr) {
      repack_ = kernels.Find<BlockFunction>(RepackKey{unit, layout_.format, false});
      return;
    }
    const int64_t bytes = Bytes(layout_.element);
    const View view = {layout_.element, source.row_stride / bytes, source.column_stride / bytes};
    relayout_ = kernels.Find<RelayoutFunction>(
        layout_.IsByColumns()
            ? RelayoutFor(unit, view.Transposed(), RowLayout(unit, layout_.element))
            : RelayoutFor(unit, view, RhsLayout(*layout_.intrinsic, layout_.element)));
  }

  [[nodiscard]] int Chunks() const override { return schedule_.Chunks(); }

  void Run(int chunk, int /*thread*/) override {
    constexpr int64_t kDenseColumns = 512;
    const bool dense = layout_.format == nullptr;
    ForEachPortion(
        weights_, schedule_.Chunk(chunk), dense ? kDenseColumns / layout_.panel_width : 1,
        [&](const Portion& portion) { dense ? PackDense(portion) : PackBlocks(portion); });
  }

 private:
  [[nodiscard]] const std::byte* SourceAt(const Portion& portion, int64_t row) const {
    return source_.data + portion.matrix * source_.matrix_stride + row * source_.row_stride +
           portion.columns.begin * source_.column_stride;
  }

  void PackDense(const Portion& portion) const {
    const int64_t panel_bytes = layout_.PanelBytes(portion.depth.Size());
    std::byte* packed = portion.packed_matrix + portion.first_unit * layout_.unit_bytes;
    // The relayout leaves out the last panel's empty vectors, but widening reads them.
    if (const int64_t whole = portion.columns.Size() / layout_.panel_width;
        whole * layout_.panel_width < portion.columns.Size()) {
      std::memset(packed + whole * panel_bytes, 0, panel_bytes);
    }
    RelayoutArgs args = {.source = SourceAt(portion, portion.depth.begin),
                         .source_width_stride = source_.column_stride,
                         .source_depth_stride = source_.row_stride,
                         .packed = packed,
                         .step_stride = layout_.unit_bytes,
                         .panel_stride = panel_bytes,
                         .width = portion.columns.Size(),
                         .depth = portion.depth.Size()};
    if (layout_.IsByColumns()) {
      std::swap(args.source_width_stride, args.source_depth_stride);
      std::swap(args.step_stride, args.panel_stride);
      std::swap(args.width, args.depth);
    }
    relayout_(&args);
  }

  void PackBlocks(const Portion& portion) const {
    const bool plain = IsPlainBytes(layout_);
    const int64_t values_per_row = plain ? 1 : layout_.unit_depth;
    const bool readable =
        portion.columns.Size() == layout_.panel_width && (!plain || source_.row_stride == 1);
    const BlockArgs whole = {.from = SourceAt(portion, portion.depth.begin / values_per_row),
                             .to = portion.packed_matrix,
                             .blocks = readable ? portion.depth.Size() / layout_.unit_depth : 0,
                             .column_stride = source_.column_stride,
                             .position = layout_.PositionOf(portion.first_unit)};
    repack_(&whole);
    // The rest passes through a padded copy.
    for (int64_t block = whole.blocks; block * layout_.unit_depth < portion.depth.Size(); ++block) {
      const int64_t k = portion.depth.begin + block * layout_.unit_depth;
      const std::byte* from = SourceAt(portion, k / values_per_row);
      const int64_t stride = layout_.format->bytes;
      const int64_t bytes = plain ? std::min(stride, portion.depth.end - k) : stride;
      const int64_t byte_stride = plain ? source_.row_stride : 1;
      Staging staging;
      std::fill_n(staging.begin(), layout_.panel_width * stride, std::byte{0});
      for (int64_t column = 0; column < portion.columns.Size(); ++column) {
        for (int64_t byte = 0; byte < bytes; ++byte) {
          staging[column * stride + byte] =
              from[column * source_.column_stride + byte * byte_stride];
        }
      }
      const BlockArgs one = {.from = staging.data(),
                             .to = portion.packed_matrix,
                             .blocks = 1,
                             .column_stride = stride,
                             .position = layout_.PositionOf(portion.first_unit + block)};
      repack_(&one);
    }
  }

  const PackedWeights& weights_;
  const WeightsLayout& layout_;
  WeightsSource source_;
  Schedule schedule_;
  RelayoutFunction* relayout_ = nullptr;
  BlockFunction* repack_ = nullptr;
};

}  // namespace

void PackWeights(const PackedWeights& weights, const WeightsSource& source,
                 const KernelTable& kernels, Threads threads) {
  const WeightsLayout& layout = weights.layout;
  const Workload workload = {.units = weights.matrices * layout.Panels(),
                             .line_units = layout.Panels(),
                             .unit_cycles = static_cast<double>(layout.PanelBytes(layout.k)) / 2,
                             .chunk_cycles = 5000};
  threads.count =
      UsefulThreads(static_cast<double>(workload.units) * workload.unit_cycles, threads.count);
  const Team team(threads);
  Packer packer(weights, source, kernels, workload, team.Size());
  team.Run(packer);
}

int64_t PublicColumnBytes(const WeightsLayout& layout) {
  if (layout.format == nullptr) return layout.k * Bytes(layout.element);
  return layout.k * layout.format->bytes / layout.format->values;
}

void UnpackWeights(const PackedWeights& weights, const KernelTable& kernels, std::byte* out) {
  const WeightsLayout& layout = weights.layout;
  const int64_t column_bytes = PublicColumnBytes(layout);
  // A unit of a column is one run of bytes in the public layout. Dense ones are so when packed too.
  BlockFunction* unpack = nullptr;
  int64_t run = layout.unit_depth * Bytes(layout.element);
  if (layout.format != nullptr) {
    const Features unit = WidestVectorUnit(layout.intrinsic->needs).needs;
    unpack = kernels.Find<BlockFunction>(RepackKey{unit, layout.format, true});
    run = layout.format->bytes;
  }
  ForEachPortion(weights, {0, weights.matrices * layout.Panels()}, 1, [&](const Portion& portion) {
    int64_t unit = portion.first_unit;
    for (int64_t k = portion.depth.begin; k < portion.depth.end; k += layout.unit_depth) {
      Staging staging;
      const BlockArgs args = {.from = portion.packed_matrix,
                              .to = staging.data(),
                              .blocks = 1,
                              .column_stride = run,
                              .position = layout.PositionOf(unit)};
      if (unpack != nullptr) unpack(&args);
      const std::byte* runs =
          unpack == nullptr ? portion.packed_matrix + unit * layout.unit_bytes : staging.data();
      const int64_t offset = k / layout.unit_depth * run;
      for (int64_t column = portion.columns.begin; column < portion.columns.end; ++column) {
        std::memcpy(out + (portion.matrix * layout.n + column) * column_bytes + offset,
                    runs + (column - portion.columns.begin) * run,
                    std::min(run, column_bytes - offset));
      }
      ++unit;
    }
  });
}

}  // namespace innertile
