#include "plan/catalogue.h"

#include <algorithm>
#include <utility>

namespace innertile {
namespace {

using enum Element;

constexpr std::array kFloats = {kF32, kF16, kBF16};
constexpr std::array kOrders = {SourceOrder::kAlongWidth, SourceOrder::kAlongDepth,
                                SourceOrder::kStrided};

template <typename Key>
void AddEachHeight(std::vector<KernelKey>& keys, Key key) {
  for (key.rows = 1; key.rows <= MostRows(key); ++key.rows) keys.emplace_back(key);
}

void AddRelayouts(std::vector<KernelKey>& keys, Features needs, Element source,
                  const PanelLayout& layout) {
  for (const SourceOrder order : kOrders) {
    keys.emplace_back(RelayoutKey{WidestVectorUnit(needs).needs, source, order, layout});
  }
}

void AddDense(std::vector<KernelKey>& keys, Features features, Element lhs, Element rhs) {
  const Intrinsic& intrinsic = *ChooseIntrinsic(features, lhs, rhs);
  for (const Element stored : {rhs, intrinsic.rhs}) {
    MultiplyKey key = {
        .intrinsic = &intrinsic, .stored = stored, .unbiases = AddsBias(rhs, intrinsic.rhs)};
    for (const RhsForm form : {RhsForm::kPanels, RhsForm::kRows, RhsForm::kDots}) {
      if (form != RhsForm::kPanels && stored != rhs) continue;
      key.form = form;
      for (const int vectors : kTileVectors) {
        key.vectors = vectors;
        AddEachHeight(keys, key);
      }
    }
    AddRelayouts(keys, features, rhs, RhsLayout(intrinsic, stored));
  }
  AddRelayouts(keys, features, lhs, RowLayout(features, intrinsic.lhs));
  for (const Element stored : {rhs, intrinsic.rhs})
    AddRelayouts(keys, features, rhs, RowLayout(features, stored));
}

void AddBlockFormat(std::vector<KernelKey>& keys, Features features, const BlockFormat& format) {
  const BlockScheme scheme = ChooseScheme(features, format);
  AddEachHeight(keys, BlockMultiplyKey{scheme, &format});
  AddEachHeight(keys, BlockMultiplyKey{scheme, nullptr});
  keys.emplace_back(ExpandKey{scheme, &format});
  keys.emplace_back(QuantizeKey{scheme});
  for (const bool inverse : {false, true}) {
    keys.emplace_back(RepackKey{WidestVectorUnit(features).needs, &format, inverse});
  }
}

}  // namespace

int LoadingTemporaries(const MultiplyKey& key) {
  const VectorUnit& unit = WidestVectorUnit(key.intrinsic->needs);
  const int interleaving = key.form == RhsForm::kRows ? key.intrinsic->k : 0;
  if (key.stored == key.intrinsic->rhs) return interleaving;
  if (key.stored == kF16 && !unit.converts_f16) return interleaving + 6;
  const bool needs_one =
      AddsBias(key.stored, key.intrinsic->rhs) || key.stored == kF16 || unit.needs == kBaseline;
  return interleaving + (needs_one ? 1 : 0);
}

int MostRows(const MultiplyKey& key) {
  const Intrinsic& intrinsic = *key.intrinsic;
  const VectorUnit& unit = WidestVectorUnit(intrinsic.needs);
  int rows = kMostTileRows;
  if (key.form == RhsForm::kDots) {
    if (key.vectors != kDotColumns) return 0;
  } else if (const int panel = RhsLayout(intrinsic, key.stored).vectors; key.vectors > panel) {
    if (key.vectors % panel != 0) return 0;
  }
  // Interleaving in the kernel is repeated for each tile of rows, so it pays only for a few.
  if (key.form == RhsForm::kRows) rows = intrinsic.k == 1 ? 0 : 2;
  const int free = unit.registers - intrinsic.temporaries - LoadingTemporaries(key);
  while (rows > 0 && rows * key.vectors + std::min(rows, key.vectors) + 1 > free) --rows;
  return rows;
}

int MostRows(const BlockMultiplyKey& key) {
  const VectorUnit& unit = WidestVectorUnit(key.scheme.intrinsic->needs);
  const bool is_baseline = unit.needs == kBaseline;
  if (key.format == nullptr) {
    const int free = unit.registers - key.scheme.intrinsic->temporaries - kBlockPanelVectors - 1;
    return is_baseline ? 4 : std::min(kMostTileRows, free / kBlockPanelVectors);
  }
  // Decoding takes registers. Code books take so long that few rows are enough to repay expanding.
  if (is_baseline) return 0;
  return key.format->code_book.empty() ? 4 : 2;
}

std::vector<KernelKey> CatalogueKeys(Features features) {
  std::vector<KernelKey> keys;
  const Features unit = WidestVectorUnit(features).needs;
  for (const Element result : kFloats) {
    for (const Element other : kFloats) AddDense(keys, features, result, other);
    // Packed weights fix the intrinsic, whatever the activations are.
    const Element operand = ChooseIntrinsic(features, kBF16, kBF16)->lhs;
    AddRelayouts(keys, features, result, RowLayout(features, operand));
    keys.emplace_back(FinishKey{unit, kF32, result});
    keys.emplace_back(FinishKey{unit, kI32, result});
  }
  keys.emplace_back(FinishKey{unit, kF64, kF64});
  keys.emplace_back(FinishKey{unit, kI32, kI32});
  for (const auto& [lhs, rhs] : {std::pair(kF64, kF64), std::pair(kI16, kI16), std::pair(kI8, kI8),
                                 std::pair(kU8, kI8), std::pair(kI8, kU8)}) {
    AddDense(keys, features, lhs, rhs);
  }
  for (const BlockFormat& format : BlockFormats()) AddBlockFormat(keys, features, format);
  return keys;
}

}  // namespace innertile
