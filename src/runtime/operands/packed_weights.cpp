#include "runtime/operands/packed_weights.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "plan/schedule.h"
#include "plan/storage.h"
#include "platform/os.h"
#include "runtime/operands/block_rows.h"
#include "runtime/operands/storage_code.h"

namespace innertile {
namespace {

// One cache block of depth, of some panels of one matrix.
struct Portion {
  int64_t matrix;
  Box box;
  int64_t first_cell;
};

// `panels` are counted over all matrices.
template <typename Visit>
void ForEachPortion(const WeightsLayout& layout, Range panels, int64_t most_panels,
                    const Visit& visit) {
  if (layout.k == 0) return;  // There may be any number of such panels, since they take no memory.
  for (int64_t next = panels.begin; next < panels.end;) {
    const int64_t panel = next % layout.PanelCount();
    const int64_t count = std::min({most_panels, layout.PanelCount() - panel, panels.end - next});
    const Range columns =
        RangeFrom(panel * layout.panel_width, count * layout.panel_width, layout.n);
    for (int64_t k = 0; k < layout.k; k += layout.block_depth) {
      visit(Portion{next / layout.PanelCount(),
                    {RangeFrom(k, layout.block_depth, layout.k), columns},
                    layout.Cell(k, panel)});
    }
    next += count;
  }
}

class Packer final : public Work {
 public:
  Packer(const StoredWeights& in_place, const WeightsLayout& layout, std::byte* packed,
         const KernelTable& kernels, const Workload& workload, int threads,
         std::span<const int> nodes)
      : in_place_(in_place),
        source_(in_place.layout.AsSource()),
        layout_(layout),
        packed_(packed),
        nodes_(nodes),
        schedule_(workload, threads) {
    const Features unit = WidestVectorUnit(layout.intrinsic->needs).needs;
    if (layout.format != nullptr) {
      repack_ = kernels.Find<BlockFunction>(RepackKey{unit, layout.format, false});
      return;
    }
    relayout_ = kernels.Find<RelayoutFunction>(
        RelayoutFor(unit, source_, DenseForm(),
                    layout.by_columns ? RowLayout(unit, layout.element)
                                      : RhsLayout(*layout.intrinsic, layout.element)));
  }

  [[nodiscard]] int Chunks() const override { return schedule_.Chunks(); }

  void Run(int chunk, int /*thread*/) override {
    constexpr int64_t kDenseColumns = 512;
    const os::Interleaving interleaving(nodes_);
    const bool dense = layout_.format == nullptr;
    ForEachPortion(layout_, schedule_.Chunk(chunk), dense ? kDenseColumns / layout_.panel_width : 1,
                   [&](const Portion& portion) {
                     const std::byte* from =
                         in_place_.data + portion.matrix * in_place_.matrix_stride;
                     std::byte* to = packed_ + portion.matrix * layout_.MatrixBytes();
                     dense ? PackDense(portion, from, to) : PackBlocks(portion, from, to);
                   });
  }

 private:
  [[nodiscard]] Form DenseForm() const {
    return layout_.by_columns ? Form::kAlongDepth : Form::kPanels;
  }

  void PackDense(const Portion& portion, const std::byte* from, std::byte* to) const {
    const auto [depth, columns] = portion.box;
    const int64_t panel_bytes = layout_.PanelBytes(depth.Size());
    to += portion.first_cell * layout_.cell_bytes;
    // The relayout leaves out the last panel's empty vectors, but widening reads them.
    if (columns.Size() % layout_.panel_width != 0) {
      std::memset(to + columns.Size() / layout_.panel_width * panel_bytes, 0, panel_bytes);
    }
    Relayout(relayout_, source_,
             from + depth.begin * source_.depth_stride + columns.begin * source_.width_stride,
             depth.Size(), columns.Size(), DenseForm(), to, layout_.cell_bytes, panel_bytes);
  }

  void PackBlocks(const Portion& portion, const std::byte* from, std::byte* to) const {
    const auto [depth, columns] = portion.box;
    ForEachReadablePiece(
        source_, BlockRowsAt(source_, from, depth.begin, columns.begin), depth.Size(),
        columns.Size(), [&](const std::byte* first, int64_t stride, int64_t block, int64_t blocks) {
          const BlockArgs args = {.from = first,
                                  .to = to,
                                  .blocks = blocks,
                                  .column_stride = stride,
                                  .position = layout_.PositionOf(portion.first_cell + block)};
          repack_(&args);
        });
  }

