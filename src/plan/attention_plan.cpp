#include "plan/attention_plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "model/softmax_abi.h"
#include "plan/catalogue.h"
#include "plan/cost.h"
#include "plan/storage.h"

namespace innertile {
namespace {

// Pieces are kSpanKeys long up to here. From then on, each doubling of the keys has as many.
constexpr int64_t kEvenPiecesEnd = 8192;
constexpr int64_t kPiecesPerDoubling = 16;

// More rows would save under 3% of the time, by staging K and V less often.
constexpr int64_t kMostLineRows = 384;
// Where the heads of a key lie side by side, a line takes this many bytes of them, since memory is
// fastest in long runs. With half as many, one token is a fifth slower on a Zen 3.
constexpr int64_t kRunBytes = 2 * kKiB;
// Up to this many tiles of rows, converting a value each time costs less than staging it as f32.
constexpr int64_t kMostTilesThatConvert = 2;
constexpr int64_t kMostSharedBytesPerThread = 8 * kMiB;

// These cycles come from profiles on an Emerald Rapids.
constexpr double kStageCyclesPerVector = 5;
constexpr double kWeighCyclesPerVector = 10;
// A row's query is staged, and its state is cleared and then merged or stored.
constexpr double kRowCycles = 200;

int64_t Lanes(const Target& target) { return WidestVectorUnit(target.features).bytes / 4; }

// With 64 keys a prompt of depth 128 is 3% slower, and with 256 one token is. Deeper heads take
// fewer, so that a staged block stays in L2.
int64_t BlockKeys(const AttentionShape& problem) {
  return problem.depth + problem.value_depth <= 512 ? 128 : 64;
}

// ---- Scratch

AttentionScratch Pitches(const AttentionPlan& plan) {
  return {.state_pitch = Pitch(kStateValuesOffset + 4 * plan.problem.value_depth),
          .scores_pitch = Pitch(4 * plan.block_keys)};
}

int64_t MostQueryPitch(const AttentionShape& problem) {
  return Pitch(4 * RoundUp(problem.depth, 32));
}

// A line's queries, scores and states stay in L2 beside the staged block.
int64_t MostLineRows(const AttentionPlan& plan) {
  const int64_t bytes =
      MostQueryPitch(plan.problem) + plan.scratch.scores_pitch + 2 * plan.scratch.state_pitch;
  return std::clamp<int64_t>(RoundDown(plan.target.caches.l2 / 2 / bytes, 24), 48, kMostLineRows);
}

void PlaceScratch(AttentionPlan& plan) {
  AttentionScratch& scratch = plan.scratch;
  const int64_t rows = MostLineRows(plan);
  // No staged value is wider than an f32, and each panel has a spare line.
  const int64_t deepest = RoundUp(std::max(plan.problem.depth, plan.problem.value_depth), 64);
  const int64_t block_bytes = 4 * deepest * plan.block_keys;
  const auto take = [&](int64_t bytes) {
    return std::exchange(scratch.thread_bytes, scratch.thread_bytes + RoundUp(bytes, kCacheLine));
  };
  take(rows * int64_t{sizeof(QueryRow)});
  scratch.query_pitch = plan.queries.layout.PanelPitch(plan.problem.depth);
  scratch.queries = take(rows * MostQueryPitch(plan.problem));
  scratch.scores = take(rows * scratch.scores_pitch);
  scratch.totals = take(rows * scratch.state_pitch);
  scratch.piece = take(rows * scratch.state_pitch);
  scratch.staged = take(block_bytes + block_bytes / 8);
  scratch.gathered = take(block_bytes);
}

// ---- Lines and threads

struct Division {
  int64_t heads;
  int64_t rows;
  int64_t spans;
};

int64_t Lines(const AttentionShape& problem, const Division& division) {
  return problem.batches * CeilDiv(problem.kv_heads, division.heads) *
         CeilDiv(problem.GroupRows(), division.rows);
}

double SharedBytes(const AttentionPlan& plan, const Division& division) {
  if (division.spans == 1) return 0;
  return Real(Lines(plan.problem, division)) *
         Real(division.heads * division.rows * plan.scratch.state_pitch * plan.Pieces());
}

int64_t HeadsInARun(const AttentionPlan& plan) {
  const AttentionShape& problem = plan.problem;
  const int64_t bytes = problem.k.RowBytes(problem.depth);
  if (problem.k.head_stride != bytes) return 1;
  return std::min(CeilDiv(kRunBytes, bytes), problem.kv_heads);
}

Workload WorkOf(const AttentionPlan& plan, const Division& division) {
  const AttentionShape& problem = plan.problem;
  const double lanes = Real(Lanes(plan.target));
  const double vectors = Real(problem.depth + problem.value_depth) / lanes;
  const double rows = Real(division.rows);
  const double arithmetic =
      rows * (vectors / 2 + kWeighCyclesPerVector / lanes) + vectors * kStageCyclesPerVector;
  const double memory =
      Real(problem.k.RowBytes(problem.depth) + problem.v.RowBytes(problem.value_depth)) *
      kMemoryCyclesPerByte;
  // Kernels cannot prefetch all of a block that comes in short runs.
  const double exposed = 1 - Real(division.heads) / Real(HeadsInARun(plan));
  const double key_cycles =
      std::max(arithmetic / plan.target.vector_rate, memory) + exposed * memory;
  const int64_t hidden = problem.causal ? std::min(problem.queries, problem.keys) / 2 : 0;
  const double keys = Real(problem.keys - hidden) / Real(division.spans);
  return {.units = Lines(problem, division) * division.spans,
          .line_units = division.spans,
          .unit_cycles = Real(division.heads) * (keys * key_cycles + rows * kRowCycles),
          .chunk_cycles = 2 * kChunkCycles};
}

// Starts from the largest line that fits, and halves it for as long as that may pay.
void Divide(AttentionPlan& plan, int most_threads) {
  const AttentionShape& problem = plan.problem;
  const int64_t most_rows = MostLineRows(plan);
  const int64_t row_step = problem.GroupRows() > most_rows ? 24 : 1;
  Division division = {.rows = EvenPart(problem.GroupRows(), most_rows, row_step), .spans = 1};
  division.heads =
      EvenPart(problem.kv_heads, std::min(HeadsInARun(plan), most_rows / division.rows), 1);
  const Workload whole = WorkOf(plan, division);
  const int threads = UsefulThreads(Real(whole.units) * whole.unit_cycles, most_threads);
  // Rounding up to whole lines at most doubles each of the heads and the rows.
  plan.scratch.most_shared_bytes = static_cast<int64_t>(
      std::min(4 * Real(problem.batches * problem.heads) * Real(problem.queries) *
                   Real(plan.scratch.state_pitch * plan.Pieces()),
               Real(kMostSharedBytesPerThread * std::min(most_threads - 1, 16))));

  double least_cycles = std::numeric_limits<double>::infinity();
  const auto weigh = [&](const Division& each) {
    const Workload work = WorkOf(plan, each);
    const double cycles =
        std::max(Real(CeilDiv(work.units, threads)) * work.unit_cycles,
                 Real(work.units) * work.unit_cycles / threads + Waste(work, threads));
    if (cycles >= least_cycles || SharedBytes(plan, each) > Real(plan.scratch.most_shared_bytes))
      return;
    least_cycles = cycles;
    plan.line_heads = each.heads;
    plan.line_rows = each.rows;
    plan.spans = each.spans;
    plan.lines = Lines(problem, each);
    plan.work = work;
    plan.threads = static_cast<int>(std::min<int64_t>(threads, work.units));
    plan.scratch.shared_bytes = static_cast<int64_t>(SharedBytes(plan, each));
  };
  for (weigh(division); threads > 1; weigh(division)) {
    if (problem.keys > kSpanKeys)
      weigh({division.heads, division.rows, CeilDiv(problem.keys, kSpanKeys)});
    if (division.heads > 1) {
      division.heads = CeilDiv(division.heads, 2);
    } else if (division.rows > kMostTileRows) {
      division.rows = CeilDiv(division.rows, 2);
    } else {
      break;
    }
  }
}

// ---- Tiles

int MostRowsOf(const Tiling& tiling) {
  return MostRows(TileKey(tiling, tiling.rhs, 1, tiling.tile_vectors));
}

// Few rows read the cache where it lies, or at least in its own type. Many share a staged block.
bool SuitsRows(const Tiling& tiling) {
  const int64_t tiles = tiling.rhs.layout.blocks == nullptr ? kMostTilesThatConvert : 1;
  return tiling.rows <= tiles * MostRowsOf(tiling);
}

Tiling TilingOf(const KvPlan& cache, const Source& lhs, const Source& rhs,
                const AttentionPlan& plan) {
  Tiling best = {.rows = plan.line_rows,
                 .columns = cache.keys_are_columns ? plan.block_keys : cache.columns,
                 .depth = cache.keys_are_columns ? cache.columns : plan.block_keys,
                 .acc = Element::kF32};
  // Every tiling has one intrinsic, and never dot products, so that all give the same sums.
  const Intrinsic* plain =
      rhs.weights == nullptr ? CheapestFlatIntrinsic(plan.target, lhs.type, rhs.type) : nullptr;
  const auto consider = [&](const Intrinsic& intrinsic, const Operand& operand) {
    const Layout& layout = operand.layout;
    if (layout.form == Form::kAlongDepth || (plain != nullptr && &intrinsic != plain)) return;
    Tiling tiling = best;
    tiling.intrinsic = &intrinsic;
    tiling.rhs = operand;
    tiling.tile_vectors = layout.panel_width / layout.panel.lanes;
    if (!operand.IsStaged()) {
      const bool is_whole = layout.form == Form::kBlockRows ||
                            (!cache.keys_are_columns && cache.columns % layout.panel.lanes == 0);
      if (is_whole && SuitsRows(tiling)) best = tiling;
    } else if (best.intrinsic == nullptr) {
      best = tiling;
      if (operand.staging != Staging::kRelayout) return;
      tiling.rhs.layout.cell_bytes = layout.cell_bytes / Bytes(layout.panel.type) * Bytes(rhs.type);
      tiling.rhs.layout.panel.type = rhs.type;
      if (SuitsRows(tiling)) best = tiling;
    }
  };
  ForEachRhs(rhs, {best.depth, best.columns}, lhs.type, plan.target, std::ref(consider));
  ForEachLhs(lhs, best.depth, *best.intrinsic, best.rhs,
             [&](const Operand& operand) { best.lhs = operand; });

  // A tile of several panels gives a few rows enough accumulators.
  for (const int vectors : kTileVectors) {
    Tiling wide = best;
    wide.tile_vectors = vectors;
    if (best.rhs.layout.blocks == nullptr && wide.IsWide() && wide.TileColumns() <= best.columns &&
        wide.TileColumns() % best.rhs.layout.panel_width == 0 && MostRowsOf(wide) >= best.rows) {
      best = wide;
    }
  }
  best.tile_rows = MostRowsOf(best);
  return best;
}

void PlanKv(KvPlan& cache, const Source& lhs, const AttentionPlan& plan) {
  const HeadsView& heads = cache.heads;
  if (heads.format != nullptr) {
    cache.blocks = BlockWeightsLayout(plan.target, *heads.format, cache.columns, plan.block_keys);
  }
  const auto source = [&](int64_t row_stride, int64_t column_stride) {
    const WeightsLayout* blocks = heads.format == nullptr ? nullptr : &cache.blocks;
    if (cache.keys_are_columns) {
      return Source{blocks ? Storage::kBlockRows : Storage::kStrided, heads.type, column_stride,
                    row_stride, blocks};
    }
    return Source{blocks ? Storage::kBlockSteps : Storage::kStrided, heads.type, row_stride,
                  column_stride, blocks};
  };
  cache.direct = TilingOf(cache, lhs, source(heads.row_stride, heads.column_stride), plan);
  const Source gathered = source(cache.RowBytes(), heads.UnitBytes());
  const bool is_alike = heads.column_stride == heads.UnitBytes();
  cache.gathered = is_alike ? cache.direct : TilingOf(cache, lhs, gathered, plan);
  cache.gathered.rhs.source = gathered;
}

std::string TypeName(const HeadsView& heads) {
  return std::string(heads.format == nullptr ? Name(heads.type) : heads.format->name);
}

std::string StagingWord(const Tiling& tiling) {
  constexpr std::array kWords = {"in-place", "packed", "expanded", "dequantized"};
  return kWords[static_cast<size_t>(tiling.rhs.staging)];
}

}  // namespace

Range PieceAround(int64_t key) {
  const int64_t size =
      std::max(static_cast<int64_t>(std::bit_floor<uint64_t>(key)) / kPiecesPerDoubling, kSpanKeys);
  return {RoundDown(key, size), RoundDown(key, size) + size};
}

int64_t PieceOf(int64_t key) {
  const int doublings = std::bit_width<uint64_t>(std::max<int64_t>(key, 0) / kEvenPiecesEnd);
  return doublings * kPiecesPerDoubling + key / (kSpanKeys << doublings);
}

AttentionPlan::AttentionPlan(const AttentionShape& problem, const Target& target, int most_threads)
    : problem(problem), target(target), block_keys(BlockKeys(problem)) {
  scratch = Pitches(*this);
  Divide(*this, most_threads);
  k = {problem.k, problem.depth, true};
  v = {problem.v, problem.value_depth, false};
  // Queries are always staged, since only then are a line's rows equally spaced.
  const HeadsView& q = problem.q;
  PlanKv(k, {Storage::kGatheredRows, q.type, q.column_stride}, *this);
  queries = k.direct.lhs;
  queries.source = {Storage::kStrided, q.type, q.column_stride,
                    problem.queries == 1 ? q.head_stride : q.row_stride};
  PlanKv(v, {Storage::kStrided, Element::kF32, sizeof(float), scratch.scores_pitch}, *this);
  const int most_rows = std::min(
      {k.direct.tile_rows, k.gathered.tile_rows, v.direct.tile_rows, v.gathered.tile_rows});
  tile_rows = static_cast<int>(EvenPart(line_rows, most_rows, 1));
  PlaceScratch(*this);
}

// The last rows come first, since with a causal mask they take longest.
Line AttentionPlan::LineAt(int64_t number) const {
  const int64_t down = CeilDiv(problem.GroupRows(), line_rows);
  const int64_t across = CeilDiv(problem.kv_heads, line_heads);
  return {number / down / across,
          RangeFrom(number / down % across * line_heads, line_heads, problem.kv_heads),
          RangeFrom((down - 1 - number % down) * line_rows, line_rows, problem.GroupRows())};
}

std::string AttentionPlan::Describe(int threads_used) const {
  using std::to_string;
  return "attention queries=" + to_string(problem.queries) + " keys=" + to_string(problem.keys) +
         " heads=" + to_string(problem.heads) + "/" + to_string(problem.kv_heads) +
         " depth=" + to_string(problem.depth) + "/" + to_string(problem.value_depth) +
         (problem.batches == 1 ? "" : " batches=" + to_string(problem.batches)) +
         " types=" + TypeName(problem.q) + "," + TypeName(problem.k) + "," + TypeName(problem.v) +
         "," + TypeName(problem.out) + " target=" + std::string(target.name) +
         " intrinsic=" + Name(*k.direct.intrinsic) + " tile=" + to_string(tile_rows) + "x" +
         to_string(k.direct.TileColumns()) + " blocks=" + to_string(line_heads) + "x" +
         to_string(line_rows) + "x" + to_string(block_keys) + " k=" + StagingWord(k.direct) +
         " v=" + StagingWord(v.direct) + (spans > 1 ? " key_splits=" + to_string(Pieces()) : "") +
         " threads=" + to_string(threads_used);
}

}  // namespace innertile
