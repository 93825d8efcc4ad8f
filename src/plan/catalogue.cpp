#include "plan/catalogue.h"

#include <algorithm>
#include <utility>

#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using enum Element;

// With 32 registers, a block kernel's integer sums and their scaled totals both fit at this height.
constexpr int kRowsOfTwoTiles = 6;
static_assert(kRowsOfTwoTiles <= kMostPairedRows);

constexpr std::array kFloats = {kF32, kF16, kBF16};
constexpr std::array kOrders = {SourceOrder::kAlongWidth, SourceOrder::kAlongDepth,
                                SourceOrder::kStrided};

template <typename Key>
void AddEachHeight(std::vector<KernelKey>& keys, Key key, int step = 1) {
  for (key.rows = step; key.rows <= MostRows(key); key.rows += step) keys.emplace_back(key);
}

void AddRelayouts(std::vector<KernelKey>& keys, Features needs, Element source,
                  const PanelLayout& layout) {
  for (const SourceOrder order : kOrders) {
    keys.emplace_back(RelayoutKey{WidestVectorUnit(needs).needs, source, order, layout});
  }
}

void AddDense(std::vector<KernelKey>& keys, const Intrinsic& intrinsic, Element lhs, Element rhs) {
  const Features features = intrinsic.needs;
  for (const Element stored : {rhs, intrinsic.rhs}) {
    MultiplyKey key = {
        .intrinsic = &intrinsic, .stored = stored, .unbiases = AddsBias(rhs, intrinsic.rhs)};
    for (const RhsForm form : {RhsForm::kPanels, RhsForm::kRows, RhsForm::kDots}) {
      if (form != RhsForm::kPanels && stored != rhs) continue;
      key.form = form;
      for (const int vectors : kTileVectors) {
        key.vectors = vectors;
        for (const bool by_columns : {false, true}) {
          key.lhs_by_columns = by_columns;
          AddEachHeight(keys, key, KernelRowStep(intrinsic));
        }
      }
    }
    AddRelayouts(keys, features, rhs, RhsLayout(intrinsic, stored));
  }
  AddRelayouts(keys, features, lhs, LhsLayout(intrinsic));
  for (const Element stored : {rhs, intrinsic.rhs})
    AddRelayouts(keys, features, rhs, RowLayout(features, stored));
}

void AddDense(std::vector<KernelKey>& keys, Features features, Element lhs, Element rhs) {
  AddDense(keys, *FastestFlatIntrinsic(features, lhs, rhs), lhs, rhs);
  AddDense(keys, *FastestIntrinsic(features, lhs, rhs), lhs, rhs);
}

// Those of a step that are live at once: one side of the tile, and one value of the other.
int OperandRegisters(const Intrinsic& intrinsic, int rows, int vectors) {
  if (intrinsic.matrix != nullptr) return rows + vectors;
  if (intrinsic.Views() > 1) return std::min(rows, vectors) + 2;
  if (HoldsLhs(intrinsic)) return rows + 2;
  return std::min(rows, vectors) + 1;
}

// What it takes to turn stored values into an operand.
int LoadingTemporaries(const MultiplyKey& key) {
  const VectorUnit& unit = WidestVectorUnit(key.intrinsic->needs);
  const int interleaving =
      key.form == RhsForm::kRows && key.intrinsic->k > 1 ? key.intrinsic->k : 0;
  if (key.stored == key.intrinsic->StoredRhs()) return interleaving;
  if ((key.stored == kF16 || key.stored == kF8) && !unit.converts_f16) return interleaving + 6;
  if (key.stored == kF8) return 4;
  const bool needs_one =
      AddsBias(key.stored, key.intrinsic->rhs) ||
      (key.stored == kF16 && !HoldsLhs(*key.intrinsic) && key.form != RhsForm::kDots) ||
      unit.overwrites_operands;
  return interleaving + (needs_one ? 1 : 0);
}

// Only a broadcast of one value can take it from anywhere.
bool CanReadLhsByColumns(const MultiplyKey& key) {
  const Intrinsic& intrinsic = *key.intrinsic;
  return intrinsic.k == 1 && intrinsic.repeats != Repeats::kFromLane &&
         intrinsic.temporaries == 0 && key.stored == intrinsic.rhs && key.form != RhsForm::kDots;
}