  const StoredWeights& in_place_;
  Source source_;
  const WeightsLayout& layout_;
  std::byte* packed_;
  std::span<const int> nodes_;
  Schedule schedule_;
  RelayoutFunction* relayout_ = nullptr;
  BlockFunction* repack_ = nullptr;
};

void CopyWeightsInPlace(const StoredWeights& weights, std::byte* out) {
  const Source source = weights.layout.AsSource();
  const int64_t bytes = PublicColumnBytes(weights.layout);
  const int64_t run = source.IsAlongDepth() ? bytes : source.UnitStride();
  for (int64_t matrix = 0; matrix < weights.matrices; ++matrix) {
    for (int64_t column = 0; column < weights.layout.n; ++column) {
      const std::byte* from =
          weights.data + matrix * weights.matrix_stride + column * source.width_stride;
      for (int64_t i = 0; i * run < bytes; ++i, out += run) {
        std::memcpy(out, from + i * source.depth_stride, run);
      }
    }
  }
}

// The functions below take a portion of one panel, and write from its first public byte on.

void UnpackBlocks(const WeightsLayout& layout, BlockFunction* unpack, const Portion& portion,
                  const std::byte* matrix, std::byte* to) {
  const BlockFormat& format = *layout.format;
  const auto [depth, columns] = portion.box;
  const int64_t column_bytes = PublicColumnBytes(layout);
  const auto run = [&](int64_t block, int64_t blocks, std::byte* first, int64_t stride) {
    const BlockArgs args = {.from = matrix,
                            .to = first,
                            .blocks = blocks,
                            .column_stride = stride,
                            .position = layout.PositionOf(portion.first_cell + block)};
    unpack(&args);
  };
  // The kernel writes whole blocks of a whole panel, so the rest passes through a padded copy.
  const int64_t whole = columns.Size() == layout.panel_width ? depth.Size() / format.values : 0;
  if (whole > 0) run(0, whole, to, column_bytes);
  const int64_t bytes = ColumnBytes(format, depth.Size());
  for (int64_t block = whole; block * format.bytes < bytes; ++block) {
    PaddedPanel copy;
    run(block, 1, copy.data(), format.bytes);
    const int64_t offset = block * format.bytes;
    for (int64_t column = 0; column < columns.Size(); ++column) {
      std::memcpy(to + column * column_bytes + offset, copy.data() + column * format.bytes,
                  std::min<int64_t>(format.bytes, bytes - offset));
    }
  }
}

// A cell's share of a column is one run of bytes, packed or not.
void UnpackDense(const WeightsLayout& layout, const Portion& portion, const std::byte* matrix,
                 std::byte* to) {
  const auto [depth, columns] = portion.box;
  const int64_t column_bytes = PublicColumnBytes(layout);
  const int64_t bytes = depth.Size() * Bytes(layout.element);
  const int64_t cell_bytes = layout.cell_bytes;
  const auto copy = [&](auto run) {
    for (int64_t column = 0; column < columns.Size(); ++column) {
      const std::byte* from = matrix + portion.first_cell * cell_bytes + column * run;
      std::byte* next = to + column * column_bytes;
#pragma GCC unroll 8
      for (int64_t left = bytes / run; left > 0; --left, from += cell_bytes, next += run) {
        std::memcpy(next, from, run);
      }
      if (bytes % run != 0) std::memcpy(next, from, bytes % run);
    }
  };
  // Most runs are a few bytes, and a constant size makes their copy one move and no call.
  const int64_t run = layout.cell_depth * Bytes(layout.element);
  if (run == 2) return copy(std::integral_constant<int64_t, 2>());
  if (run == 4) return copy(std::integral_constant<int64_t, 4>());
  copy(run);
}

}  // namespace

void PackWeights(const StoredWeights& in_place, const WeightsLayout& layout, std::byte* packed,
                 const KernelTable& kernels, Threads threads, std::span<const int> nodes) {
  if (layout.k == 0) return;
  const Workload workload = {.units = in_place.matrices * layout.PanelCount(),
                             .line_units = layout.PanelCount(),
                             .unit_cycles = Real(layout.PanelBytes(layout.k)) / 2,
                             .chunk_cycles = 10 * kChunkCycles};
  threads.count = UsefulThreads(Real(workload.units) * workload.unit_cycles, threads.count);
  const Team team(threads);
  Packer packer(in_place, layout, packed, kernels, workload, team.Size(), nodes);
  team.Run(packer);
}

int64_t PublicColumnBytes(const WeightsLayout& layout) {
  if (layout.format == nullptr) return layout.k * Bytes(layout.element);
  return ColumnBytes(*layout.format, layout.k);
}

void UnpackWeights(const StoredWeights& weights, const KernelTable& kernels, std::byte* out) {
  const WeightsLayout& layout = weights.layout;
  if (layout.k == 0 || layout.n == 0) return;
  if (!layout.AsSource().IsPacked()) return CopyWeightsInPlace(weights, out);
  const int64_t column_bytes = PublicColumnBytes(layout);
  BlockFunction* unpack = nullptr;
  if (layout.format != nullptr) {
    const Features unit = WidestVectorUnit(layout.intrinsic->needs).needs;
    unpack = kernels.Find<BlockFunction>(RepackKey{unit, layout.format, true});
  }
  ForEachPortion(layout, {0, weights.matrices * layout.PanelCount()}, 1,
                 [&](const Portion& portion) {
                   const auto [depth, columns] = portion.box;
                   const std::byte* matrix = weights.data + portion.matrix * weights.matrix_stride;
                   std::byte* to = out + (portion.matrix * layout.n + columns.begin) * column_bytes;
                   if (layout.format == nullptr) {
                     UnpackDense(layout, portion, matrix, to + depth.begin * Bytes(layout.element));
                   } else {
                     UnpackBlocks(layout, unpack, portion, matrix,
                                  to + ColumnBytes(*layout.format, depth.begin));
                   }
                 });
}

}  // namespace innertile
