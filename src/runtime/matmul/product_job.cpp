#include "runtime/matmul/product_job.h"

#include <algorithm>

#include "runtime/matmul/block_loop.h"
#include "runtime/matmul/small_products.h"

namespace innertile {
namespace {

constexpr int64_t kReduceColumns = 256;

// Neighbouring pieces are staged together so that rows are read in long runs, but each is a stream
// of stores.
constexpr int64_t kMostPiecesAtOnce = 16;

}  // namespace

int64_t ProductJob::ScratchBytes(const PreparedProblem& prepared, int threads) {
  const ScratchLayout& scratch = prepared.plans[0].scratch;
  return threads * ThreadStride(scratch.thread_bytes) + scratch.shared_bytes;
}

int64_t ProductJob::MostScratchBytes(const PreparedProblem& prepared, int threads) {
  return threads * ThreadStride(MostThreadScratch(*prepared.target)) +
         MostSharedScratch(prepared.problem, threads);
}

ProductJob::ProductJob(const PreparedProblem& prepared, const Call& call, int threads,
                       std::byte* scratch, Reporter& reporter)
    : Job(reporter, {call.name, 0, prepared.problem.m, prepared.problem.n, prepared.problem.k}),
      prepared_(prepared),
      plan_(prepared.plans[0]),
      tiling_(plan_.tiling),
      addresses_(call.addresses),
      threads_(threads),
      thread_scratch_(scratch),
      shared_(scratch + threads * ThreadStride(plan_.scratch.thread_bytes)) {
  const Distribution& distribution = plan_.distribution;
  bool stages = distribution.staging.units > 0;
  if (call.cache.Serves(plan_)) {
    shared_ = call.cache.Rows();
    stages = call.runs_later || !call.cache.Holds(tiling_, prepared.batch, addresses_.a);
    if (stages) cache_to_fill_ = call.cache;
  }
  if (stages) {
    AddLightStage(kPrepare, tiling_.lhs.StagesWholeRows() ? "pack_a" : "pack_shared",
                  distribution.staging, threads);
  }
  AddStage(kCompute, "multiply", distribution.multiplying, threads);
  if (const int64_t splits = plan_.blocking.depth_splits; splits > 1) {
    AddLightStage(kCombine, "reduce",
                  {.units = tiling_.out.rows * CeilDiv(tiling_.out.columns, kReduceColumns),
                   .line_units = 1,
                   .unit_cycles = Real(std::min(tiling_.out.columns, kReduceColumns) * splits),
                   .chunk_cycles = kChunkCycles},
                  threads);
  }
}

std::string ProductJob::Describe() const { return DescribeInLine(prepared_, threads_); }

void ProductJob::Compute(Stage stage, Range units, int thread) const {
  if (stage == kCompute) {
    if (cache_to_fill_ && units.begin == 0)
      cache_to_fill_->MarkAs(tiling_, prepared_.batch, addresses_.a);
    Multiply(units, thread_scratch_ + thread * ThreadStride(plan_.scratch.thread_bytes));
  } else if (stage == kPrepare) {
    if (cache_to_fill_ && cache_to_fill_->Holds(tiling_, prepared_.batch, addresses_.a)) return;
    Share(plan_.lhs, !tiling_.swapped, units, shared_);
    Share(plan_.rhs, tiling_.swapped, units, shared_ + plan_.scratch.shared_rhs_offset);
  } else {
    Reduce(units);
  }
}

// Pieces are numbered [batch][depth][width].
void ProductJob::Share(const Feed& feed, bool is_a, Range units, std::byte* copy) const {
  const SharedOperand& shared = feed.shared();
  if (!shared.Exists()) return;
  const int64_t width = is_a != tiling_.swapped ? tiling_.rows : tiling_.columns;
  const int64_t across = CeilDiv(width, shared.piece_width);
  const int64_t down = CeilDiv(tiling_.depth, shared.piece_depth);
  const Range pieces = PiecesOf(plan_.distribution.staging, units, shared);
  for (int64_t piece = pieces.begin; piece < pieces.end;) {
    const int64_t first = piece % across;
    const int64_t count = std::min({pieces.end - piece, across - first, kMostPiecesAtOnce});
    const int64_t batch = piece / across / down;
    const Offsets offsets = prepared_.batch.OffsetsOf(batch);
    feed.Share(
        {is_a ? addresses_.a + offsets.a : addresses_.b + offsets.b},
        {RangeFrom(piece / across % down * shared.piece_depth, shared.piece_depth, tiling_.depth),
         RangeFrom(first * shared.piece_width, count * shared.piece_width, width)},
        copy + batch * shared.batch_bytes);
    piece += count;
  }
}

void ProductJob::Multiply(Range units, std::byte* scratch) const {
  const int64_t each = plan_.distribution.lines * plan_.distribution.line_tiles;
  const Range matrices = {CeilDiv(units.begin, each), units.end / each};
  if (!plan_.shortcut || matrices.Size() <= 0) return MultiplyLines(units, scratch);
  MultiplyLines({units.begin, matrices.begin * each}, scratch);
  SweepMatrices(prepared_, addresses_, matrices, scratch);
  MultiplyLines({matrices.end * each, units.end}, scratch);
}

void ProductJob::MultiplyLines(Range units, std::byte* scratch) const {
  const Distribution& distribution = plan_.distribution;
  const ScratchLayout& places = plan_.scratch;
  ForEachPortion(tiling_, plan_.blocking, distribution, units, [&](const Portion& portion) {
    const auto [batch, split, rows, columns, depth] = portion;
    const Offsets offsets = prepared_.batch.OffsetsOf(batch);
    StoreArgs store;
    if (plan_.blocking.depth_splits == 1) {
      AimAtC(prepared_, addresses_, offsets, store);
    } else {
      plan_.outlet.AimAtSums(SumsOfSplit(split), places.split_pitch, store);
    }
    Region region = {
        addresses_.a + offsets.a, addresses_.b + offsets.b, &store, rows, columns, depth};
    if (tiling_.swapped) std::swap(region.lhs, region.rhs);
    if (const SharedOperand& lhs = distribution.shared_lhs; lhs.Exists()) {
      region.lhs = shared_ + batch * lhs.batch_bytes;
    }
    if (const SharedOperand& rhs = distribution.shared_rhs; rhs.Exists()) {
      region.rhs = shared_ + places.shared_rhs_offset + batch * rhs.batch_bytes;
    }
    MultiplyRegion(plan_, region, scratch);
  });
}

std::byte* ProductJob::SumsOfSplit(int64_t split) const {
  const ScratchLayout& places = plan_.scratch;
  return shared_ + places.split_sums_offset + split * tiling_.out.rows * places.split_pitch;
}

// Units are numbered [row][piece of the row].
void ProductJob::Reduce(Range units) const {
  const Output& out = tiling_.out;
  const int64_t pieces = CeilDiv(out.columns, kReduceColumns);
  const int64_t bytes = Bytes(tiling_.acc);
  const int64_t pitch = plan_.scratch.split_pitch;
  StoreArgs store;
  AimAtC(prepared_, addresses_, {}, store);
  store.flags |= kNeedsFinish;
  store.partials = SumsOfSplit(1);
  store.partial_stride = out.rows * pitch;
  store.partial_row_stride = pitch;
  store.partial_count = plan_.blocking.depth_splits - 1;
  for (int64_t unit = units.begin; unit < units.end; ++unit) {
    const int64_t row = unit / pieces;
    const Range columns = RangeFrom(unit % pieces * kReduceColumns, kReduceColumns, out.columns);
    std::byte* sums = SumsOfSplit(0) + row * pitch;
    // The kernel adds whole vectors, and stale bytes could raise a floating-point exception.
    if (columns.end == out.columns)
      std::fill(sums + columns.end * bytes, sums + pitch, std::byte{0});
    plan_.outlet.FinishRow(store, true, row, columns, sums + columns.begin * bytes);
  }
}

}  // namespace innertile
