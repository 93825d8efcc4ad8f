#include "attention/layer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/element.h"

namespace innertile::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kRounding = 0x1p-24;

int64_t KvRows(const AttentionCase& spec) { return spec.cache_row ? spec.cache_size : spec.keys; }

std::vector<float> ForEachHead(bool is_wanted, int64_t heads, double middle, double reach,
                               Random& random) {
  std::vector<float> values(is_wanted ? heads : 0);
  for (float& value : values) value = static_cast<float>(middle + reach * random.Real());
  return values;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const AttentionCase& spec) {
  out << spec.batches << "/" << spec.kv_batches << " batches, " << spec.heads << "/"
      << spec.kv_heads << " heads, " << spec.queries << " queries, " << spec.keys
      << " keys, depths " << spec.depth << "/" << spec.value_depth << ", orders "
      << static_cast<int>(spec.cache_order) << "/" << static_cast<int>(spec.query_order) << ", "
      << spec.threads << " threads,";
  for (const innertile_type type : {spec.q, spec.k, spec.v, spec.out, spec.mask}) {
    if (type != 0) out << " " << innertile_type_name(type);
  }
  return out << (spec.causal ? ", causal" : "") << (spec.cache_row ? ", cache rows" : "");
}

AttentionLayer::AttentionLayer(const AttentionCase& spec)
    : spec(spec),
      q(spec.q, {spec.batches, spec.heads, spec.queries}, spec.depth, spec.query_order, spec.edge),
      k(spec.k, {spec.kv_batches, spec.kv_heads, KvRows(spec)}, spec.depth, spec.cache_order,
        spec.edge),
      v(spec.v, {spec.kv_batches, spec.kv_heads, KvRows(spec)}, spec.value_depth, spec.cache_order,
        spec.edge),
      out(spec.out, {spec.batches, spec.heads, spec.queries}, spec.value_depth, spec.query_order,
          spec.edge) {
  Random random(spec.keys * 1000 + spec.queries);
  for (HeadsArray* array : {&q, &k, &v}) array->FillRandomly(random);
  if (k.HasBlocks() && !spec.rounds_q) {
    for (const RowIndex row : q.Rows()) {
      for (int64_t i = 0; i < spec.depth; ++i) {
        q.Set(row, i,
              static_cast<double>(i % 32 == row.row % 32 ? 127 : random.Between(-127, 127)) /
                  (32 << (i / 32 % 3)));
      }
    }
  }
  if (spec.mask != 0) {
    mask.emplace(spec.mask, RowIndex{spec.mask_batches, spec.mask_heads, spec.queries}, spec.keys,
                 spec.query_order, spec.edge);
    for (const RowIndex row : mask->Rows()) {
      for (int64_t key = 0; key < spec.keys; ++key) {
        const bool shows = spec.shows ? spec.shows(row.row, key) : random.Between(0, 3) > 0;
        if (spec.mask == INNERTILE_U8) {
          mask->Set(row, key, shows ? static_cast<double>(random.Between(1, 255)) : 0);
        } else {
          mask->Set(row, key, shows ? 2 * random.Real() : -kInfinity);
        }
      }
    }
  }
  mask_slopes_ = ForEachHead(spec.has_mask_slopes, spec.heads, 1, 1, random);
  if (spec.has_mask_slopes) mask_slopes_[0] = 0;  // which must not turn -inf into NaN
  alibi_ = ForEachHead(spec.has_alibi, spec.heads, 0.05, 0.05, random);
  sinks_ = ForEachHead(spec.has_sinks, spec.heads, 2, 6, random);
  if (!spec.cache_row) return;
  cache_rows_ =
      std::make_unique<GuardedBuffer>(spec.batches * spec.keys * sizeof(int32_t), spec.edge);
  for (int64_t i = 0; i < spec.batches * spec.keys; ++i) {
    Store(INNERTILE_I32, spec.cache_row(i / spec.keys, i % spec.keys),
          cache_rows_->data() + i * sizeof(int32_t));
  }
}

innertile_attention_problem AttentionLayer::Start() {
  std::ranges::fill(out.Bytes(), kPoison);
  const auto data = [](const std::vector<float>& values) {
    return values.empty() ? nullptr : values.data();
  };
  return {
      .size = sizeof(innertile_attention_problem),
      .batches = spec.batches,
      .heads = spec.heads,
      .queries = spec.queries,
      .keys = spec.keys,
      .depth = spec.depth,
      .value_depth = spec.value_depth,
      .kv_heads = spec.kv_heads,
      .kv_batches = spec.kv_batches,
      .q = q.Input(),
      .k = k.Input(),
      .v = v.Input(),
      .out = out.Output(),
      .mask = mask ? mask->Input() : innertile_heads_input{},
      .mask_heads = spec.mask_heads,
      .mask_batches = spec.mask_batches,
      .causal = spec.causal ? 1 : 0,
      .scale = spec.scale.value_or(innertile_attention_problem_init().scale),
      .softcap = spec.softcap,
      .mask_slopes = data(mask_slopes_),
      .alibi = data(alibi_),
      .sinks = data(sinks_),
      .cache_rows = cache_rows_ ? reinterpret_cast<const int32_t*>(cache_rows_->data()) : nullptr,
      .cache_rows_stride = spec.keys,
      .cache_size = spec.cache_size,
      .threads = spec.threads};
}