// With 32 registers, tiles are tall enough to share their decoding. With one vector, a pass is so
// short that on a Zen 3 only the K formats gained by it, and others lost up to a third.
bool CanCountRows(const BlockMultiplyKey& key) {
  const BlockScheme& scheme = key.scheme;
  if (key.form == BlockForm::kExpanded || MostRows(key) == 0) return false;
  const bool is_like_k =
      scheme.HasSubScales() && scheme.SubScalesInIntegers() && key.format->code_book.empty();
  return WidestVectorUnit(scheme.intrinsic->needs).registers < 32 &&
         (key.Vectors() > 1 || is_like_k);
}

void AddBlockFormat(std::vector<KernelKey>& keys, Features features, const BlockFormat& format) {
  const BlockScheme scheme = ChooseScheme(features, format);
  for (const BlockForm form : {BlockForm::kPacked, BlockForm::kRows}) {
    const BlockMultiplyKey key = {scheme, form, &format, kMostCountedRows};
    AddEachHeight(keys, key);
    if (CanCountRows(key)) keys.emplace_back(key);
    keys.emplace_back(ExpandKey{scheme, form, &format});
  }
  AddEachHeight(keys, BlockMultiplyKey{scheme, BlockForm::kExpanded});
  keys.emplace_back(QuantizeKey{scheme});
  for (const bool inverse : {false, true}) {
    keys.emplace_back(RepackKey{WidestVectorUnit(features).needs, &format, inverse});
  }
  if (!ServesAsCache(format)) return;
  keys.emplace_back(DequantizeKey{WidestVectorUnit(features).needs, &format});
  for (const int vectors : kTileVectors) {
    AddEachHeight(keys, DequantizingMultiplyKey{FastestFlatIntrinsic(features, kF32, kF32), &format,
                                                0, vectors});
  }
}

void AddRowKernels(std::vector<KernelKey>& keys, Features unit) {
  for (size_t each = 0; each < kRowOperations.size(); ++each) {
    keys.emplace_back(RowKey{unit, static_cast<RowOperation>(each)});
  }
  for (const Element type : kFloats) {
    keys.emplace_back(RowKey{unit, RowOperation::kStore, type});
    AddRelayouts(keys, unit, type, RowLayout(unit, kF32));
  }
  for (const bool recalls : {false, true}) {
    for (const bool by_column : {false, true}) {
      keys.emplace_back(RecurrenceKey{unit, recalls, by_column});
    }
  }
}

}  // namespace

bool ReadsRowsAsPanels(const Intrinsic& intrinsic, int vectors) {
  return intrinsic.k == 1 && vectors < RhsLayout(intrinsic, intrinsic.rhs).vectors;
}

int RegistersFor(const MultiplyKey& key) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const int rows = static_cast<int>(CeilDiv(key.rows, intrinsic.Height())) * intrinsic.Views();
  const int vectors = key.vectors * intrinsic.Views();
  return rows * vectors * intrinsic.AccumulatorRegisters() +
         OperandRegisters(intrinsic, rows, vectors) + intrinsic.temporaries +
         LoadingTemporaries(key);
}

int MostRows(const MultiplyKey& key) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const VectorUnit& unit = WidestVectorUnit(intrinsic.needs);
  if (!intrinsic.IsFlat() && key.form != RhsForm::kPanels) return 0;
  if (key.form == RhsForm::kRows && ReadsRowsAsPanels(intrinsic, key.vectors)) return 0;
  if (key.lhs_by_columns && !CanReadLhsByColumns(key)) return 0;
  if (intrinsic.matrix != nullptr) return key.vectors <= 2 ? 2 * intrinsic.Height() : 0;
  MultiplyKey tallest = key;
  tallest.rows = kMostTileRows;
  if (key.form == RhsForm::kDots) {
    if (key.vectors != kDotColumns) return 0;
  } else if (const int panel = RhsLayout(intrinsic, key.stored).vectors; key.vectors > panel) {
    if (key.vectors % panel != 0) return 0;
  }
  // Interleaving in the kernel is repeated for each tile of rows, so it pays only for a few.
  if (key.form == RhsForm::kRows && intrinsic.k > 1) tallest.rows = 2;
  while (tallest.rows > 0 && RegistersFor(tallest) > unit.registers) --tallest.rows;
  return tallest.rows;
}

