#include "runtime/matmul/composed_job.h"

#include <algorithm>
#include <array>

#include "plan/limits.h"

namespace innertile {
namespace {

constexpr int64_t kStackBytes = 24 * kKiB;
constexpr int64_t kReduceColumns = 256;

}  // namespace

int64_t ComposedJob::ScratchBytes(const PreparedProblem& prepared, int threads) {
  return threads * ThreadStride(prepared.composed->thread_bytes) + prepared.composed->SharedBytes();
}

int64_t ComposedJob::MostScratchBytes(const PreparedProblem& prepared, int threads) {
  return threads * ThreadStride(MostComposedThreadBytes(*prepared.target)) + kMostSplitBytes;
}

bool ComposedJob::TryOnStack(const PreparedProblem& prepared, const Addresses& addresses) {
  const ComposedProduct& product = *prepared.composed;
  if (product.threads > 1 || product.batches > 1 || product.depth_splits > 1 ||
      product.thread_bytes > kStackBytes) {
    return false;
  }
  alignas(kCacheLine) std::array<std::byte, kStackBytes> scratch;
  product.loop(product, product.Whole(addresses.a, addresses.b, addresses.c), scratch.data());
  return true;
}

ComposedJob::ComposedJob(const PreparedProblem& prepared, const Call& call, int threads,
                         std::byte* scratch, Reporter& reporter)
    : Job(reporter, {call.name, 0, prepared.problem.m, prepared.problem.n, prepared.problem.k}),
      prepared_(prepared),
      product_(*prepared.composed),
      addresses_(call.addresses),
      threads_(threads),
      thread_scratch_(scratch),
      shared_(scratch + threads * ThreadStride(product_.thread_bytes)) {
  AddStage(kCompute, "multiply", product_.multiplying, threads);
  if (product_.depth_splits == 1) return;
  AddLightStage(
      kCombine, "reduce",
      {.units = product_.rows * CeilDiv(product_.columns, kReduceColumns),
       .line_units = 1,
       .unit_cycles = Real(std::min(product_.columns, kReduceColumns) * product_.depth_splits),
       .chunk_cycles = kChunkCycles},
      threads);
}

std::string ComposedJob::Describe() const { return DescribeInLine(prepared_, threads_); }

void ComposedJob::Compute(Stage stage, Range units, int thread) const {
  if (stage == kCombine) {
    return VisitNumbers(product_.type, [&]<typename N>(N) { Reduce<N>(units); });
  }
  const int64_t each = product_.lines * product_.row_tiles;
  for (int64_t matrix = units.begin / each; matrix * each < units.end; ++matrix) {
    Multiply(matrix,
             {FirstTileOf(product_, std::max<int64_t>(units.begin - matrix * each, 0)),
              FirstTileOf(product_, std::min(units.end - matrix * each, each))},
             thread_scratch_ + thread * ThreadStride(product_.thread_bytes));
  }
}

Destination ComposedJob::SumsOf(int64_t split) const {
  return {.data = shared_ + split * product_.rows * product_.sums_pitch,
          .row_stride = product_.sums_pitch,
          .column_stride = Bytes(product_.type),
          .alpha = {1, 0},
          .triangle = product_.triangle};
}

// `matrix` counts batches or splits, since no plan has both. Tiles count as in FirstTileOf().
void ComposedJob::Multiply(int64_t matrix, Range tiles, std::byte* scratch) const {
  const bool is_split = product_.depth_splits > 1;
  const Offsets offsets = prepared_.batch.OffsetsOf(is_split ? 0 : matrix);
  ComposedRegion region =
      product_.Whole(addresses_.a + offsets.a, addresses_.b + offsets.b, addresses_.c + offsets.c);
  if (is_split) {
    region.to = SumsOf(matrix);
    region.depth = RangeFrom(matrix * product_.split_depth, product_.split_depth, product_.depth);
  }
  const int64_t line_tiles = product_.row_tiles;
  while (tiles.Size() > 0) {
    // Whole lines are taken together, so that they share their passes over the lhs.
    const int64_t first = tiles.begin % line_tiles;
    const int64_t lines = first == 0 ? std::max<int64_t>(tiles.Size() / line_tiles, 1) : 1;
    region.row_tiles = RangeFrom(first, tiles.Size(), line_tiles);
    region.columns = RangeFrom(tiles.begin / line_tiles * product_.line_columns,
                               lines * product_.line_columns, product_.columns);
    product_.loop(product_, region, scratch);
    tiles.begin += lines * region.row_tiles.Size();
  }
}

// Units are numbered [row][piece of the row].
template <typename N>
void ComposedJob::Reduce(Range units) const {
  const int64_t pieces = CeilDiv(product_.columns, kReduceColumns);
  Destination totals = SumsOf(0);
  totals.beta = {1, 0};
  const Destination result = product_.Into(addresses_.c);
  const RowWriter<N> adder(totals);
  const RowWriter<N> writer(result);
  for (int64_t unit = units.begin; unit < units.end; ++unit) {
    const int64_t row = unit / pieces;
    const Range columns =
        RangeFrom(unit % pieces * kReduceColumns, kReduceColumns, product_.columns);
    for (int64_t split = 1; split < product_.depth_splits; ++split) {
      adder.Write(row, columns, SumsOf(split).At(row, columns.begin));
    }
    writer.Write(row, columns, totals.At(row, columns.begin));
  }
}

}  // namespace innertile
