#include "runtime/job.h"

#include <algorithm>

#include "plan/distribute.h"
#include "plan/sharing.h"
#include "runtime/os.h"
#include "runtime/shared_operands.h"

namespace innertile {
namespace {

constexpr double kLightChunkCycles = 500;
constexpr int64_t kReduceColumns = 256;

// Apart by a page, since a core's prefetcher runs on to the end of one.
int64_t ThreadStride(int64_t bytes) { return RoundUp(bytes, 4 * kKiB); }

int64_t TablesBytes(const Product& product) {
  return product.problem.routed ? ExpertGroupsBytes(product.problem.m, product.routing.experts) : 0;
}

int64_t SharedBytes(const Product& product) {
  const Plan& plan = product.routines[0].plan;
  return product.problem.routed ? product.problem.m * plan.lhs_pitch : plan.shared_scratch_bytes;
}

// For stages whose units are too small to be worth a chunk each.
Schedule LightSchedule(int64_t units, double unit_cycles, int threads) {
  return {{units, 1, unit_cycles, kLightChunkCycles},
          UsefulThreads(4 * static_cast<double>(units) * unit_cycles, threads)};
}

}  // namespace

int64_t Job::ScratchBytes(const Product& product, int threads) {
  return threads * ThreadStride(product.ThreadScratchBytes()) + TablesBytes(product) +
         SharedBytes(product);
}

int64_t Job::MostScratchBytes(const Product& product, int threads) {
  return threads * ThreadStride(MostThreadScratch(*product.target)) + TablesBytes(product) +
         MostSharedScratch(product.problem, threads);
}

Job::Job(const Product& product, const Call& call, int threads, std::byte* scratch,
         Reporter& reporter)
    : product_(product),
      routine_(product.routines[0]),
      plan_(routine_.plan),
      addresses_(call.addresses),
      threads_(threads),
      thread_scratch_(scratch),
      thread_scratch_bytes_(ThreadStride(product.ThreadScratchBytes())) {
  const Problem& problem = product.problem;
  if (reporter.IsOn()) {
    reporter_ = &reporter;
    record_ = {call.name, reporter.NextSerial(), problem.m, problem.n, problem.k};
    start_ = os::Nanoseconds();
  }
  std::byte* tables = scratch + threads * thread_scratch_bytes_;
  shared_ = tables + TablesBytes(product);
  if (problem.routed) experts_ = GroupByExpert(product, addresses_.ids, tables);

  bool packs = plan_.lhs_access == LhsAccess::kShared && plan_.depth > 0;
  if (packs && call.cache.Exists() && plan_.IsQuantized() && !problem.routed) {
    shared_ = call.cache.Rows();
    packs = !call.cache.Claim(plan_, product.batch, addresses_.a);
  }
  if (plan_.SharesPlainOperands()) {
    packing_ = Schedule(SharingWorkload(plan_), threads);
  } else if (packs) {
    packing_ =
        LightSchedule(problem.batches * problem.m, static_cast<double>(plan_.depth), threads);
  }
  multiplying_ = Schedule(problem.routed ? experts_.workload : plan_.workload, threads);
  if (plan_.depth_splits > 1) {
    const int64_t values = std::min(plan_.columns, kReduceColumns) * plan_.depth_splits;
    reducing_ = LightSchedule(plan_.rows * CeilDiv(plan_.columns, kReduceColumns),
                              static_cast<double>(values), threads);
  }
  multiply_begin_ = packing_.Chunks();
  reduce_begin_ = multiply_begin_ + multiplying_.Chunks();
}

int Job::Prerequisites(int chunk) const {
  if (chunk >= reduce_begin_) return reduce_begin_;
  return chunk >= multiply_begin_ ? multiply_begin_ : 0;
}

void Job::Run(int chunk, int thread) {
  const int64_t start = reporter_ == nullptr ? 0 : os::Nanoseconds();
  Compute(chunk, thread);
  if (reporter_ != nullptr) Report(chunk, start);
}

void Job::Compute(int chunk, int thread) const {
  if (chunk < multiply_begin_) {
    const Range units = packing_.Chunk(chunk);
    return plan_.SharesPlainOperands() ? PackPlainOperands(units) : PackRows(units);
  }
  if (chunk >= reduce_begin_) return Reduce(reducing_.Chunk(chunk - reduce_begin_));
  const Range units = multiplying_.Chunk(chunk - multiply_begin_);
  std::byte* scratch = thread_scratch_ + thread * thread_scratch_bytes_;
  return product_.problem.routed ? MultiplyExperts(units, scratch) : Multiply(units, scratch);
}

const char* Job::StageName(int chunk) const {
  if (chunk < multiply_begin_) return plan_.SharesPlainOperands() ? "pack_shared" : "pack_a";
  return chunk < reduce_begin_ ? "multiply" : "reduce";
}

void Job::Report(int chunk, int64_t start) noexcept {
  const int64_t end = os::Nanoseconds();
  try {
    if (reporter_->IsTracing()) {
      reporter_->TraceChunk(record_, StageName(chunk), chunk, start, end);
    }
    if (reporter_->IsVerbose() && reported_.fetch_add(1) + 1 == Chunks()) {
      Reporter::PrintCall(record_, DescribeProduct(product_, threads_), end - start_);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the product matters more
  }
}

void Job::PackRows(Range rows) const {
  const int64_t row_stride = plan_.lhs.row_stride * Bytes(plan_.lhs.type);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t offset = product_.problem.routed ? experts_.a_offsets[row]
                                                   : product_.batch.OffsetsOf(row / plan_.rows)[0] +
                                                         row % plan_.rows * row_stride;
    PackSharedRow(routine_, addresses_.a + offset, shared_ + row * plan_.lhs_pitch);
  }
}

void Job::PackPlainOperands(Range units) const {
  const bool swapped = plan_.choice.swapped;
  PackLhsPieces(routine_, PiecesOf(packing_.work(), units, LhsPieces(plan_)),
                swapped ? addresses_.b : addresses_.a, shared_);
  PackRhsPieces(routine_, PiecesOf(packing_.work(), units, RhsPieces(plan_)),
                swapped ? addresses_.a : addresses_.b, shared_ + plan_.shared_rhs_offset);
}

void Job::AimAtWeights(int64_t matrix, Region& region, StoreArgs& store) const {
  region.rhs = addresses_.b + matrix * plan_.weights->MatrixBytes();
  if (store.weight_scale != nullptr) {
    store.weight_scale += matrix * plan_.columns * Bytes(Element::kF32);
  }
}

void Job::Multiply(Range units, std::byte* scratch) const {
  const int64_t line_units = plan_.workload.line_units;
  for (int64_t line = units.begin / line_units; line * line_units < units.end; ++line) {
    const auto [batch, split, rows, columns, depth] = PortionOf(plan_, units, line);
    const auto [a_offset, b_offset, c_offset] = product_.batch.OffsetsOf(batch);
    StoreArgs store = StoreFor(product_, addresses_);
    store.out += c_offset;
    if (plan_.depth_splits > 1) {
      std::byte* sums = shared_ + plan_.split_sums_offset + split * plan_.rows * plan_.sums_pitch;
      store = StoreOfSums(routine_, sums, plan_.sums_pitch);
    }
    Region region = {.lhs = addresses_.a + a_offset,
                     .rhs = addresses_.b + b_offset,
                     .store = &store,
                     .rows = rows,
                     .columns = columns,
                     .depth = depth};
    if (plan_.choice.swapped) std::swap(region.lhs, region.rhs);
    if (plan_.weights != nullptr) AimAtWeights(b_offset, region, store);
    if (plan_.lhs_access == LhsAccess::kShared) {
      region.lhs = shared_ + batch * plan_.rows * plan_.lhs_pitch;
    }
    if (plan_.shares_rhs) region.rhs = shared_ + plan_.shared_rhs_offset;
    MultiplyRegion(routine_, region, scratch);
  }
}

void Job::MultiplyExperts(Range units, std::byte* scratch) const {
  auto group = std::ranges::partition_point(
      experts_.groups, [&](const ExpertGroup& each) { return each.units.end <= units.begin; });
  for (; group != experts_.groups.end() && group->units.begin < units.end; ++group) {
    const Routine& routine = product_.RoutineFor(group->rows.Size());
    StoreArgs store = StoreFor(product_, addresses_);
    store.row_offsets = experts_.c_offsets;
    for (const std::byte** vector : {&store.scale, &store.bias}) {
      if (*vector != nullptr) *vector += group->expert * product_.routing.epilogue_stride;
    }
    Region region = {.lhs = shared_,
                     .store = &store,
                     .rows = group->rows,
                     .columns = ColumnsOf(*group, routine.plan, units),
                     .depth = {0, plan_.depth}};
    AimAtWeights(group->expert, region, store);
    MultiplyRegion(routine, region, scratch);
  }
}

// Units are numbered [row][piece of the row].
void Job::Reduce(Range units) const {
  const int64_t pieces = CeilDiv(plan_.columns, kReduceColumns);
  const int64_t bytes = Bytes(plan_.acc);
  std::byte* first_split = shared_ + plan_.split_sums_offset;
  StoreArgs whole = StoreFor(product_, addresses_);
  whole.steps |= kNeedsFinish;
  whole.partial_stride = plan_.rows * plan_.sums_pitch;
  whole.partials = first_split + whole.partial_stride;
  whole.partial_row_stride = plan_.sums_pitch;
  whole.partial_count = plan_.depth_splits - 1;
  for (int64_t unit = units.begin; unit < units.end; ++unit) {
    const int64_t row = unit / pieces;
    const Range columns = BlockFrom(unit % pieces * kReduceColumns, kReduceColumns, plan_.columns);
    StoreArgs store = whole;
    MoveDown(store, row, bytes);
    std::byte* sums = first_split + row * plan_.sums_pitch;
    // The kernel adds whole vectors, and stale bytes could raise a floating-point exception.
    if (columns.end == plan_.columns) {
      std::fill(sums + columns.end * bytes, sums + plan_.sums_pitch, std::byte{0});
    }
    store.finish(&store, sums + columns.begin * bytes, 0, 1, columns.Size(), columns.begin);
  }
}

}  // namespace innertile