int MostRows(const BlockMultiplyKey& key) {
  const VectorUnit& unit = WidestVectorUnit(key.scheme.intrinsic->needs);
  const bool is_baseline = unit.overwrites_operands;
  if (key.form == BlockForm::kExpanded) {
    // Two tiles stay in registers, since storing one takes as long as multiplying.
    if (unit.registers >= 32) return kRowsOfTwoTiles;
    const int free = unit.registers - key.scheme.intrinsic->temporaries - kBlockPanelVectors - 1;
    return is_baseline ? 4 : std::min(kMostTileRows, free / kBlockPanelVectors);
  }
  // Decoding takes registers. Code books and trits take so long that few rows repay expanding.
  if (is_baseline) return 0;
  if (!key.format->code_book.empty() || key.format->trits.Exists()) return 2;
  // Unrolled through a whole block, these kernels are long, so only the heights that pay exist.
  if (key.form == BlockForm::kRows) return 4;
  const Intrinsic& intrinsic = key.GetIntrinsic();
  return unit.registers >= 32 && intrinsic.repeats == Repeats::kFromMemory ? kRowsOfTwoTiles : 4;
}

int MostRows(const DequantizingMultiplyKey& key) {
  const int columns = key.vectors * key.intrinsic->lanes;
  const int block = key.format->values;
  const bool exists =
      columns % block == 0 && columns <= std::max(block, RhsLayout(*key.intrinsic, kF32).Width());
  // Decoding takes the other registers.
  return exists && !WidestVectorUnit(key.intrinsic->needs).overwrites_operands ? 4 : 0;
}

int MostRows(const KernelKey& key) {
  if (const auto* dense = std::get_if<MultiplyKey>(&key)) return MostRows(*dense);
  if (const auto* blocks = std::get_if<BlockMultiplyKey>(&key)) return MostRows(*blocks);
  return MostRows(std::get<DequantizingMultiplyKey>(key));
}

int MostTileRows(const KernelKey& key) {
  const auto* blocks = std::get_if<BlockMultiplyKey>(&key);
  return blocks != nullptr && CanCountRows(*blocks) ? kMostCountedRows : MostRows(key);
}

BlockMultiplyKey WithRoomForRows(BlockMultiplyKey key) {
  if (key.rows > MostRows(key) && CanCountRows(key)) key.rows = kMostCountedRows;
  return key;
}

std::vector<KernelKey> CatalogueKeys(Features features) {
  std::vector<KernelKey> keys;
  const Features unit = WidestVectorUnit(features).needs;
  const auto add_finish = [&](Element acc, Element result) {
    for (const bool has_matrices : {false, true}) {
      keys.emplace_back(FinishKey{unit, acc, result, has_matrices});
    }
  };
  for (const Element result : kFloats) {
    for (const Element other : kFloats) AddDense(keys, features, result, other);
    // A product may be swapped, so B's own type can be on either side.
    AddDense(keys, features, result, kF8);
    AddDense(keys, features, kF8, result);
    // Weights fix the intrinsic, whatever the activations are.
    for (const auto fastest : {FastestFlatIntrinsic, FastestIntrinsic}) {
      AddRelayouts(keys, features, result, LhsLayout(*fastest(features, kBF16, kBF16)));
    }
    add_finish(kF32, result);
    add_finish(kI32, result);
    keys.emplace_back(SoftmaxKey{unit, SoftmaxStep::kStore, result});
  }
  keys.emplace_back(SoftmaxKey{unit, SoftmaxStep::kWeigh});
  keys.emplace_back(SoftmaxKey{unit, SoftmaxStep::kMerge});
  AddRowKernels(keys, unit);
  add_finish(kF64, kF64);
  add_finish(kI32, kI32);
  for (const Element acc : {kF32, kF64, kI32}) keys.emplace_back(ActivateKey{unit, acc});
  for (const auto& [lhs, rhs] : {std::pair(kF64, kF64), std::pair(kI16, kI16), std::pair(kI8, kI8),
                                 std::pair(kU8, kI8), std::pair(kI8, kU8)}) {
    AddDense(keys, features, lhs, rhs);
  }
  for (const BlockFormat& format : BlockFormats()) AddBlockFormat(keys, features, format);
  // The library checks a matrix unit with these at first use.
  for (const Intrinsic& row : Intrinsics()) {
    if (row.matrix != nullptr && Has(features, row.needs)) keys.emplace_back(StepKey{&row});
  }
  return keys;
}

}  // namespace innertile
