#include "plan/storage.h"

#include <cstdlib>

#include "plan/weights_layout.h"

namespace innertile {
namespace {

using VisitRhs = std::function<void(const Intrinsic&, const Operand&)>;

Layout PanelsOf(const Intrinsic& intrinsic, Element type, int64_t width) {
  const PanelLayout usual = RhsLayout(intrinsic, type);
  const PanelLayout fitted = FittedToWidth(usual, width);
  return {.form = Form::kPanels,
          .panel = usual,
          .panel_width = fitted.Width(),
          .cell_depth = intrinsic.k,
          .cell_bytes = fitted.StepBytes(),
          .turn_depth = TurnDepth(intrinsic),
          .edge = Edge::kNarrowerTile};
}

Layout RowsOf(const Intrinsic& intrinsic, Element type, int64_t width) {
  Layout layout = PanelsOf(intrinsic, type, width);
  layout.form = Form::kAlongWidth;
  if (width % intrinsic.lanes != 0 && !WidestVectorUnit(intrinsic.needs).MasksFreely()) {
    layout.edge = Edge::kStaged;
  }
  return layout;
}

Layout DotsOf(const Intrinsic& intrinsic, Element type) {
  return {.form = Form::kAlongDepth,
          .panel = {type, 1, kDotColumns, intrinsic.k},
          .panel_width = kDotColumns,
          .cell_depth = intrinsic.k,
          .cell_bytes = kDotColumns * intrinsic.k * Bytes(type),
          .turn_depth = kDotStepsPerTurn * intrinsic.lanes * intrinsic.k,
          .edge = Edge::kWholeTile};
}

Layout BlocksOf(const WeightsLayout& weights, Form form, int vectors, int64_t cell_bytes) {
  const BlockScheme& scheme = weights.scheme;
  return {.form = form,
          .panel = {Element::kNone, scheme.Lanes(), vectors, scheme.block},
          .panel_width = vectors * scheme.Lanes(),
          .cell_depth = scheme.block,
          .cell_bytes = static_cast<int>(cell_bytes),
          .turn_depth = kBlockTurnValues,
          .edge = Edge::kWholeTile,
          .blocks = &weights};
}

// Activations of another type than the weights' take another intrinsic, if it reads the same steps.
const Intrinsic& IntrinsicFor(const WeightsLayout& weights, Element lhs, Features features) {
  const Intrinsic& own = *weights.intrinsic;
  const Intrinsic& row = *(own.IsFlat() ? FastestFlatIntrinsic(features, lhs, weights.element)
                                        : FastestIntrinsic(features, lhs, weights.element));
  return row.k == own.k && row.Height() == own.Height() ? row : own;
}

// Sums are the same whether a kernel interleaves the rows itself or finds them in panels.
void ForEachOuterProduct(const Source& source, Extent size, const Intrinsic& row,
                         const VisitRhs& visit) {
  if (row.IsFlat() && size.depth > 0 && source.IsAlongWidth() && size.depth % row.k == 0) {
    visit(row, {source, Staging::kNone, RowsOf(row, source.type, size.width)});
  }
  visit(row, StagedRhs(source, row, size.width));
}

void ForEachStrided(const Source& source, Extent size, Element lhs, const Target& target,
                    const VisitRhs& visit) {
  const Features features = target.features;
  if (const WeightsLayout* weights = source.weights) {
    const Intrinsic& row = IntrinsicFor(*weights, lhs, features);
    if (!weights->by_columns) return ForEachOuterProduct(source, size, row, visit);
    return visit(row, {source, Staging::kNone, DotsOf(row, source.type)});
  }
  const auto with_row = [&](const Intrinsic& row) {
    if (row.IsFlat() && size.depth > 0 && source.IsAlongDepth()) {
      visit(row, {source, Staging::kNone, DotsOf(row, source.type)});
    }
    ForEachOuterProduct(source, size, row, visit);
  };
  const Intrinsic* flat = FastestFlatIntrinsic(features, lhs, source.type);
  with_row(*flat);
  if (size.depth == 0) return;
  for (const Intrinsic* rival : {CheapestFlatIntrinsic(target, lhs, source.type),
                                 FastestIntrinsic(features, lhs, source.type)}) {
    if (rival != flat) with_row(*rival);
  }
}

void ForEachPackedPanels(const Source& source, Extent size, Element lhs, Features features,
                         const VisitRhs& visit) {
  const Intrinsic& row = IntrinsicFor(*source.weights, lhs, features);
  if (source.weights->by_columns) {
    return visit(row, {source, Staging::kNone, DotsOf(row, source.type)});
  }
  visit(row, {source, Staging::kNone, PanelsOf(row, source.type, size.width)});
  if (source.type != row.rhs) visit(row, StagedRhs(source, row, size.width));
}

void VisitExpanded(const Source& source, Extent size, const VisitRhs& visit) {
  const Intrinsic& row = *source.weights->scheme.expanded_intrinsic;
  visit(row, StagedRhs(source, row, size.width));
}

void ForEachPackedBlocks(const Source& source, Extent size, const VisitRhs& visit) {
  const WeightsLayout& weights = *source.weights;
  visit(*weights.intrinsic,
        {source, Staging::kNone,
         BlocksOf(weights, Form::kPackedBlocks, kBlockPanelVectors, weights.cell_bytes)});
  VisitExpanded(source, size, visit);
}

void ForEachBlockRows(const Source& source, Extent size, const VisitRhs& visit) {
  const WeightsLayout& weights = *source.weights;
  if (source.IsAlongDepth() && size.depth % weights.scheme.block == 0) {
    const int vectors = BlockMultiplyKey{weights.scheme, BlockForm::kRows}.Vectors();
    Layout layout = BlocksOf(weights, Form::kBlockRows, vectors,
                             int64_t{weights.format->bytes} * vectors * weights.scheme.Lanes());
    if (size.width % layout.panel_width != 0) layout.edge = Edge::kStaged;
    visit(*weights.intrinsic, {source, Staging::kNone, layout});
  }
  VisitExpanded(source, size, visit);
}

void ForEachBlockSteps(const Source& source, Extent size, Features features,
                       const VisitRhs& visit) {
  const Intrinsic& row = *FastestFlatIntrinsic(features, Element::kF32, Element::kF32);
  const Layout staged = PanelsOf(row, Element::kF32, size.width);
  Layout in_place = staged;
  in_place.form = Form::kBlockSteps;
  in_place.panel_width = std::max(staged.panel_width, source.weights->format->values);
  // A block that is wider than a usual panel takes several passes, each with turns of its own.
  in_place.turn_depth = staged.turn_depth * staged.panel_width / in_place.panel_width;
  visit(row, {source, Staging::kNone, in_place});
  visit(row, {source, Staging::kDequantize, staged});
}

Layout LhsLayoutOf(const Intrinsic& intrinsic, Form form) {
  return {.form = form,
          .panel = LhsLayout(intrinsic),
          .panel_width = intrinsic.Rows(),
          .cell_depth = intrinsic.k,
          .cell_bytes = intrinsic.Rows() * intrinsic.k * Bytes(intrinsic.StoredLhs())};
}

Layout QuantizedRowsOf(const WeightsLayout& weights) {
  return {.form = Form::kQuantizedRows,
          .panel = RowLayout(weights.intrinsic->needs, Element::kF32),
          .panel_width = 1,
          .cell_depth = weights.scheme.block,
          .cell_bytes = weights.scheme.ActivationBytes(),
          .blocks = &weights};
}

}  // namespace

void ForEachRhs(const Source& source, Extent size, Element lhs, const Target& target,
                const VisitRhs& visit) {
  switch (source.storage) {
    case Storage::kStrided:
    case Storage::kGatheredRows:
      return ForEachStrided(source, size, lhs, target, visit);
    case Storage::kPackedPanels:
      return ForEachPackedPanels(source, size, lhs, target.features, visit);
    case Storage::kPackedBlocks:
      return ForEachPackedBlocks(source, size, visit);
    case Storage::kBlockRows:
      return ForEachBlockRows(source, size, visit);
    case Storage::kBlockSteps:
      return ForEachBlockSteps(source, size, target.features, visit);
    case Storage::kComplex: {
      const Intrinsic& row = *FastestFlatIntrinsic(target.features, lhs, lhs);
      return visit(row, {source, Staging::kComplex, PanelsOf(row, lhs, size.width)});
    }
  }
}

void ForEachLhs(const Source& source, int64_t depth, const Intrinsic& intrinsic, const Operand& rhs,
                const std::function<void(const Operand&)>& visit) {
  if (const WeightsLayout* blocks = rhs.layout.blocks) {
    return visit({source, Staging::kQuantize, QuantizedRowsOf(*blocks)});
  }
  if (intrinsic.Rows() > 1) {
    return visit({source, Staging::kRelayout, LhsLayoutOf(intrinsic, Form::kPanels)});
  }
  const bool is_usable = source.storage == Storage::kStrided && source.type == intrinsic.lhs;
  const Layout rows = LhsLayoutOf(intrinsic, Form::kAlongDepth);
  if (source.storage == Storage::kComplex) return visit({source, Staging::kComplex, rows});
  // A matrix unit reads many rows side by side, which at some strides evict each other.
  if (intrinsic.matrix != nullptr) {
    if (is_usable && source.IsAlongDepth()) visit({source, Staging::kNone, rows});
    return visit({source, Staging::kRelayout, rows});
  }
  if (depth == 0 || (is_usable && source.IsAlongDepth() && depth % intrinsic.k == 0)) {
    return visit({source, Staging::kNone, rows});
  }
  visit({source, Staging::kRelayout, rows});
  if (is_usable && source.IsAlongWidth() && rhs.source.weights == nullptr) {
    visit({source, Staging::kNone, LhsLayoutOf(intrinsic, Form::kAlongWidth)});
  }
}

Operand StagedRhs(const Source& source, const Intrinsic& intrinsic, int64_t width) {
  if (source.type != Element::kNone) {
    return {source, Staging::kRelayout, PanelsOf(intrinsic, intrinsic.StoredRhs(), width)};
  }
  const WeightsLayout& weights = *source.weights;
  return {
      source, Staging::kExpand,
      BlocksOf(weights, Form::kExpandedBlocks, kBlockPanelVectors, weights.scheme.ExpandedBytes())};
}

double StoredBytes(const Source& source, Extent part) {
  const double values =
      Real(part.depth) * Real(part.width) / (source.depth_spread * source.width_spread);
  if (source.type != Element::kNone) return values * Bytes(source.type);
  const BlockFormat& format = *source.weights->format;
  return values * format.bytes / format.values;
}

double RunBytes(const Source& source, Extent part) {
  if (source.IsPacked()) return StoredBytes(source, part);
  Extent line = {source.depth_spread, source.width_spread};
  int64_t stride = 0;
  if (source.IsAlongDepth()) {
    line.depth = part.depth;
    stride = source.width_stride;
  } else if (source.IsAlongWidth()) {
    line.width = part.width;
    stride = source.depth_stride;
  }
  // Lines with less than a cache line between them are one run.
  const double bytes = StoredBytes(source, line);
  return stride != 0 && Real(std::abs(stride)) < bytes + kCacheLine ? StoredBytes(source, part)
                                                                    : bytes;
}

RelayoutKey RelayoutFor(Features features, const Source& source, Form form,
                        const PanelLayout& panel) {
  // A relayout into plain lines takes their depth for its width.
  const bool into_lines = form != Form::kPanels;
  SourceOrder order = SourceOrder::kStrided;
  if (into_lines ? source.IsAlongDepth() : source.IsAlongWidth()) {
    order = SourceOrder::kAlongWidth;
  } else if (into_lines ? source.IsAlongWidth() : source.IsAlongDepth()) {
    order = SourceOrder::kAlongDepth;
  }
  return {WidestVectorUnit(features).needs, source.type, order, panel};
}

RelayoutKey RelayoutKeyOf(const Operand& operand, Features features) {
  const Source& source = operand.source;
  const Layout& layout = operand.layout;
  if (source.storage != Storage::kPackedPanels) {
    return RelayoutFor(features, source, layout.form, layout.panel);
  }
  // Widening keeps the order of packed values, so a cache block is one long line.
  return {WidestVectorUnit(features).needs, source.type, SourceOrder::kAlongWidth,
          RowLayout(features, layout.panel.type)};
}

KernelKey StagingKeyOf(const Operand& operand, Features features) {
  const WeightsLayout* blocks = operand.layout.blocks;
  if (operand.staging == Staging::kQuantize) return QuantizeKey{blocks->scheme};
  if (operand.staging == Staging::kRelayout) return RelayoutKeyOf(operand, features);
  if (operand.staging == Staging::kDequantize) {
    return DequantizeKey{WidestVectorUnit(features).needs, operand.source.weights->format};
  }
  const bool is_packed = operand.source.storage == Storage::kPackedBlocks;
  return ExpandKey{blocks->scheme, is_packed ? BlockForm::kPacked : BlockForm::kRows,
                   blocks->format};
}

}  // namespace innertile
