#include "runtime/matmul/expert_job.h"

#include <algorithm>
#include <array>

#include "runtime/matmul/block_loop.h"

namespace innertile {
namespace {

using RowOffsets = std::array<int64_t, kExpertRows.back()>;

// Scratch holds the rows of one group for each thread, or of all groups if that is less.
int64_t GatheredRows(const PreparedProblem& prepared, int threads) {
  return std::min(prepared.problem.m, threads * MostGroupRows(prepared));
}

int64_t SharedBytes(const PreparedProblem& prepared, int threads) {
  return GatheredRows(prepared, threads) * prepared.plans[0].lhs.shared().pitch +
         ExpertGroupsBytes(prepared);
}

// Calls `visit` for each group that has some of these panels, or of these units.
template <typename Visit>
void ForEachGroupIn(const ExpertGroups& experts, Range ExpertGroup::* field, Range wanted,
                    const Visit& visit) {
  auto group = std::ranges::partition_point(
      experts.groups, [&](const ExpertGroup& each) { return (each.*field).end <= wanted.begin; });
  for (; group != experts.groups.end() && (*group.*field).begin < wanted.end; ++group)
    visit(*group);
}

}  // namespace

int64_t ExpertJob::ScratchBytes(const PreparedProblem& prepared, int threads) {
  return threads * ThreadStride(prepared.ThreadScratchBytes()) + SharedBytes(prepared, threads);
}

int64_t ExpertJob::MostScratchBytes(const PreparedProblem& prepared, int threads) {
  return threads * ThreadStride(MostThreadScratch(*prepared.target)) +
         SharedBytes(prepared, threads);
}

ExpertJob::ExpertJob(const PreparedProblem& prepared, const Call& call, int threads,
                     std::byte* scratch, Reporter& reporter)
    : Job(reporter, {call.name, 0, prepared.problem.m, prepared.problem.n, prepared.problem.k}),
      prepared_(prepared),
      lhs_(prepared.plans[0].lhs),
      addresses_(call.addresses),
      threads_(threads),
      shares_rows_(GatheredRows(prepared, threads) == prepared.problem.m),
      thread_scratch_(scratch),
      thread_stride_(ThreadStride(prepared.ThreadScratchBytes())),
      gathered_(scratch + threads * thread_stride_),
      experts_(GroupByExpert(prepared, addresses_.ids,
                             gathered_ + GatheredRows(prepared, threads) * lhs_.shared().pitch)) {
  if (shares_rows_ && lhs_.shared().Exists()) {
    Workload gathering = prepared.plans[0].distribution.staging;
    gathering.units = experts_.groups.back().panels.end;
    AddLightStage(kPrepare, "pack_a", gathering, threads);
  }
  AddStage(kCompute, "multiply", experts_.workload, threads);
}

std::string ExpertJob::Describe() const { return DescribeInLine(prepared_, threads_); }

void ExpertJob::Compute(Stage stage, Range units, int thread) const {
  if (stage == kCompute) {
    return ForEachGroupIn(experts_, &ExpertGroup::units, units,
                          [&](const ExpertGroup& group) { Multiply(group, units, thread); });
  }
  ForEachGroupIn(experts_, &ExpertGroup::panels, units, [&](const ExpertGroup& group) {
    const int64_t first = group.panels.begin;
    Gather(group, {std::max(units.begin, first) - first, units.end - first},
           gathered_ + first * lhs_.shared().pitch);
  });
}

// `panels` count from the group's first, which belongs at `to`.
void ExpertJob::Gather(const ExpertGroup& group, Range panels, std::byte* to) const {
  const Routing& routing = prepared_.routing;
  const int64_t panel_rows = lhs_.operand().layout.panel_width;
  const Range rows = {panels.begin * panel_rows,
                      std::min(panels.end * panel_rows, group.rows.Size())};
  RowOffsets offsets;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t slot = experts_.slots[group.rows.begin + row];
    offsets[row] = slot / routing.used * routing.a.token +
                   slot % routing.used % routing.a_slots * routing.a.slot;
  }
  lhs_.Share({addresses_.a, offsets.data()}, {{0, prepared_.problem.k}, rows}, to);
}

void ExpertJob::Multiply(const ExpertGroup& group, Range units, int thread) const {
  const Routing& routing = prepared_.routing;
  const LinkedPlan& plan = prepared_.PlanFor(group.rows.Size());
  const Range columns = ColumnsOf(group, plan.tiling, units);
  if (columns.Size() == 0) return;
  const int64_t first_panel = shares_rows_ ? group.panels.begin : thread * MostGroupRows(prepared_);
  std::byte* rows = gathered_ + first_panel * lhs_.shared().pitch;
  if (!shares_rows_ && lhs_.shared().Exists()) Gather(group, {0, group.panels.Size()}, rows);

  const auto find_rows = [&](SlotStrides strides, RowOffsets& offsets) {
    for (int64_t row = 0; row < group.rows.Size(); ++row) {
      const int64_t slot = experts_.slots[group.rows.begin + row];
      offsets[row] = slot / routing.used * strides.token + slot % routing.used * strides.slot;
    }
    return offsets.data();
  };
  StoreArgs store;
  AimAtC(prepared_, addresses_, {.weight_scale = group.expert * routing.expert_stride.weight_scale},
         store);
  RowOffsets rows_of_c;
  ForMatrixSteps<RowOffsets> rows_of_matrices;
  store.row_offsets = find_rows(routing.c, rows_of_c);
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    if (addresses_.matrices[step] == nullptr) continue;
    store.matrices[step].row_offsets = find_rows(routing.matrices[step], rows_of_matrices[step]);
  }
  for (const std::byte** vector : {&store.scale, &store.bias}) {
    if (*vector != nullptr) *vector += group.expert * routing.epilogue_stride;
  }
  MultiplyRegion(plan,
                 {.lhs = rows,
                  .rhs = addresses_.b + group.expert * routing.expert_stride.b,
                  .store = &store,
                  .rows = {0, group.rows.Size()},
                  .columns = columns,
                  .depth = {0, prepared_.problem.k}},
                 thread_scratch_ + thread * thread_stride_);
}

}  // namespace innertile
