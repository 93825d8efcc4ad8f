#include "measure/attention.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "measure/library.h"

namespace innertile::measure {
namespace {

constexpr int64_t kFewQueries = 16;
constexpr size_t kCycleBytes = 400'000'000;
constexpr double kMostBytes = 8e9;
constexpr int64_t kDistinctRows = 509;
constexpr uint16_t kF16MinusInfinity = 0xfc00;

int64_t RowOf(bool is_value, int64_t head, int64_t key) {
  return (key * (is_value ? 3 : 1) + head * 37) % kDistinctRows;
}

void Validate(const Attention& attention) {
  const auto& [cache, queries, keys, depth, heads, kv_heads, by_heads] = attention;
  if (queries < 1 || queries > keys || depth < 1) {
    throw std::invalid_argument(
        "attention's shape is queries×keys×depth, with at least one query and at least as many "
        "keys");
  }
  const auto real = [](int64_t size) { return static_cast<double>(size); };
  if (real(keys) * (8 * real(depth) * real(heads) + 2 * real(queries)) > kMostBytes) {
    throw std::invalid_argument(
        fmt::format("attention of {} needs too much memory", ShapeName(attention)));
  }
}

// The mask's data is a placeholder that tells the library that there is one.
innertile_attention_problem ProblemOf(const Attention& attention) {
  const auto& [cache, queries, keys, depth, heads, kv_heads, by_heads] = attention;
  const int64_t row = IsBlockFormat(cache) ? ByteCount(cache, depth) : depth;
  innertile_attention_problem problem = innertile_attention_problem_init();
  problem.heads = heads;
  problem.kv_heads = kv_heads;
  problem.queries = queries;
  problem.keys = keys;
  problem.depth = problem.value_depth = depth;
  problem.scale = 4 / std::sqrt(static_cast<float>(depth));
  problem.q = {nullptr, INNERTILE_F32, 0, depth, heads * depth, 1};
  problem.out = {nullptr, INNERTILE_F32, 0, depth, heads * depth, 1};
  problem.mask = {&kF16MinusInfinity, INNERTILE_F16, 0, 0, keys, 1};
  problem.k = problem.v = {
      nullptr, cache, 0, by_heads ? keys * row : row, by_heads ? row : kv_heads * row, 1};
  return problem;
}

}  // namespace

double Operations(const Attention& attention) {
  const double visible =
      static_cast<double>(attention.keys) - static_cast<double>(attention.queries - 1) / 2;
  return 4 * visible * static_cast<double>(attention.heads * attention.queries * attention.depth);
}

int64_t StreamedBytes(const Attention& attention) {
  if (attention.queries > kFewQueries) return 0;
  return 2 * ByteCount(attention.cache, attention.kv_heads * attention.keys * attention.depth);
}

std::string ShapeName(const Attention& attention) {
  return fmt::format("{}×{}×{}, {} heads on {}{}", attention.queries, attention.keys,
                     attention.depth, attention.heads, attention.kv_heads,
                     attention.by_heads ? ", by heads" : "");
}

Samples Roofline(const Attention& attention, const Samples& peak, const Samples& bandwidth) {
  Samples limit = peak;
  for (size_t round = 0; StreamedBytes(attention) > 0 && round < limit.size(); ++round) {
    limit[round] = std::min(limit[round], bandwidth[round] * Operations(attention) /
                                              static_cast<double>(StreamedBytes(attention)));
  }
  return limit;
}

std::string Explain(const Attention& attention, int threads) {
  Validate(attention);
  innertile_attention_problem problem = ProblemOf(attention);
  problem.threads = threads;
  const char* text = nullptr;
  Require(innertile_attention_explain(&problem, &text));
  return text;
}

AttentionWorkload::AttentionWorkload(const Attention& attention) : attention_(attention) {
  Explain(attention, 1);  // refuses a type or a size
  const auto& [cache, queries, keys, depth, heads, kv_heads, by_heads] = attention;
  const int64_t row_bytes = ByteCount(cache, depth);
  q_ = Buffer(queries * heads * depth * sizeof(float));
  out_ = Buffer(q_.size());
  mask_ = Buffer(queries * keys * sizeof(uint16_t));
  problem_ = ProblemOf(attention);
  problem_.q.data = q_.data();
  problem_.out.data = out_.data();
  problem_.mask.data = mask_.data();

  FillRandom(INNERTILE_F32, q_.data(), queries * heads * depth, 1);
  for (int64_t query = 0; query < queries; ++query) {
    auto* entries = reinterpret_cast<uint16_t*>(mask_.data()) + query * keys;
    std::fill(std::fill_n(entries, keys - queries + query + 1, 0), entries + keys,
              kF16MinusInfinity);
  }
  rows_ = Buffer(kDistinctRows * row_bytes);
  FillRandom(cache, rows_.data(), kDistinctRows * depth, 2);
  cache_bytes_ = kv_heads * keys * row_bytes;
  const size_t pair_bytes = 2 * cache_bytes_;
  caches_ = Buffer(pair_bytes * (StreamedBytes(attention) > 0 ? kCycleBytes / pair_bytes + 1 : 1));
  std::byte* to = caches_.data();
  for (const bool is_value : {false, true}) {
    for (int64_t i = 0; i < kv_heads * keys; ++i, to += row_bytes) {
      const int64_t source = by_heads ? RowOf(is_value, i / keys, i % keys)
                                      : RowOf(is_value, i % kv_heads, i / kv_heads);
      std::memcpy(to, rows_.data() + source * row_bytes, row_bytes);
    }
  }
  for (; to < caches_.data() + caches_.size(); to += pair_bytes)
    std::memcpy(to, caches_.data(), pair_bytes);
}

const innertile_attention_problem& AttentionWorkload::Next() {
  problem_.k.data = caches_.data() + next_;
  problem_.v.data = caches_.data() + next_ + cache_bytes_;
  next_ = (next_ + 2 * cache_bytes_) % caches_.size();
  return problem_;
}

Contender AttentionWorkload::MakeContender(int threads, const Build& build) {
  return {.name = "Innertile",
          .work = Operations(attention_),
          .run = [this, threads, &build](int64_t calls) {
            problem_.threads = threads;
            for (int64_t i = 0; i < calls; ++i) Require(build.attention(&Next()), build);
          }};
}

std::vector<double> AttentionWorkload::ExpectedRow(int64_t query, int64_t head,
                                                   const std::vector<float>& rows) const {
  const int64_t depth = attention_.depth;
  const int64_t kv_head = head / (attention_.heads / attention_.kv_heads);
  const float* q =
      reinterpret_cast<const float*>(q_.data()) + (query * attention_.heads + head) * depth;
  std::vector<double> sums(depth);
  double total = 0;
  for (int64_t key = 0; key <= attention_.keys - attention_.queries + query; ++key) {
    double score = 0;
    for (int64_t i = 0; i < depth; ++i)
      score += q[i] * rows[RowOf(false, kv_head, key) * depth + i];
    const double weight = std::exp(score * problem_.scale);
    total += weight;
    for (int64_t i = 0; i < depth; ++i)
      sums[i] += weight * rows[RowOf(true, kv_head, key) * depth + i];
  }
  for (double& sum : sums) sum /= total;
  return sums;
}

std::string AttentionWorkload::Check(const Contender& contender,
                                     const Dequantizer& dequantize) const {
  const auto& [cache, queries, keys, depth, heads, kv_heads, by_heads] = attention_;
  std::vector<float> rows(kDistinctRows * depth);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (!IsBlockFormat(cache)) {
      rows[i] = static_cast<float>(LoadValue(cache, rows_.data(), i));
    } else if (i % depth == 0) {
      dequantize(cache, rows_.data() + ByteCount(cache, i), std::span(rows).subspan(i, depth));
    }
  }
  std::memset(out_.data(), 0xff, out_.size());
  contender.run(1);
  for (const int64_t row : {int64_t{0}, queries * heads / 3, queries * heads - 1}) {
    double error = 0;
    double size = 0;
    for (int64_t i = row * depth;
         const double expected : ExpectedRow(row / heads, row % heads, rows)) {
      error += std::pow(LoadValue(INNERTILE_F32, out_.data(), i++) - expected, 2);
      size += expected * expected;
    }
    // ggml adds up an f16 cache's values in f16.
    constexpr double kMostRelativeError = 0.1;
    if (const double relative = std::sqrt(error / size); !(relative <= kMostRelativeError)) {
      return fmt::format("row {} is off by {:.2g} of its size", row, relative);
    }
  }
  return "";
}

}  // namespace innertile::measure