std::vector<AttentionLayer::Score> AttentionLayer::VisibleScores(RowIndex query,
                                                                 const Cache& keys) const {
  const std::vector<double> values = q.Row(query);
  std::vector<double> roundings(spec.depth);
  for (int64_t i = 0; spec.rounds_q && i < spec.depth; ++i) {
    for (int64_t j = i / 32 * 32; j < i / 32 * 32 + 32; ++j)
      roundings[i] = std::max(roundings[i], std::abs(values[j]) / 254);
  }
  const std::vector<double> entries =
      mask ? mask->Row({query.batch % spec.mask_batches, query.head % spec.mask_heads, query.row})
           : std::vector<double>(spec.keys);
  const double scale = spec.scale ? *spec.scale : 1 / std::sqrt(static_cast<double>(spec.depth));
  const int64_t position = query.row + spec.keys - spec.queries;
  std::vector<Score> scores;
  for (int64_t key = 0; key < spec.keys; ++key) {
    const int64_t row = spec.cache_row ? spec.cache_row(query.batch, key) : key;
    if (row < 0 || (spec.causal && key > position) ||
        entries[key] == (spec.mask == INNERTILE_U8 ? 0 : -kInfinity))
      continue;
    double sum = 0;
    double size = 0;
    double rounding = 0;
    for (int64_t i = 0; i < spec.depth; ++i) {
      sum += values[i] * keys[row][i];
      size += std::abs(values[i] * keys[row][i]);
      rounding += roundings[i] * std::abs(keys[row][i]);
    }
    const double capped =
        spec.softcap == 0 ? scale * sum : spec.softcap * std::tanh(scale * sum / spec.softcap);
    const double added = spec.mask == INNERTILE_U8
                             ? 0
                             : entries[key] * (spec.has_mask_slopes ? mask_slopes_[query.head] : 1);
    const double bias =
        spec.has_alibi ? alibi_[query.head] * static_cast<double>(std::abs(position - key)) : 0;
    const double error =
        kRounding * (static_cast<double>(spec.depth + 16) * std::abs(scale) * size +
                     4 * (std::abs(added) + bias));
    scores.push_back({capped + added - bias, error + std::abs(scale) * rounding, row});
  }
  return scores;
}

testing::AssertionResult AttentionLayer::RowIsRight(RowIndex query, const Cache& keys,
                                                    const Cache& values) const {
  const std::vector<Score> scores = VisibleScores(query, keys);
  const double sink = spec.has_sinks ? sinks_[query.head] : -kInfinity;
  double largest = std::max(sink, std::numeric_limits<double>::lowest());
  double score_error = 0;
  for (const Score& score : scores) {
    largest = std::max(largest, score.value);
    score_error = std::max(score_error, score.error);
  }
  double total = std::exp(sink - largest);
  std::vector<double> sums(spec.value_depth);
  std::vector<double> sizes(spec.value_depth);
  for (const Score& score : scores) {
    const double weight = std::exp(score.value - largest);
    total += weight;
    for (int64_t i = 0; i < spec.value_depth; ++i) {
      sums[i] += weight * values[score.cache_row][i];
      sizes[i] += (weight + 0x1p-72) * std::abs(values[score.cache_row][i]);
    }
  }
  if (scores.empty()) total = 1;
  const std::vector<double> result = out.Row(query);
  for (int64_t i = 0; i < spec.value_depth; ++i) {
    const double expected = sums[i] / total;
    const double error = (std::expm1(2 * score_error) + 0x1p-14) * sizes[i] / total;
    const double bound = error + HalfStep(spec.out, std::abs(expected) + error);
    if (std::isfinite(expected) ? std::abs(result[i] - expected) <= bound
                                : !std::isfinite(result[i]))
      continue;
    return testing::AssertionFailure()
           << "out[" << query.batch << ", " << query.head << ", " << query.row << ", " << i
           << "] is " << result[i] << ", not within " << bound << " of " << expected << "; "
           << spec;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult AttentionLayer::IsRight() const {
  Cache keys(KvRows(spec));
  Cache values(KvRows(spec));
  const int64_t group = spec.heads / spec.kv_heads;
  for (const RowIndex query : q.Rows()) {
    for (int64_t row = 0; query.row == 0 && query.head % group == 0 && row < KvRows(spec); ++row) {
      const RowIndex cached = {query.batch / (spec.batches / spec.kv_batches), query.head / group,
                               row};
      keys[row] = k.Row(cached);
      values[row] = v.Row(cached);
    }
    if (const testing::AssertionResult result = RowIsRight(query, keys, values); !result)
      return result;
  }
  if (out.GapsArePoison()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "a gap in the result was written; " << spec;
}

bool AttentionLayer::IsUntouched() const { return out.IsAllPoison(); }

std::vector<std::byte> AttentionLayer::ResultBytes() const {
  return {out.Bytes().begin(), out.Bytes().end()};
}

testing::AssertionResult AttentionLayer::RunsRight(Way way) {
  testing::AssertionResult result = Succeeded(Attend(Start(), way));
  return result ? IsRight() : result << "; " << spec;
}

}  // namespace innertile::test
