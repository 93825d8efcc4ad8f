#include "measure/replay.h"

#include <algorithm>
#include <map>
#include <random>

#include "measure/planned_problem.h"
#include "runtime/matmul/matmul_job.h"
#include "runtime/memory.h"

namespace innertile::measure {
namespace {

// No kernel runs, so any target's table can be made on any host.
const KernelTable& HollowKernels(Features features) {
  static std::map<Features, KernelTable> tables;
  if (const auto known = tables.find(features); known != tables.end()) return known->second;
  std::vector<CatalogueEntry> entries;
  for (const KernelKey& key : CatalogueKeys(features)) entries.push_back({Code(key), nullptr});
  entries.emplace_back();
  return tables.emplace(features, entries.data()).first->second;
}

// Counts what the block loops do for one region.
void Count(const Plan& plan, int64_t rows, int64_t columns, int64_t depth, ChunkList& list) {
  list.values += Real(rows) * Real(columns) * Real(depth);
  const auto count = [&](const Operand& operand, const SharedOperand& shared, int64_t width,
                         int64_t passes) {
    if (!operand.IsStaged() || shared.Exists()) return;
    list.private_bytes +=
        passes * operand.layout.PanelCount(width) * operand.layout.PanelBytes(depth);
  };
  count(plan.tiling.rhs, plan.distribution.shared_rhs, columns, CeilDiv(rows, plan.blocking.rows));
  count(plan.tiling.lhs, plan.distribution.shared_lhs, rows,
        CeilDiv(columns, plan.blocking.columns));
}

int64_t SharedBytes(const Plan& plan) {
  const Tiling& tiling = plan.tiling;
  const auto bytes = [&](const Operand& operand, const SharedOperand& shared, int64_t width) {
    const Layout& layout = operand.layout;
    return shared.Exists() ? layout.PanelCount(width) * layout.PanelBytes(tiling.depth) : 0;
  };
  return bytes(tiling.lhs, plan.distribution.shared_lhs, tiling.rows) +
         bytes(tiling.rhs, plan.distribution.shared_rhs, tiling.columns);
}

// These give the chunk's share of the workload, in units. Edges and experts make whole tiles
// differ from the average that the schedule goes by.
double CountPortions(const Plan& plan, Range units, ChunkList& list) {
  const double before = list.values;
  const Tiling& tiling = plan.tiling;
  const innertile::Workload& work = plan.distribution.multiplying;
  ForEachPortion(tiling, plan.blocking, plan.distribution, units, [&](const Portion& portion) {
    Count(plan, portion.rows.Size(), portion.columns.Size(), portion.depth.Size(), list);
  });
  list.b_values += (list.values - before) / Real(tiling.rows);
  return (list.values - before) / (Real(tiling.rows) * Real(tiling.columns) * Real(tiling.depth)) *
         Real(work.units);
}

double CountExperts(const PreparedProblem& prepared, const ExpertGroups& experts, Range units,
                    ChunkList& list) {
  double share = 0;
  for (const ExpertGroup& group : experts.groups) {
    if (group.units.end <= units.begin || group.units.begin >= units.end) continue;
    const Plan& plan = prepared.PlanFor(group.rows.Size());
    const int64_t columns = ColumnsOf(group, plan.tiling, units).Size();
    Count(plan, group.rows.Size(), columns, plan.tiling.depth, list);
    list.b_values += Real(columns) * Real(plan.tiling.depth);
    share += Real(group.units.Size()) * Real(columns) / Real(plan.tiling.columns);
  }
  return share;
}

}  // namespace

std::vector<Product> ReplayedProducts() {
  const auto experts = [](innertile_type type, int64_t tokens, int64_t n, int64_t k, int64_t used,
                          int64_t count) {
    Product product = ModelProduct(type, tokens, n, k);
    product.used = used;
    product.experts = count;
    return product;
  };
  return {
      {.m = 4096, .n = 4096, .k = 4096},
      {.m = 2048,
       .n = 2048,
       .k = 2048,
       .a_by_columns = true,
       .b_by_columns = true,
       .lda = 2048,
       .ldb = 2048,
       .ldc = 2048},
      {.m = 1001, .n = 999, .k = 1003},
      {.m = 128, .n = 3072, .k = 768},
      {.m = 50176, .n = 64, .k = 576},
      {.m = 16, .n = 8192, .k = 8192},
      {.m = 1, .n = 8192, .k = 8192},
      {.a = INNERTILE_BF16, .b = INNERTILE_BF16, .m = 256, .n = 8192, .k = 2048},
      {.a = INNERTILE_I8, .b = INNERTILE_I8, .m = 4096, .n = 4096, .k = 4096},
      ModelProduct(INNERTILE_Q4_0, 256, 8192, 2048),
      ModelProduct(INNERTILE_Q4_K, 512, 4096, 14336),
      ModelProduct(INNERTILE_Q4_K, 16, 14336, 4096),
      ModelProduct(INNERTILE_Q6_K, 1, 128256, 4096),
      experts(INNERTILE_MXFP4, 256, 2880, 2880, 4, 32),
      experts(INNERTILE_Q4_K, 512, 768, 2048, 8, 128),
      experts(INNERTILE_Q4_K, 4, 2048, 7168, 8, 256),
      {.m = 68, .n = 1046, .k = 8146, .b_by_columns = true, .lda = 8146, .ldb = 8146, .ldc = 1046}};
}

ChunkList ListChunks(const Product& product, const Target& target, int threads) {
  const std::optional<WeightsLayout> weights = PlannedWeights(product, target);
  PreparedProblem planned = {.problem = PlannedProblem(product, weights),
                             .target = &target,
                             .routing = {.tokens = product.m,
                                         .used = product.used,
                                         .experts = product.experts,
                                         .id_token_stride = product.used,
                                         .id_slot_stride = 1,
                                         .a_slots = 1}};
  Prepare(planned, HollowKernels(target.features), threads,
          {.beta = {product.accumulates ? 1.0 : 0.0}});

  std::mt19937_64 random(product.experts);
  std::vector<int32_t> ids(planned.problem.m);
  for (int32_t& id : ids) id = static_cast<int32_t>(random() % product.experts);
  const Pages scratch(MatmulJob::ScratchBytes(planned, planned.threads) + kCacheLine);
  static Reporter reporter;
  MatmulJob room;
  const Job& job = room.Start(planned, {.addresses = {.ids = ids.data()}, .cache = {nullptr, 0}},
                              planned.threads, scratch.Data(), reporter);

  ChunkList list = {.threads = planned.threads, .plan = DescribeInLine(planned, planned.threads)};
  const double value_bytes = Real(MatrixBytes(product)) / Real(product.n) / Real(product.k);
  const auto add_stage = [&](const Schedule& stage, const auto& count_units) {
    for (int i = 0; i < stage.Chunks(); ++i) {
      const double before = list.b_values;
      const double cycles = count_units(stage.Chunk(i)) * stage.work().unit_cycles;
      list.work_cycles += cycles;
      list.chunks.push_back({cycles + stage.work().chunk_cycles,
                             job.Prerequisites(static_cast<int>(list.chunks.size())),
                             (list.b_values - before) * value_bytes});
    }
  };
  const Plan& plan = planned.plans[0];
  list.shared_bytes = SharedBytes(plan);
  const auto each_unit = [](Range units) { return Real(units.Size()); };
  add_stage(job.ScheduleOf(Job::kPrepare), each_unit);
  add_stage(job.ScheduleOf(Job::kCompute), [&](Range units) {
    return planned.problem.routed
               ? CountExperts(planned, static_cast<const ExpertJob&>(job).experts(), units, list)
               : CountPortions(plan, units, list);
  });
  add_stage(job.ScheduleOf(Job::kCombine), each_unit);
  return list;
}

bool IsEnoughWork(const ChunkList& on_one_thread, int cores) {
  return on_one_thread.work_cycles >= 1e6 * cores;
}

std::vector<double> QuarterSlow(int cores) {
  std::vector<double> speeds(cores, 1);
  std::fill_n(speeds.begin(), cores / 4, 0.4);
  return speeds;
}

std::vector<double> OneAtHalfSpeed(int cores) {
  std::vector<double> speeds(cores, 1);
  speeds.front() = 0.5;
  return speeds;
}

Replayed Replay(const ChunkList& list, std::vector<double> speeds, const Memory& memory) {
  std::ranges::sort(speeds);
  std::vector<double> free_at(std::min<size_t>(list.threads, speeds.size()));
  std::vector<double> done_at = {0};  // [n]: when the first n chunks are done
  double busy = 0;
  double served_at = 0;
  for (const ChunkList::Chunk& chunk : list.chunks) {
    const auto core = std::ranges::min_element(free_at);
    const double cycles = chunk.cycles / speeds[core - free_at.begin()];
    const double start = std::max(*core, done_at[chunk.prerequisites]);
    served_at = std::max(served_at, start) + chunk.bytes / memory.nodes / memory.bytes_per_cycle;
    *core = std::max(start + cycles, chunk.bytes > 0 ? served_at : 0);
    done_at.push_back(std::max(done_at.back(), *core));
    busy += cycles;
  }
  return {done_at.back(), 1 - (busy / done_at.back() / Real(std::ssize(speeds)))};
}

}  // namespace innertile::measure
