#include "runtime/attention/attention_loop.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "runtime/attention/visible_keys.h"

namespace innertile {
namespace {

constexpr Range kNoKeys = {0, 0};

Range Overlap(Range first, Range second) {
  return {std::max(first.begin, second.begin), std::min(first.end, second.end)};
}

Range Hull(Range first, Range second) {
  if (first.Size() <= 0 || second.Size() <= 0) return first.Size() > 0 ? first : second;
  return {std::min(first.begin, second.begin), std::max(first.end, second.end)};
}

// The caller's arrays need not be aligned.
template <typename T>
T At(const T* values, int64_t index, T otherwise = {}) {
  if (values != nullptr) std::memcpy(&otherwise, values + index, sizeof(T));
  return otherwise;
}

}  // namespace

AttentionLoop::AttentionLoop(const AttentionPlan& plan, const AttentionCall& call,
                             const KernelTable& kernels, std::byte* scratch)
    : plan_(plan),
      problem_(plan.problem),
      places_(plan.scratch),
      call_(call),
      scratch_(scratch),
      queries_(plan.queries, {}, plan.target.features, kernels),
      scores_(plan, plan.k, kernels, scratch, places_.query_pitch,
              {.row_stride = places_.scores_pitch,
               .flags = kTimesAlpha,
               .alpha = {.f32 = call.softcap == 0 ? call.scale : call.scale / call.softcap}}),
      values_(plan, plan.v, kernels, scratch, places_.scores_pitch,
              {.row_stride = places_.state_pitch, .flags = kPlusBetaC | kBetaIsOne}),
      softmax_{.state_stride = places_.state_pitch,
               .value_depth = problem_.value_depth,
               .scores_stride = places_.scores_pitch,
               .mask_type = static_cast<int64_t>(problem_.mask.type),
               .mask_stride = problem_.mask.column_stride,
               .softcap = call.softcap,
               .has_alibi = call.alibi == nullptr ? 0 : 1,
               .out_stride = problem_.out.column_stride} {
  const Features unit = WidestVectorUnit(plan.target.features).needs;
  weigh_ = kernels.Find<SoftmaxFunction>(SoftmaxKey{unit, SoftmaxStep::kWeigh});
  merge_ = kernels.Find<SoftmaxFunction>(SoftmaxKey{unit, SoftmaxStep::kMerge});
  store_ = kernels.Find<SoftmaxFunction>(SoftmaxKey{unit, SoftmaxStep::kStore, problem_.out.type});
}

void AttentionLoop::ListRows(const Line& line) {
  line_ = line;
  rows_ = {reinterpret_cast<QueryRow*>(scratch_),
           static_cast<size_t>(line.kv_heads.Size() * line.rows.Size())};
  cache_rows_ = call_.cache_rows == nullptr
                    ? nullptr
                    : call_.cache_rows + line.batch * call_.cache_rows_stride;
  const int64_t mask_batch = line.batch % problem_.mask_batches;
  QueryRow* row = rows_.data();
  const int64_t group = problem_.Group();
  for (int64_t kv_head = line.kv_heads.begin; kv_head < line.kv_heads.end; ++kv_head) {
    int64_t query = line.rows.begin / group;
    int64_t member = line.rows.begin % group;
    for (int64_t left = line.rows.Size(); left > 0; --left) {
      const int64_t head = kv_head * group + member;
      const int64_t position = query + problem_.keys - problem_.queries;
      const int64_t mask_head = problem_.mask.head_stride == 0 ? 0 : head % problem_.mask_heads;
      *row++ = {.mask = call_.mask + problem_.mask.Offset(mask_batch, mask_head, query),
                .out = call_.out + problem_.out.Offset(line.batch, head, query),
                .position = position,
                .visible = {0, problem_.causal ? position + 1 : problem_.keys},
                .mask_slope = At(call_.mask_slopes, head, 1.0F),
                .alibi = At(call_.alibi, head),
                .sink = At(call_.sinks, head, -std::numeric_limits<float>::infinity())};
      if (++member < group) continue;
      member = 0;
      ++query;
    }
  }
}

void AttentionLoop::StageQueries() {
  const int64_t group = problem_.Group();
  const int64_t height = line_.rows.Size();
  // This stages `count` rows of the table, `step` apart, from a KV head's `row` on.
  const auto stage = [&](int64_t kv_head, int64_t row, int64_t count, int64_t step) {
    const int64_t number = (kv_head - line_.kv_heads.begin) * height + row - line_.rows.begin;
    queries_.Stage(
        {call_.q + problem_.q.Offset(line_.batch, kv_head * group + row % group, row / group)},
        {{0, problem_.depth}, {0, count}},
        scratch_ + places_.queries + number * places_.query_pitch, step * places_.query_pitch);
  };
  if (problem_.queries == 1 && height == group) {
    return stage(line_.kv_heads.begin, 0, std::ssize(rows_), 1);
  }
  for (int64_t kv_head = line_.kv_heads.begin; kv_head < line_.kv_heads.end; ++kv_head) {
    for (int64_t row = line_.rows.begin; row < line_.rows.begin + std::min(group, height); ++row) {
      stage(kv_head, row, CeilDiv(line_.rows.end - row, group), group);
    }
  }
}

// Sets a field of each row to what it sees of these keys, and gives the hull of those.
Range AttentionLoop::FindVisible(Range keys, Range QueryRow::* found) {
  if (cache_rows_ != nullptr) {
    while (keys.Size() > 0 && At(cache_rows_, keys.begin) < 0) ++keys.begin;
    while (keys.Size() > 0 && At(cache_rows_, keys.end - 1) < 0) --keys.end;
  }
  Range all = kNoKeys;
  Range seen = kNoKeys;
  // The heads of a group usually share their row of the mask.
  const std::byte* last_mask = nullptr;
  Range last_wanted = kNoKeys;
  for (QueryRow& row : rows_) {
    const Range wanted = Overlap(keys, row.visible);
    if (row.mask != last_mask || wanted.begin != last_wanted.begin ||
        wanted.end != last_wanted.end) {
      seen = VisibleKeys(problem_.mask, row.mask, wanted);
      if (seen.Size() <= 0) seen = kNoKeys;
      all = Hull(all, seen);
      last_mask = row.mask;
      last_wanted = wanted;
    }
    row.*found = seen;
  }
  return all;
}

void AttentionLoop::Clear(std::byte* states) const {
  std::memset(states, 0, rows_.size() * places_.state_pitch);
  // The score is finite, so that subtracting it from a hidden key's gives no NaN.
  constexpr float kLargestScore = std::numeric_limits<float>::lowest();
  for (int64_t row = 0; row < std::ssize(rows_); ++row) {
    std::memcpy(states + row * places_.state_pitch, &kLargestScore, sizeof kLargestScore);
  }
}

void AttentionLoop::Merge(const std::byte* later_states) {
  softmax_.row_count = std::ssize(rows_);
  softmax_.states = scratch_ + places_.totals;
  softmax_.later_states = later_states;
  merge_(&softmax_);
}

void AttentionLoop::Store() {
  softmax_.rows = rows_.data();
  softmax_.row_count = std::ssize(rows_);
  softmax_.states = scratch_ + places_.totals;
  store_(&softmax_);
}

// A weight of zero does not silence a value that is NaN or infinite. So a row whose result is not
// finite is computed again by itself, with zeros for the values that it does not see.
void AttentionLoop::StoreOrRedo() {
  Store();
  const Line line = line_;
  // Each such row takes the table's first place, which has been read by then.
  const std::span<const QueryRow> rows = rows_;
  for (int64_t number = 0; number < std::ssize(rows); ++number) {
    if (rows[number].is_finite != 0) continue;
    const int64_t kv_head = line.kv_heads.begin + number / line.rows.Size();
    const int64_t row = line.rows.begin + number % line.rows.Size();
    ListRows({line.batch, {kv_head, kv_head + 1}, {row, row + 1}});
    zeroes_hidden_values_ = true;
    AttendAll();
    zeroes_hidden_values_ = false;
    Store();
  }
}

const std::byte* AttentionLoop::FirstHead(const std::byte* cache, const HeadsView& layout) const {
  return cache + layout.Offset(line_.batch / (problem_.batches / problem_.kv_batches),
                               line_.kv_heads.begin, 0);
}

KvRows AttentionLoop::RowsOf(Range keys) const {
  if (cache_rows_ == nullptr || keys.Size() <= 0) return {keys.begin, nullptr, keys.Size()};
  const int32_t* table = cache_rows_ + keys.begin;
  const int64_t first = At(table, 0);
  bool are_consecutive = first >= 0;
  for (int64_t key = 0; key < keys.Size(); ++key) are_consecutive &= At(table, key) == first + key;
  return {first, are_consecutive ? nullptr : table, keys.Size()};
}

KvRows AttentionLoop::RowsWithoutHidden(Range keys, std::span<int32_t> table) const {
  for (int64_t key = keys.begin; key < keys.end; ++key) {
    const bool is_visible = VisibleKeys(problem_.mask, rows_[0].mask, {key, key + 1}).Size() > 0;
    table[key - keys.begin] = is_visible ? At(cache_rows_, key, static_cast<int32_t>(key)) : -1;
  }
  return {0, table.data(), keys.Size()};
}

// Loads each head's block, and visits each of its tiles that sees any of it with its first row,
// its height and those keys.
template <typename Visit>
void AttentionLoop::ForEachTile(KvProduct& product, const std::byte* cache, const HeadsView& layout,
                                const KvRows& rows, Range keys, const Visit& visit) {
  const int64_t height = line_.rows.Size();
  const std::byte* head = FirstHead(cache, layout);
  for (int64_t top = 0; top < std::ssize(rows_); top += height, head += layout.head_stride) {
    product.Load(head, rows);
    for (int64_t first = top; first < top + height; first += plan_.tile_rows) {
      const Range tile = RangeFrom(first, plan_.tile_rows, top + height);
      Range seen = kNoKeys;
      for (const QueryRow& row : rows_.subspan(first, tile.Size())) seen = Hull(seen, row.in_block);
      if (seen.Size() == 0) continue;
      visit(first, tile.Size(),
            Range{(seen.begin & -scores_.Alignment()) - keys.begin, seen.end - keys.begin});
    }
  }
}

// While one product runs, its kernels fetch the block that the other needs next.
void AttentionLoop::AttendBlock(Range block, std::byte* states) {
  Range keys = FindVisible(block, &QueryRow::in_block);
  if (keys.Size() == 0) return;
  keys.begin &= -scores_.Alignment();
  const int64_t heads = line_.kv_heads.Size();
  const int64_t tiles = CeilDiv(line_.rows.Size(), plan_.tile_rows);
  const auto scores_of = [&](int64_t row) {
    return scratch_ + places_.scores + row * places_.scores_pitch;
  };

  const KvRows rows = RowsOf(keys);
  scores_.FetchMeanwhile(values_.RunsOf(FirstHead(call_.v, problem_.v), heads, rows), heads, tiles,
                         keys.Size());
  softmax_.cache_rows = rows.table == nullptr ? nullptr : cache_rows_;
  ForEachTile(scores_, call_.k, problem_.k, rows, keys,
              [&](int64_t row, int64_t height, Range seen) {
                scores_.Multiply(scratch_ + places_.queries + row * places_.query_pitch, height,
                                 seen, scores_of(row));
                softmax_.rows = &rows_[row];
                softmax_.row_count = height;
                softmax_.states = states + row * places_.state_pitch;
                softmax_.scores = scores_of(row);
                softmax_.first_key = keys.begin + seen.begin;
                softmax_.keys = seen.Size();
                weigh_(&softmax_);
              });

  const KvRows next = RowsOf(RangeFrom(block.end, plan_.block_keys, problem_.keys));
  values_.FetchMeanwhile(scores_.RunsOf(FirstHead(call_.k, problem_.k), heads, next), heads, tiles,
                         keys.Size());
  std::array<int32_t, kSpanKeys> table;
  ForEachTile(values_, call_.v, problem_.v,
              zeroes_hidden_values_ ? RowsWithoutHidden(keys, table) : rows, keys,
              [&](int64_t row, int64_t height, Range seen) {
                values_.Multiply(scores_of(row), height, seen,
                                 states + row * places_.state_pitch + kStateValuesOffset);
              });
}

void AttentionLoop::AttendPiece(Range keys, std::byte* states) {
  for (int64_t first = RoundDown(keys.begin, plan_.block_keys); first < keys.end;
       first += plan_.block_keys) {
    AttendBlock(RangeFrom(first, plan_.block_keys, problem_.keys), states);
  }
}

// Merging with a cleared state changes nothing, so the first piece goes straight to the totals.
void AttentionLoop::AttendAll() {
  StageQueries();
  const Range keys = FindVisible({0, problem_.keys}, &QueryRow::visible);
  Clear(scratch_ + places_.totals);
  for (int64_t first = keys.begin; first < keys.end; first = PieceAround(first).end) {
    const Range piece = Overlap(PieceAround(first), keys);
    if (first == keys.begin) {
      AttendPiece(piece, scratch_ + places_.totals);
    } else {
      Clear(scratch_ + places_.piece);
      AttendPiece(piece, scratch_ + places_.piece);
      Merge(scratch_ + places_.piece);
    }
  }
}

void AttentionLoop::Attend(const Line& line) {
  ListRows(line);
  AttendAll();
  StoreOrRedo();
}

void AttentionLoop::AttendPieces(const Line& line, Range keys, std::byte* states) {
  const Range pieces = {keys.begin == 0 ? 0 : PieceAround(keys.begin - 1).end,
                        std::min(PieceAround(keys.end - 1).end, problem_.keys)};
  ListRows(line);
  StageQueries();
  const Range visible = FindVisible(pieces, &QueryRow::visible);
  for (int64_t first = pieces.begin; first < pieces.end; first = PieceAround(first).end) {
    std::byte* own = states + PieceOf(first) * plan_.LineStateBytes();
    Clear(own);
    AttendPiece(Overlap(PieceAround(first), visible), own);
  }
}

void AttentionLoop::Combine(const Line& line, int64_t kv_head, const std::byte* states) {
  ListRows({line.batch, {kv_head, kv_head + 1}, line.rows});
  states += (kv_head - line.kv_heads.begin) * line.rows.Size() * places_.state_pitch;
  Clear(scratch_ + places_.totals);
  for (int64_t piece = 0; piece < plan_.Pieces(); ++piece)
    Merge(states + piece * plan_.LineStateBytes());
  StoreOrRedo();
}

}  // namespace innertile
