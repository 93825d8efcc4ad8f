#include "plan/compiled_plan.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "model/arithmetic.h"
#include "plan/catalogue.h"
#include "plan/plan.h"

namespace innertile {
namespace {

// The cost model takes a dynamic size for this one, which is large and a multiple of no step.
constexpr int64_t kStandIn = 4095;
constexpr int64_t kMostCompiledSumsBytes = 2 * kMiB;
constexpr double kSmallProducts = 1 << 20;

using std::to_string;

[[noreturn]] void Refuse(const std::string& cause) { throw std::invalid_argument(cause); }

int64_t Typical(int64_t size) { return size == kDynamic ? kStandIn : std::max<int64_t>(size, 1); }

void CheckProblem(const CompiledProblem& wanted) {
  const Element a = wanted.a;
  if (a == Element::kF8 || wanted.b == Element::kF8 || wanted.epilogue.result == Element::kF8) {
    Refuse("a compiled problem takes no f8_e4m3");
  }
  if (IsComplex(a) || IsComplex(wanted.b) || IsComplex(wanted.epilogue.result)) {
    Refuse("a compiled problem takes no complex type");
  }
  const bool pairs = a == Element::kU8 ? wanted.b == Element::kI8 : wanted.b == a;
  if (!pairs || a == Element::kNone || a == Element::kI32) {
    Refuse("A of " + std::string(Name(a)) + " cannot be multiplied by B of " +
           std::string(Name(wanted.b)));
  }
  double volume = 1;
  for (const int64_t size : {wanted.m, wanted.n, wanted.k}) {
    if (size < 0 && size != kDynamic) Refuse("a size of " + to_string(size) + " is negative");
    volume *= static_cast<double>(Typical(size));
  }
  if (volume > 0x1p56) Refuse("m, n and k are too large together");
}

struct OrientedIntrinsic {
  const Intrinsic* row;
  bool swapped;
};

bool Serves(const Intrinsic& row, Element lhs, Element rhs) {
  return row.Views() == 1 ? Multiplies(row, lhs, rhs)
                          : lhs == row.swizzle->stored && rhs == row.swizzle->stored;
}

OrientedIntrinsic FindIntrinsic(const CompiledProblem& wanted) {
  std::string choices;
  std::string cause = "is unknown";
  for (const Intrinsic& row : Intrinsics()) {
    for (const bool swapped : {false, true}) {
      const std::string name = Name(row, swapped);
      if (swapped && name == Name(row)) continue;
      const bool present = Has(wanted.target.features, row.needs);
      const bool serves =
          swapped ? Serves(row, wanted.b, wanted.a) : Serves(row, wanted.a, wanted.b);
      if (present && serves) choices += (choices.empty() ? "" : ", ") + name;
      if (name != wanted.intrinsic) continue;
      if (present && serves) return {&row, swapped};
      cause = present ? "does not multiply these types" : "needs " + FeatureNames(row.needs);
    }
  }
  Refuse("intrinsic '" + wanted.intrinsic + "' " + cause + "; for these types " +
         std::string(wanted.target.name) + " has " + choices);
}

// What the caller has asked for by name, or through the shape of a tile.
std::optional<OrientedIntrinsic> WantedIntrinsic(const CompiledProblem& wanted) {
  if (!wanted.intrinsic.empty()) return FindIntrinsic(wanted);
  if (!wanted.tile) return std::nullopt;
  const Features features = wanted.target.features;
  const Intrinsic* row = FastestFlatIntrinsic(features, wanted.a, wanted.b);
  const bool swaps = wanted.tile->second % row->lanes != 0 && wanted.tile->first % row->lanes == 0;
  return OrientedIntrinsic{swaps ? FastestFlatIntrinsic(features, wanted.b, wanted.a) : row, swaps};
}

Problem TypicalProblem(const CompiledProblem& wanted) {
  const int64_t m = Typical(wanted.m);
  const int64_t n = Typical(wanted.n);
  const int64_t k = Typical(wanted.k);
  return {.m = m,
          .n = n,
          .k = k,
          .a = wanted.transpose_a ? View{wanted.a, 1, m} : View{wanted.a, k, 1},
          .b = wanted.transpose_b ? View{wanted.b, 1, k} : View{wanted.b, n, 1},
          .c = {Accumulator(wanted.a), n, 1}};
}

// Compiled loops read no lhs by columns, and a ragged rhs in place only where its width is known.
bool CanCompile(const Tiling& tiling, const CompiledProblem& wanted) {
  const bool dynamic_columns = (tiling.swapped ? wanted.m : wanted.n) == kDynamic;
  return tiling.lhs.layout.form != Form::kAlongWidth &&
         !(tiling.rhs.layout.form == Form::kAlongWidth && dynamic_columns);
}

// Keeps the cheapest of the tilings that it is offered.
class Chooser {
 public:
  explicit Chooser(const CompiledProblem& wanted)
      : target_(wanted.target),
        // A small problem keeps its buffers to what the stack can hold, and so needs no runtime.
        budget_(IsSmall(wanted) ? BlockBudget{16 * kKiB, 6 * kKiB}
                                : BlockBudget{target_.caches.l2 / 2, kMostCompiledSumsBytes}) {}

