#include "runtime/operands/storage_code.h"

#include <algorithm>
#include <array>
#include <utility>

#include "plan/weights_layout.h"
#include "runtime/operands/block_rows.h"
#include "runtime/operands/complex_staging.h"

namespace innertile {
namespace {

// ---- Strided elements, and gathered rows of them

const std::byte* StridedAt(const Source& source, const std::byte* data, const Box& box) {
  return data + box.depth.begin * source.depth_stride + box.width.begin * source.width_stride;
}

PanelView LocateStrided(const Operand& operand, const std::byte* data, const Box& box) {
  const Source& source = operand.source;
  const int64_t lines = operand.layout.form == Form::kAlongDepth ? 1 : operand.layout.panel_width;
  return {StridedAt(source, data, box), source.depth_stride, lines * source.width_stride};
}

Runs RunsOfStrided(const Source& source, const std::byte* data, const Box& box) {
  const std::byte* first = StridedAt(source, data, box);
  const int64_t bytes = Bytes(source.type);
  if (source.IsAlongWidth() && !source.IsAlongDepth()) {
    return {first, box.depth.Size(), box.width.Size() * bytes, source.depth_stride};
  }
  return {first, box.width.Size(), box.depth.Size() * bytes, source.width_stride};
}

void QuantizeRow(const Operand& operand, const StagingCode& code, const std::byte* row,
                 int64_t depth, std::byte* to) {
  const Source& source = operand.source;
  const Layout& layout = operand.layout;
  BlockArgs args = {.from = row, .to = to, .zero_point = layout.blocks->ZeroPoint()};
  if (source.type == Element::kF32 && source.IsAlongDepth() && depth % layout.cell_depth == 0) {
    args.blocks = layout.Cells(depth);
    return code.blocks(&args);
  }
  // Other rows first become whole blocks of f32, a piece at a time.
  constexpr int64_t kPiece = 1024;
  alignas(kCacheLine) std::array<float, kPiece> floats;
  auto* piece = reinterpret_cast<std::byte*>(floats.data());
  for (int64_t k = 0; k < depth; k += kPiece) {
    const int64_t count = std::min(kPiece, depth - k);
    Relayout(code.relayout, source, row + k * source.depth_stride, count, 1, layout.form, piece, 0,
             0);
    args.from = piece;
    args.blocks = layout.Cells(count);
    std::fill(floats.begin() + count, floats.begin() + args.blocks * layout.cell_depth, 0.0F);
    code.blocks(&args);
    args.to += args.blocks * layout.cell_bytes;
  }
}

int64_t StageStrided(const Operand& operand, const StagingCode& code, Origin origin, const Box& box,
                     std::byte* to, int64_t pitch) {
  const Source& source = operand.source;
  const std::byte* first = StridedAt(source, origin.data, box);
  if (operand.staging == Staging::kRelayout) {
    Relayout(code.relayout, source, first, box.depth.Size(), box.width.Size(), operand.layout.form,
             to, operand.layout.cell_bytes, pitch, origin.upcoming);
    return pitch;
  }
  for (int64_t row = 0; row < box.width.Size(); ++row) {
    QuantizeRow(operand, code, first + row * source.width_stride, box.depth.Size(),
                to + row * pitch);
  }
  return pitch;
}

// A panel has one row or two, and any two rows are a strided operand.
int64_t StageGathered(const Operand& operand, const StagingCode& code, Origin origin,
                      const Box& box, std::byte* to, int64_t pitch) {
  Operand panel = operand;
  const int64_t* offsets = origin.row_offsets;
  for (int64_t row = box.width.begin; row < box.width.end; to += pitch) {
    const Range rows = RangeFrom(row, operand.layout.panel_width, box.width.end);
    panel.source.width_stride = offsets[rows.end - 1] - offsets[row];
    StageStrided(panel, code, {origin.data + offsets[row]}, {box.depth, {0, rows.Size()}}, to,
                 pitch);
    row = rows.end;
  }
  return pitch;
}

// ---- Packed weights

int64_t FirstCell(const WeightsLayout& weights, const Box& box) {
  return weights.Cell(box.depth.begin, box.width.begin / weights.panel_width);
}

int64_t CellsIn(const WeightsLayout& weights, const Box& box) {
  return CeilDiv(box.width.Size(), weights.panel_width) *
         CeilDiv(box.depth.Size(), weights.cell_depth);
}

PanelView LocatePackedPanels(const Operand& operand, const std::byte* data, const Box& box) {
  const WeightsLayout& weights = *operand.source.weights;
  return {data + FirstCell(weights, box) * weights.cell_bytes, weights.cell_bytes,
          weights.PanelBytes(box.depth.Size())};
}

// The box is one run, which is fetched as the several streams that the target reads fastest.
Runs RunsOfPackedPanels(const Source& source, const std::byte* data, const Box& box) {
  const WeightsLayout& weights = *source.weights;
  const int64_t each = CellsIn(weights, box) * weights.cell_bytes / weights.streams;
  return {data + FirstCell(weights, box) * weights.cell_bytes, weights.streams, each, each};
}

int64_t WidenPackedPanels(const Operand& operand, const StagingCode& code, Origin origin,
                          const Box& box, std::byte* to, int64_t /*pitch*/) {
  const WeightsLayout& weights = *operand.source.weights;
  const int64_t bytes = Bytes(weights.element);
  const RelayoutArgs args = {.source = origin.data + FirstCell(weights, box) * weights.cell_bytes,
                             .source_width_stride = bytes,
                             .packed = to,
                             .panel_stride = kCacheLine,
                             .width = CellsIn(weights, box) * weights.cell_bytes / bytes,
                             .depth = 1};
  code.relayout(&args);
  return operand.layout.PanelBytes(box.depth.Size());
}

PanelView LocatePackedBlocks(const Operand& operand, const std::byte* data, const Box& box) {
  const WeightsLayout& weights = *operand.source.weights;
  return {.first = data, .position = weights.PositionOf(FirstCell(weights, box))};
}

Runs RunsOfPackedBlocks(const Source& source, const std::byte* data, const Box& box) {
  const WeightsLayout& weights = *source.weights;
  return {data + FirstCell(weights, box) / weights.Planes() * weights.cell_bytes, weights.Planes(),
          CellsIn(weights, box) * weights.cell_bytes / weights.Planes(), weights.PlaneBytes()};
}

int64_t ExpandPackedBlocks(const Operand& operand, const StagingCode& code, Origin origin,
                           const Box& box, std::byte* to, int64_t /*pitch*/) {
  const WeightsLayout& weights = *operand.source.weights;
  const BlockArgs args = {.from = origin.data,
                          .to = to,
                          .blocks = CellsIn(weights, box),
                          .position = weights.PositionOf(FirstCell(weights, box))};
  code.blocks(&args);
  return operand.layout.PanelBytes(box.depth.Size());
}

PrefetchArgs AheadInPlanes(const Operand& operand, const std::byte* data, const Box& box,
                           int64_t turns) {
  Runs ahead = RunsOfPackedBlocks(operand.source, data, box);
  // The reads of several planes take turns, so each is up to a cell away from its share.
  const int64_t taking_turns =
      (operand.source.weights->cell_bytes * (ahead.count - 1) + 2 * kKiB) / ahead.count;
  ahead.first += ahead.count == 1 ? 6 * kKiB : taking_turns;
  PrefetchArgs args = SpreadOver(ahead, turns);
  args.into_l1 = ahead.count <= 2 ? 1 : 0;
  return args;
}

// ---- Block rows

PanelView LocateBlockRows(const Operand& operand, const std::byte* data, const Box& box) {
  const Source& source = operand.source;
  return {BlockRowsAt(source, data, box.depth.begin, box.width.begin), source.width_stride,
          operand.layout.panel_width * source.width_stride};
}

Runs RunsOfBlockRows(const Source& source, const std::byte* data, const Box& box) {
  const std::byte* first = BlockRowsAt(source, data, box.depth.begin, box.width.begin);
  const int64_t bytes = ColumnBytes(*source.weights->format, box.depth.Size());
  if (bytes != source.width_stride) return {first, box.width.Size(), bytes, source.width_stride};
  const int64_t each = box.width.Size() * bytes / source.weights->streams;
  return {first, source.weights->streams, each, each};
}

int64_t ExpandBlockRows(const Operand& operand, const StagingCode& code, Origin origin,
                        const Box& box, std::byte* to, int64_t pitch) {
  const Layout& layout = operand.layout;
  const auto expand = [&](const std::byte* from, int64_t stride, int64_t block, int64_t blocks) {
    const BlockArgs args = {from, to + block * layout.cell_bytes, blocks, stride};
    code.blocks(&args);
  };
  for (int64_t column = box.width.begin; column < box.width.end; column += layout.panel_width) {
    ForEachReadablePiece(
        operand.source, BlockRowsAt(operand.source, origin.data, box.depth.begin, column),
        box.depth.Size(), RangeFrom(column, layout.panel_width, box.width.end).Size(), expand);
    to += pitch;
  }
  return pitch;
}

// A kernel reads a panel's columns side by side, but memory is fastest in a long stream. So the
// columns are fetched whole, one panel ahead, and each block of depth fetches its share of them.
PrefetchArgs AheadInBlockRows(const Operand& operand, const std::byte* data, const Box& box,
                              int64_t turns) {
  const int64_t k = operand.source.weights->k;
  const auto column = [&](int64_t depth) {
    return box.width.begin + operand.layout.panel_width + box.width.Size() * depth / k;
  };
  const Box next = {{0, k}, {column(box.depth.begin), column(box.depth.end)}};
  Runs runs = RunsOfBlockRows(operand.source, data, next);
  if (runs.bytes == runs.stride) runs = {runs.first, 1, runs.count * runs.bytes};
  return SpreadOver(runs, turns);
}

// ---- Block steps

PanelView LocateBlockSteps(const Operand& operand, const std::byte* data, const Box& box) {
  const Source& source = operand.source;
  const BlockFormat& format = *source.weights->format;
  return {data + box.depth.begin * source.depth_stride + ColumnBytes(format, box.width.begin),
          source.depth_stride, ColumnBytes(format, operand.layout.panel_width)};
}

int64_t DequantizeBlockSteps(const Operand& operand, const StagingCode& code, Origin origin,
                             const Box& box, std::byte* to, int64_t pitch) {
  Relayout(code.relayout, operand.source, LocateBlockSteps(operand, origin.data, box).first,
           box.depth.Size(), box.width.Size(), Form::kPanels, to, operand.layout.cell_bytes, pitch);
  return pitch;
}

// ---- Complex numbers

Box NumbersIn(const Source& source, const Box& box) {
  const int down = source.depth_spread / 2;
  const int across = source.width_spread / 2;
  return {{box.depth.begin >> down, box.depth.end >> down},
          {box.width.begin >> across, box.width.end >> across}};
}

Runs RunsOfComplex(const Source& source, const std::byte* data, const Box& box) {
  return RunsOfStrided(source, data, NumbersIn(source, box));
}

int64_t SpreadComplex(const Operand& operand, const StagingCode& code, Origin origin,
                      const Box& box, std::byte* to, int64_t pitch) {
  const Box numbers = NumbersIn(operand.source, box);
  StageComplex(operand, code, StridedAt(operand.source, origin.data, numbers),
               {numbers.depth.Size(), numbers.width.Size()}, to, pitch);
  return pitch;
}

// The rows are in the order of Storage.
constexpr auto kStorageCode = std::to_array<StorageCode>({
    {LocateStrided, RunsOfStrided, StageStrided, nullptr},
    {nullptr, nullptr, StageGathered, nullptr},
    {LocatePackedPanels, RunsOfPackedPanels, WidenPackedPanels, nullptr},
    {LocatePackedBlocks, RunsOfPackedBlocks, ExpandPackedBlocks, AheadInPlanes},
    {LocateBlockRows, RunsOfBlockRows, ExpandBlockRows, AheadInBlockRows},
    {LocateBlockSteps, nullptr, DequantizeBlockSteps, nullptr},
    {nullptr, RunsOfComplex, SpreadComplex, nullptr},
});

}  // namespace

const StorageCode& CodeFor(Storage storage) { return kStorageCode[static_cast<size_t>(storage)]; }

void Relayout(RelayoutFunction* kernel, const Source& source, const std::byte* first, int64_t depth,
              int64_t width, Form form, std::byte* to, int64_t cell_bytes, int64_t pitch,
              PrefetchArgs* upcoming) {
  RelayoutArgs args = {.source = first,
                       .source_width_stride = source.width_stride,
                       .source_depth_stride = source.depth_stride,
                       .packed = to,
                       .step_stride = cell_bytes,
                       .panel_stride = pitch,
                       .width = width,
                       .depth = depth,
                       .prefetch = upcoming};
  if (form != Form::kPanels) {
    // To a relayout, each plain line is a step, and its panels are the line's cache lines.
    std::swap(args.source_width_stride, args.source_depth_stride);
    std::swap(args.width, args.depth);
    args.step_stride = pitch;
    args.panel_stride = kCacheLine;
  }
  kernel(&args);
}

}  // namespace innertile
