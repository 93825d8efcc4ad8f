#include "plan/program.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "model/arithmetic.h"
#include "plan/catalogue.h"
#include "plan/plan.h"

namespace innertile {
namespace {

// What the cost model takes a dynamic size for: large, and a multiple of no step.
constexpr int64_t kStandIn = 4095;
constexpr int64_t kMostProgramSumsBytes = 2 * kMiB;
constexpr double kSmallProducts = 1 << 20;

using std::to_string;

[[noreturn]] void Refuse(const std::string& cause) { throw std::invalid_argument(cause); }

int64_t Typical(int64_t size) { return size == kDynamic ? kStandIn : std::max<int64_t>(size, 1); }

void CheckProblem(const Specification& wanted) {
  const Element a = wanted.a;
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

OrientedIntrinsic FindIntrinsic(const Specification& wanted) {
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

// The library's best plan among those that a program can follow.
Plan ChoosePlan(const Specification& wanted, std::optional<bool> swapped) {
  const int64_t m = Typical(wanted.m);
  const int64_t n = Typical(wanted.n);
  const int64_t k = Typical(wanted.k);
  const Problem problem = {.m = m,
                           .n = n,
                           .k = k,
                           .a = wanted.transpose_a ? View{wanted.a, 1, m} : View{wanted.a, k, 1},
                           .b = wanted.transpose_b ? View{wanted.b, 1, k} : View{wanted.b, n, 1},
                           .c = {Accumulator(wanted.a), n, 1}};
  Plan best = {};
  ForEachCandidate(problem, wanted.target, [&](const Plan& plan) {
    const Choice& choice = plan.choice;
    const bool dynamic_columns = (choice.swapped ? wanted.m : wanted.n) == kDynamic;
    if (choice.swapped != swapped.value_or(choice.swapped) || plan.prefetches_rhs ||
        choice.lhs_by_columns || (choice.rhs_access == RhsAccess::kInPlace && dynamic_columns) ||
        (choice.rhs_access != RhsAccess::kPacked && swapped.has_value())) {
      return;
    }
    if (best.intrinsic == nullptr || plan.cycles < best.cycles) best = plan;
  });
  return best;
}

// Only a compiled problem's tiles are tall enough to need the register that folding saves.
int RegistersWhenFolded(const MultiplyKey& tile) {
  const bool folds = tile.vectors == 1 && tile.intrinsic->repeats == Repeats::kFromMemory;
  return RegistersFor(tile) - (folds ? 1 : 0);
}

bool Fits(const MultiplyKey& tile) {
  return RegistersWhenFolded(tile) <= WidestVectorUnit(tile.intrinsic->needs).registers;
}

void TakeTile(Program& program, std::pair<int64_t, int64_t> m_by_n) {
  MultiplyKey& tile = program.tile;
  const Intrinsic& row = *tile.intrinsic;
  const auto [rows, columns] = program.swapped ? std::pair(m_by_n.second, m_by_n.first) : m_by_n;
  const std::string name = "tile " + to_string(m_by_n.first) + "x" + to_string(m_by_n.second);
  if (rows < 1 || columns < 1 || rows % row.Rows() != 0 || columns % row.lanes != 0) {
    Refuse(name + " is not a whole number of " + Name(row, program.swapped) + " each way");
  }
  constexpr int64_t kAbsurd = 4096;
  tile.rows = static_cast<int>(std::min(rows, kAbsurd));
  tile.vectors = static_cast<int>(std::min(columns, kAbsurd) / row.lanes);
  if (Fits(tile)) return;
  Refuse(name + " does not fit the registers: with " + Name(row, program.swapped) + " it needs " +
         (std::max(rows, columns) > kAbsurd ? "over " : "") + to_string(RegistersWhenFolded(tile)) +
         ", and there are " + to_string(WidestVectorUnit(row.needs).registers));
}

void TakeUsualTile(Program& program) {
  MultiplyKey& tile = program.tile;
  const Intrinsic& row = *tile.intrinsic;
  const auto needed = std::bit_ceil<uint64_t>(CeilDiv(Typical(program.columns), row.lanes));
  tile.vectors =
      row.Views() > 1
          ? 1
          : static_cast<int>(std::min<uint64_t>(needed, RhsLayout(row, row.rhs).vectors));
  tile.rows = row.Views() > 1
                  ? row.Rows()
                  : static_cast<int>(std::min<int64_t>(MostRows(tile), Typical(program.rows)));
}

// Operands in L1 favour no shape of tile, so take the one that leaves the cheapest edges.
void FitTileToSizes(Program& program) {
  const Intrinsic& row = *program.tile.intrinsic;
  const int64_t all_vectors = CeilDiv(program.columns, row.lanes);
  const auto step_cycles = [&](int64_t rows, int64_t vectors) {
    const double issue = static_cast<double>(rows * vectors) * row.issue_cycles /
                         program.specification.target.vector_rate;
    const auto loads = static_cast<double>(rows + vectors);
    return rows * vectors == 0 ? 0 : std::max({issue, row.latency + 0.5, loads / 2}) + loads / 16;
  };
  double least = 0;
  MultiplyKey tile = program.tile;
  for (tile.vectors = 1; tile.vectors <= std::min<int64_t>(all_vectors, 8); ++tile.vectors) {
    const auto sweep = [&](int64_t rows) {
      const int64_t whole = all_vectors / tile.vectors;
      return static_cast<double>(whole) * step_cycles(rows, tile.vectors) +
             step_cycles(rows, all_vectors % tile.vectors);
    };
    for (tile.rows = 1; tile.rows <= program.rows && Fits(tile); ++tile.rows) {
      const int64_t whole = program.rows / tile.rows;
      const double cycles =
          static_cast<double>(whole) * sweep(tile.rows) + sweep(program.rows % tile.rows);
      if (least != 0 && cycles >= least) continue;
      least = cycles;
      program.tile = tile;
    }
  }
}

void PackForIntrinsic(Program& program, const Intrinsic& row) {
  program.packs_rhs = true;
  program.tile = {.intrinsic = &row,
                  .form = RhsForm::kPanels,
                  .stored = row.StoredRhs(),
                  .unbiases = AddsBias(program.rhs.type, row.rhs)};
  TakeUsualTile(program);
}

void ChooseUkernel(Program& program, const std::set<std::string>& symbols) {
  const Intrinsic& row = *program.tile.intrinsic;
  for (const Element stored : {program.rhs.type, row.rhs}) {
    const std::string symbol = UkernelSymbol(row, program.swapped, stored);
    if (!symbols.contains(symbol)) continue;
    PackForIntrinsic(program, row);
    program.tile.stored = stored;
    program.ukernel = symbol;
    return;
  }
  program.kernel_note = "no ukernel for " + Name(row, program.swapped);
}

void ChooseBlocks(Program& program, const Plan& plan) {
  const Target& target = program.specification.target;
  const Intrinsic& row = *program.tile.intrinsic;
  program.block_depth = plan.block_depth;
  int64_t most_columns = plan.block_columns;
  const int64_t width = program.TileColumns();
  // A small problem keeps its buffers to what the stack can hold, and so needs no runtime.
  const bool small = program.IsSmall();
  if (program.packs_rhs) {
    const int64_t values = (small ? 16 * kKiB : target.caches.l2 / 2) / Bytes(program.tile.stored);
    const int64_t deepest =
        std::min(BlockDepth(target, row, Typical(program.depth)), values / width);
    program.block_depth = EvenPart(Typical(program.depth), deepest, int64_t{kStepsPerTurn} * row.k);
    most_columns = std::max<int64_t>(values / program.block_depth, 1);
  }
  program.block_columns = EvenPart(Typical(program.columns), most_columns, width);
  program.block_rows = EvenPart(
      Typical(program.rows),
      (small ? 4 * kKiB : kMostProgramSumsBytes) / (program.block_columns * Bytes(row.acc)) +
          program.tile.rows,
      program.tile.rows);
}

}  // namespace

bool Program::IsSmall() const {
  if (rows == kDynamic || columns == kDynamic || depth == kDynamic) return false;
  return static_cast<double>(rows * columns * std::max<int64_t>(depth, 1)) <= kSmallProducts;
}

std::string UkernelSymbol(const Intrinsic& intrinsic, bool swapped, Element rhs) {
  const bool widens = !intrinsic.WidensOperands() && rhs != intrinsic.rhs;
  return std::string(kUkernelPrefix) + Name(intrinsic, swapped) +
         (widens ? "_from_" + std::string(Name(rhs)) : "");
}

Program MakeProgram(const Specification& specification,
                    const std::optional<std::set<std::string>>& ukernels) {
  const Specification& wanted = specification;
  CheckProblem(wanted);
  std::optional<OrientedIntrinsic> chosen;
  if (!wanted.intrinsic.empty()) {
    chosen = FindIntrinsic(wanted);
  } else if (wanted.tile) {
    const Intrinsic* row =
        ChooseIntrinsic(wanted.target.features, wanted.a, wanted.b, Height::kFlat);
    const bool swaps =
        wanted.tile->second % row->lanes != 0 && wanted.tile->first % row->lanes == 0;
    chosen = {
        swaps ? ChooseIntrinsic(wanted.target.features, wanted.b, wanted.a, Height::kFlat) : row,
        swaps};
  }
  const Plan plan = ChoosePlan(wanted, chosen ? std::optional(chosen->swapped) : std::nullopt);
  const bool swapped = plan.choice.swapped;
  Program program = {
      .specification = wanted,
      .swapped = swapped,
      .lhs = plan.lhs,
      .rhs = plan.rhs,
      .rows = swapped ? wanted.n : wanted.m,
      .columns = swapped ? wanted.m : wanted.n,
      .depth = wanted.k,
      .tile = std::get<MultiplyKey>(TileKey(plan, plan.tile_rows, plan.choice.vectors)),
      .packs_rhs = plan.choice.rhs_access == RhsAccess::kPacked,
      .prefetches_lhs = plan.prefetches_lhs && plan.lhs.column_stride == 1};

  // Strides are built in here, so one form serves both.
  if (program.tile.form == RhsForm::kRows && plan.intrinsic->k == 1)
    program.tile.form = RhsForm::kPanels;
  if (chosen) PackForIntrinsic(program, *chosen->row);
  if (ukernels) ChooseUkernel(program, *ukernels);
  const Intrinsic& row = *program.tile.intrinsic;
  if (wanted.tile) {
    TakeTile(program, *wanted.tile);
  } else if (program.IsSmall() && program.rows * program.columns > 0 && program.ukernel.empty() &&
             program.tile.form == RhsForm::kPanels && row.swizzle == nullptr &&
             program.columns * program.depth * Bytes(program.tile.stored) <=
                 wanted.target.caches.l1) {
    FitTileToSizes(program);
  }

  program.tile.rows = static_cast<int>(RoundUp(program.tile.rows, row.Rows()));
  // A panel's width is a power of two, so a tile of three vectors reads three panels.
  const int vectors = program.tile.vectors;
  program.panel = {program.tile.stored, row.lanes, vectors & -vectors, row.k};
  if (!program.ukernel.empty() && program.panel.vectors != vectors) {
    Refuse("with a ukernel, a tile's number of vectors must be a power of two");
  }
  program.packs_lhs = row.swizzle != nullptr || program.lhs.type != row.lhs ||
                      program.lhs.column_stride != 1 ||
                      (program.depth != kDynamic && program.depth % row.k != 0);
  ChooseBlocks(program, plan);
  return program;
}

}  // namespace innertile
