#include "runtime/expert_groups.h"

#include <algorithm>

namespace innertile {
namespace {

constexpr int64_t kMostGroupRows = kExpertRows.back();

// Fetching and decoding an expert's weights takes about as long as multiplying this many rows.
constexpr int64_t kWeightsCostInRows = 4;

constexpr double kChunkCycles = 2000;

int64_t TileUnits(const ExpertGroup& group, const Plan& plan) {
  return (group.rows.Size() + kWeightsCostInRows) * (plan.tile_columns / plan.panel_width);
}

template <typename Visit>
void ForEachRow(const Routing& routing, const int32_t* ids, const Visit& visit) {
  for (int64_t token = 0; token < routing.tokens; ++token) {
    for (int64_t slot = 0; slot < routing.used; ++slot) {
      visit(token, slot, ids[token * routing.id_token_stride + slot * routing.id_slot_stride]);
    }
  }
}

}  // namespace

int64_t ExpertGroupsBytes(int64_t rows, int64_t experts) {
  const int64_t groups = std::min(rows, experts) + rows / kMostGroupRows;
  return RoundUp(
      (2 * rows + experts) * int64_t{sizeof(int64_t)} + groups * int64_t{sizeof(ExpertGroup)},
      kCacheLine);
}

ExpertGroups GroupByExpert(const Product& product, const int32_t* ids, std::byte* memory) {
  const Routing& routing = product.routing;
  auto* a_offsets = reinterpret_cast<int64_t*>(memory);
  int64_t* c_offsets = a_offsets + product.problem.m;
  int64_t* cursors = c_offsets + product.problem.m;
  auto* groups = reinterpret_cast<ExpertGroup*>(cursors + routing.experts);

  std::fill_n(cursors, routing.experts, 0);
  ForEachRow(routing, ids, [&](int64_t, int64_t, int32_t expert) { ++cursors[expert]; });

  size_t count = 0;
  int64_t row = 0;
  int64_t unit = 0;
  double cycles = 0;
  for (int64_t expert = 0; expert < routing.experts; ++expert) {
    const int64_t end = row + cursors[expert];
    const int64_t size = EvenPart(cursors[expert], kMostGroupRows, 1);
    cursors[expert] = row;
    while (row < end) {
      ExpertGroup& group = groups[count++];
      group = {.expert = expert, .rows = {row, std::min(row + size, end)}};
      const Plan& plan = product.RoutineFor(group.rows.Size()).plan;
      group.units = {unit,
                     unit + CeilDiv(plan.columns, plan.tile_columns) * TileUnits(group, plan)};
      cycles += plan.cycles * static_cast<double>(group.rows.Size() + kWeightsCostInRows) /
                static_cast<double>(plan.rows + kWeightsCostInRows);
      row = group.rows.end;
      unit = group.units.end;
    }
  }

  ForEachRow(routing, ids, [&](int64_t token, int64_t slot, int32_t expert) {
    const int64_t sorted = cursors[expert]++;
    a_offsets[sorted] =
        token * routing.a_token_stride + slot % routing.a_slots * routing.a_slot_stride;
    c_offsets[sorted] = token * routing.c_token_stride + slot * routing.c_slot_stride;
  });
  return {.groups = {groups, count},
          .a_offsets = a_offsets,
          .c_offsets = c_offsets,
          .workload = {unit, 1, cycles / static_cast<double>(unit), kChunkCycles}};
}

Range ColumnsOf(const ExpertGroup& group, const Plan& plan, Range units) {
  const auto column = [&](int64_t unit) {
    const int64_t into_group = std::max<int64_t>(unit - group.units.begin, 0);
    return std::min(CeilDiv(into_group, TileUnits(group, plan)) * plan.tile_columns, plan.columns);
  };
  return {column(units.begin), column(units.end)};
}

}  // namespace innertile
