#include "codegen/compiled/compiled_store.h"

#include <algorithm>

#include "model/arithmetic.h"

namespace innertile {

using namespace ir;  // NOLINT(google-build-using-namespace)

CompiledStore::CompiledStore(const Machine& machine, const CompiledPlan& plan, Value c,
                             Value operands, Value n)
    : machine_(machine), plan_(plan), epilogue_(plan.problem.epilogue), c_(c), n_(n) {
  for (int i = 0; i < epilogue_.Operands(); ++i)
    operands_.push_back(Load(kPointer, operands + 8 * i));
}

bool CompiledStore::IsContiguous() const { return !plan_.tiling.swapped || n_.Known() == 1; }

LanesInMemory CompiledStore::LanesOf(Value matrix, Element type, const TilePlace& place) const {
  const Value i = plan_.tiling.swapped ? place.column : place.row;
  const Value j = plan_.tiling.swapped ? place.row : place.column;
  return {matrix + (i * n_ + j) * Bytes(type), (IsContiguous() ? Index(1) : n_) * Bytes(type),
          place.columns};
}

Value CompiledStore::LoadOperand(ExtraOperand kind, Value values, Type type,
                                 const TilePlace& place) const {
  const Element math = epilogue_.Math();
  if (kind == ExtraOperand::kMatrix) return LoadLanes(machine_, type, LanesOf(values, math, place));
  if (plan_.tiling.swapped) {
    return Splat(Load(type.Scalar(), values + place.row * Bytes(math)), type.lanes);
  }
  return LoadUpTo(machine_, type, values + place.column * Bytes(math), place.columns);
}

void CompiledStore::StoreVector(Value sums, const TilePlace& place) const {
  EpilogueTypes types = {plan_.tile.intrinsic->acc, epilogue_.Math(), epilogue_.result};
  const Type type = TypeOf(types.math).Times(sums.Lanes());
  std::vector<EpilogueOperation> chain;
  for (auto values = operands_.begin(); const auto& [kind, numbers] : epilogue_.operations) {
    EpilogueOperation next = {
        .action = kind->action, .activation = kind->activation, .numbers = numbers};
    const double number = numbers[0];
    if (kind->operand != ExtraOperand::kNone) {
      next.operand = [=, this, shape = kind->operand, first = *values++] {
        return LoadOperand(shape, first, type, place);
      };
    } else if (next.action == Action::kTimesNumber ||
               (next.action == Action::kPlusScaledC && number != 1)) {
      next.operand = [=] { return Number(type, number); };
    }
    // A factor of zero means that its term is not read, so a NaN in it has no effect.
    if (next.action == Action::kTimesNumber && number == 0) {
      chain.clear();
      sums = Constant(type, 0);
      types.acc = types.math;
    } else if (next.action != Action::kPlusScaledC || number != 0) {
      chain.push_back(next);
    }
  }
  EmitEpilogue(machine_, types, chain, {sums},
               [&](int) { return LanesOf(c_, types.result, place); });
}

void CompiledStore::Expect(const TilePlace& place) const {
  if (!IsContiguous()) return;
  const int64_t bytes = plan_.tiling.TileColumns() * Bytes(epilogue_.result);
  For(place.row, place.row + place.rows, 1, [&](Value row) {
    for (int64_t offset = bytes - 1; offset >= 0; offset -= kCacheLine) {
      Prefetch(LanesOf(c_, epilogue_.result, {row, place.column}).first + offset, CacheLevel::kL1);
    }
  });
}

void CompiledStore::Consume(const Tile& tile, const TilePlace& place) const {
  const Type type = tile[0][0].GetType();
  const Value rows = place.rows;
  const Value columns = place.columns;
  const auto part = [&](Value down, Value across, Value width) {
    return TilePlace{place.row + down, place.column + across, Index(1),
                     Min(width - across, type.lanes)};
  };
  // A short chain is copied for each vector of the tile. A long one would make too much code.
  const bool is_short = epilogue_.operations.size() <= 4 && IsContiguous() &&
                        std::ranges::none_of(epilogue_.operations, [](const Operation& operation) {
                          return operation.kind->activation > Activation::kRelu;
                        });
  const auto store_from_registers = [&](int64_t height, int64_t width) {
    for (int64_t down = 0; down < height; ++down) {
      for (int64_t across = 0; across < width; across += type.lanes) {
        StoreVector(tile[down][across / type.lanes],
                    part(Index(down), Index(across), Index(width)));
      }
    }
  };
  // One copy of the chain serves all the tile's vectors.
  const auto store_in_a_loop = [&] {
    const int64_t row_bytes = std::ssize(tile[0]) * type.Bytes();
    const Value buffer = LocalBuffer(std::ssize(tile) * row_bytes);
    SpillTile(tile, buffer);
    For(0, rows, 1, [&](Value down) {
      For(0, columns, type.lanes, [&](Value across) {
        StoreVector(Load(type, buffer + down * row_bytes + across * (type.bits / 8)),
                    part(down, across, columns));
      });
    });
  };
  if (!is_short) return store_in_a_loop();
  if (rows.Known() && columns.Known()) return store_from_registers(*rows.Known(), *columns.Known());
  const int64_t width = std::ssize(tile[0]) * type.lanes;
  If((rows == std::ssize(tile)) & (columns == width),
     [&] { store_from_registers(std::ssize(tile), width); }, store_in_a_loop, Odds::kLikely);
}

}  // namespace innertile
