#include "runtime/matmul/expert_groups.h"

#include <algorithm>

#include "plan/limits.h"

namespace innertile {
namespace {

// Fetching and decoding an expert's weights takes about as long as multiplying this many rows.
constexpr int64_t kWeightsCostInRows = 4;

// A chunk of an expert also starts a stream of weights from memory.
constexpr double kExpertChunkCycles = 4 * kChunkCycles;

// A unit is one row of one vector's columns.
int64_t TileUnits(const ExpertGroup& group, const Tiling& tiling) {
  return (group.rows.Size() + kWeightsCostInRows) * tiling.tile_vectors;
}

template <typename Visit>
void ForEachSlot(const Routing& routing, const int32_t* ids, const Visit& visit) {
  for (int64_t token = 0; token < routing.tokens; ++token) {
    for (int64_t slot = 0; slot < routing.used; ++slot) {
      visit(token * routing.used + slot,
            ids[token * routing.id_token_stride + slot * routing.id_slot_stride]);
    }
  }
}

}  // namespace

int64_t MostGroupRows(const PreparedProblem& prepared) {
  const int64_t pitch = std::max<int64_t>(prepared.plans[0].lhs.shared().pitch, 1);
  return std::clamp<int64_t>(kMostGatheredBytes / pitch, 1, kExpertRows.back());
}

int64_t ExpertGroupsBytes(const PreparedProblem& prepared) {
  const int64_t rows = prepared.problem.m;
  const int64_t experts = prepared.routing.experts;
  const int64_t groups = std::min(rows, experts) + rows / MostGroupRows(prepared);
  return RoundUp(
      (rows + experts) * int64_t{sizeof(int64_t)} + groups * int64_t{sizeof(ExpertGroup)},
      kCacheLine);
}

ExpertGroups GroupByExpert(const PreparedProblem& prepared, const int32_t* ids, std::byte* memory) {
  const Routing& routing = prepared.routing;
  auto* slots = reinterpret_cast<int64_t*>(memory);
  int64_t* cursors = slots + prepared.problem.m;
  auto* groups = reinterpret_cast<ExpertGroup*>(cursors + routing.experts);

  std::fill_n(cursors, routing.experts, 0);
  ForEachSlot(routing, ids, [&](int64_t, int32_t expert) { ++cursors[expert]; });

  const int64_t most_rows = MostGroupRows(prepared);
  size_t count = 0;
  ExpertGroup last = {};
  double cycles = 0;
  for (int64_t expert = 0; expert < routing.experts; ++expert) {
    const int64_t end = last.rows.end + cursors[expert];
    const int64_t size = EvenPart(cursors[expert], most_rows, 1);
    cursors[expert] = last.rows.end;
    while (last.rows.end < end) {
      ExpertGroup group = {.expert = expert, .rows = RangeFrom(last.rows.end, size, end)};
      const LinkedPlan& plan = prepared.PlanFor(group.rows.Size());
      const Tiling& tiling = plan.tiling;
      group.panels = {last.panels.end,
                      last.panels.end + tiling.lhs.layout.PanelCount(group.rows.Size())};
      group.units = {last.units.end,
                     last.units.end +
                         CeilDiv(tiling.columns, tiling.TileColumns()) * TileUnits(group, tiling)};
      cycles += plan.Cycles() * Real(group.rows.Size() + kWeightsCostInRows) /
                Real(tiling.rows + kWeightsCostInRows);
      last = groups[count++] = group;
    }
  }

  ForEachSlot(routing, ids, [&](int64_t slot, int32_t expert) { slots[cursors[expert]++] = slot; });
  return {.groups = {groups, count},
          .slots = slots,
          .workload = {last.units.end, 1, cycles / Real(last.units.end), kExpertChunkCycles}};
}

Range ColumnsOf(const ExpertGroup& group, const Tiling& tiling, Range units) {
  const auto column = [&](int64_t unit) {
    const int64_t into_group = std::max<int64_t>(unit - group.units.begin, 0);
    return std::min(CeilDiv(into_group, TileUnits(group, tiling)) * tiling.TileColumns(),
                    tiling.columns);
  };
  return {column(units.begin), column(units.end)};
}

}  // namespace innertile
