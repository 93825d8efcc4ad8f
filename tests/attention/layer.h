// One attention problem with random operands, and an oracle in f64 that holds its result to the
// bound in docs/guarantees.md.
#ifndef INNERTILE_TESTS_ATTENTION_LAYER_H_
#define INNERTILE_TESTS_ATTENTION_LAYER_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "support/heads.h"
#include "support/ways.h"

namespace innertile::test {

inline constexpr std::array<innertile_type, 11> kCacheTypes = {
    INNERTILE_F32,    INNERTILE_F16,   INNERTILE_BF16,   INNERTILE_Q8_0,
    INNERTILE_Q4_0,   INNERTILE_Q4_1,  INNERTILE_Q5_0,   INNERTILE_Q5_1,
    INNERTILE_IQ4_NL, INNERTILE_MXFP4, INNERTILE_F8_E4M3};

struct AttentionCase {
  int64_t batches = 1;
  int64_t heads = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t depth = 32;
  int64_t value_depth = 32;
  int64_t kv_heads = 1;
  int64_t kv_batches = 1;
  innertile_type q = INNERTILE_F32;
  innertile_type k = INNERTILE_F32;
  innertile_type v = INNERTILE_F32;
  innertile_type out = INNERTILE_F32;
  Order cache_order = Order::kByHeads;
  Order query_order = Order::kByHeads;  // and of the result and the mask
  Edge edge = Edge::kEnd;

  innertile_type mask = 0;
  int64_t mask_heads = 1;
  int64_t mask_batches = 1;
  // Whether the mask shows a key to a query. If empty, it shows three in four, at random.
  std::function<bool(int64_t, int64_t)> shows;
  bool causal = false;
  std::optional<float> scale;
  float softcap = 0;
  bool has_mask_slopes = false;
  bool has_alibi = false;
  bool has_sinks = false;
  // The cache row of a batch's key, below `cache_size`. If empty, there is no list of rows.
  std::function<int32_t(int64_t, int64_t)> cache_row;
  int64_t cache_size = 0;

  // Otherwise Q is such that rounding it to 8 bits loses nothing, which keeps the bound tight.
  bool rounds_q = false;
  int32_t threads = 1;
};

std::ostream& operator<<(std::ostream& out, const AttentionCase& spec);

class AttentionLayer {
 public:
  explicit AttentionLayer(const AttentionCase& spec);

  // Fills the result with NaN.
  innertile_attention_problem Start();
  [[nodiscard]] testing::AssertionResult IsRight() const;
  [[nodiscard]] bool IsUntouched() const;
  [[nodiscard]] std::vector<std::byte> ResultBytes() const;
  testing::AssertionResult RunsRight(Way way = Way::kMatmul);

  const AttentionCase spec;
  HeadsArray q;
  HeadsArray k;
  HeadsArray v;
  HeadsArray out;
  std::optional<HeadsArray> mask;

 private:
  struct Score {
    double value;
    double error;  // at most
    int64_t cache_row;
  };
  using Cache = std::vector<std::vector<double>>;

  [[nodiscard]] std::vector<Score> VisibleScores(RowIndex query, const Cache& keys) const;
  [[nodiscard]] testing::AssertionResult RowIsRight(RowIndex query, const Cache& keys,
                                                    const Cache& values) const;

  std::vector<float> mask_slopes_;
  std::vector<float> alibi_;
  std::vector<float> sinks_;
  std::unique_ptr<GuardedBuffer> cache_rows_;
};

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_ATTENTION_LAYER_H_