  void Offer(const Tiling& tiling) {
    ForEachBlocking(tiling, target_, budget_, [&](const Blocking& blocking) {
      // Compiled loops do not prefetch the rhs.
      if (blocking.prefetching == Prefetching::kNextBlock) return;
      const Candidate candidate = {tiling, blocking, Estimate(tiling, blocking, target_)};
      if (!best_ || candidate.Cycles() < best_->Cycles()) best_ = candidate;
    });
  }

  // Gives the best so far, and forgets it.
  Candidate Take() { return *std::exchange(best_, std::nullopt); }

 private:
  const Target& target_;
  BlockBudget budget_;
  std::optional<Candidate> best_;
};

// Only a compiled problem's tiles are tall enough to need the register that folding saves.
int RegistersWhenFolded(const MultiplyKey& tile) {
  const bool folds = tile.vectors == 1 && tile.intrinsic->repeats == Repeats::kFromMemory;
  return RegistersFor(tile) - (folds ? 1 : 0);
}

bool Fits(const MultiplyKey& tile) {
  return RegistersWhenFolded(tile) <= tile.intrinsic->Registers();
}

MultiplyKey KeyOf(const Tiling& tiling) {
  MultiplyKey key = std::get<MultiplyKey>(TileKey(tiling));
  // Strides are built in here, so one form serves both.
  if (key.form == RhsForm::kRows && key.intrinsic->k == 1) key.form = RhsForm::kPanels;
  return key;
}

// A compiled tile is one panel to the cost model, whatever its width.
Tiling WithTile(Tiling tiling, int64_t rows, int64_t vectors) {
  Layout& layout = tiling.rhs.layout;
  tiling.tile_rows = static_cast<int>(rows);
  tiling.tile_vectors = layout.panel.vectors = static_cast<int>(vectors);
  layout.panel_width = layout.panel.Width();
  layout.cell_bytes = layout.panel.StepBytes();
  return tiling;
}

Tiling WithWantedTile(const Tiling& tiling, std::pair<int64_t, int64_t> m_by_n) {
  const Intrinsic& row = *tiling.intrinsic;
  const auto [rows, columns] = tiling.swapped ? std::pair(m_by_n.second, m_by_n.first) : m_by_n;
  const std::string name = "tile " + to_string(m_by_n.first) + "x" + to_string(m_by_n.second);
  if (rows < 1 || columns < 1 || rows % row.Height() != 0 || columns % row.lanes != 0) {
    Refuse(name + " is not a whole number of " + Name(row, tiling.swapped) + " each way");
  }
  constexpr int64_t kAbsurd = 4096;
  const Tiling tiled =
      WithTile(tiling, std::min(rows, kAbsurd), std::min(columns, kAbsurd) / row.lanes);
  if (Fits(KeyOf(tiled))) return tiled;
  Refuse(name + " does not fit the registers: with " + Name(row, tiling.swapped) + " it needs " +
         (std::max(rows, columns) > kAbsurd ? "over " : "") +
         to_string(RegistersWhenFolded(KeyOf(tiled))) + ", and there are " +
         to_string(row.Registers()));
}

// Moves the product to another intrinsic, with its rhs staged and its usual tile.
Tiling WithIntrinsic(Tiling tiling, const Intrinsic& row) {
  tiling.intrinsic = &row;
  tiling.rhs = StagedRhs(tiling.rhs.source, row, tiling.columns);
  std::optional<Operand> lhs;
  ForEachLhs(tiling.lhs.source, tiling.depth, row, tiling.rhs,
             [&](const Operand& operand) { lhs = lhs.value_or(operand); });
  tiling.lhs = *lhs;
  if (row.Views() > 1) return WithTile(tiling, row.Rows(), 1);
  const auto needed = std::bit_ceil<uint64_t>(CeilDiv(tiling.columns, row.lanes));
  tiling = WithTile(tiling, 1, std::min<int64_t>(needed, RhsLayout(row, row.rhs).vectors));
  return WithTile(tiling, std::min<int64_t>(MostRows(KeyOf(tiling)), tiling.rows),
                  tiling.tile_vectors);
}

void ChooseUkernel(CompiledPlan& plan, const std::set<std::string>& symbols) {
  Tiling& tiling = plan.tiling;
  const Intrinsic& row = *tiling.intrinsic;
  for (const Element stored : {tiling.rhs.source.type, row.rhs}) {
    const std::string symbol = UkernelSymbol(row, tiling.swapped, stored);
    if (!symbols.contains(symbol) || row.matrix != nullptr) continue;
    tiling = WithIntrinsic(tiling, row);
    tiling.rhs.layout.panel.type = stored;
    tiling = WithTile(tiling, tiling.tile_rows, tiling.tile_vectors);
    plan.ukernel = symbol;
    return;
  }
  plan.kernel_note = "no ukernel for " + Name(row, tiling.swapped);
}

// Operands in L1 favour no shape of tile, so every one that fits is worth pricing.
bool MayTakeAnyTile(const CompiledPlan& plan) {
  const Tiling& tiling = plan.tiling;
  const MultiplyKey key = KeyOf(tiling);
  return IsSmall(plan.problem) && plan.ukernel.empty() && key.form == RhsForm::kPanels &&
         key.intrinsic->IsFlat() &&
         tiling.columns * tiling.depth * Bytes(key.stored) <= plan.problem.target.caches.l1;
}

void OfferEveryTile(Tiling tiling, Chooser& chooser) {
  tiling.evens_last_tiles = false;
  const int64_t most_vectors =
      std::min<int64_t>(CeilDiv(tiling.columns, tiling.intrinsic->lanes), kTileVectors.back());
  for (int64_t vectors = 1; vectors <= most_vectors; ++vectors) {
    for (int64_t rows = 1; rows <= tiling.rows; ++rows) {
      const Tiling tiled = WithTile(tiling, rows, vectors);
      if (!Fits(KeyOf(tiled))) break;
      chooser.Offer(tiled);
    }
  }
}

}  // namespace

bool IsSmall(const CompiledProblem& problem) {
  if (problem.m == kDynamic || problem.n == kDynamic || problem.k == kDynamic) return false;
  return Real(problem.m * problem.n * std::max<int64_t>(problem.k, 1)) <= kSmallProducts;
}

std::string UkernelSymbol(const Intrinsic& intrinsic, bool swapped, Element rhs) {
  const bool widens = !intrinsic.WidensOperands() && rhs != intrinsic.rhs;
  return std::string(kUkernelPrefix) + Name(intrinsic, swapped) +
         (widens ? "_from_" + std::string(Name(rhs)) : "");
}

CompiledPlan MakeCompiledPlan(const CompiledProblem& problem,
                              const std::optional<std::set<std::string>>& ukernels) {
  CheckProblem(problem);
  const std::optional<OrientedIntrinsic> wanted = WantedIntrinsic(problem);
  Chooser chooser(problem);
  ForEachTiling(TypicalProblem(problem), problem.target, [&](const Tiling& tiling) {
    if (!CanCompile(tiling, problem)) return;
    // A matrix unit has no ukernels, and needs the runtime to ask for its registers.
    if (tiling.intrinsic->matrix != nullptr && (ukernels || IsSmall(problem))) return;
    if (!wanted) return chooser.Offer(tiling);
    if (tiling.swapped == wanted->swapped) chooser.Offer(WithIntrinsic(tiling, *wanted->row));
  });
  CompiledPlan plan = {.problem = problem, .tiling = chooser.Take().tiling};
  if (ukernels) ChooseUkernel(plan, *ukernels);
  if (problem.tile) plan.tiling = WithWantedTile(plan.tiling, *problem.tile);
  const Intrinsic& row = *plan.tiling.intrinsic;
  plan.tiling.tile_rows = static_cast<int>(RoundUp(plan.tiling.tile_rows, row.Height()));
  if (!problem.tile && MayTakeAnyTile(plan)) {
    OfferEveryTile(plan.tiling, chooser);
  } else {
    chooser.Offer(plan.tiling);
  }
  const Candidate best = chooser.Take();
  plan.tiling = best.tiling;
  plan.blocking = best.blocking;
  plan.blocking.rows = RoundUp(plan.blocking.rows, plan.tiling.tile_rows);
  plan.tile = KeyOf(plan.tiling);

  // A panel's width is a power of two, so a tile of three vectors reads three panels.
  const int vectors = plan.tile.vectors;
  plan.panel = {plan.tile.stored, row.lanes, vectors & -vectors, row.k};
  if (!plan.ukernel.empty() && plan.panel.vectors != vectors) {
    Refuse("with a ukernel, a tile's number of vectors must be a power of two");
  }
  const Source& lhs = plan.tiling.lhs.source;
  plan.stages_lhs = row.swizzle != nullptr || lhs.type != row.lhs || !lhs.IsAlongDepth() ||
                    (row.matrix != nullptr && plan.tiling.lhs.IsStaged()) ||
                    (problem.k != kDynamic && problem.k % row.k != 0);
  return plan;
}

}  // namespace innertile
