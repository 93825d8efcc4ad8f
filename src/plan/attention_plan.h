// Attention is two of the catalogue's products with a running softmax between them:
//
//   for each line (a block of rows, of one KV head or of a few)
//     for each piece of the keys                      with a fresh state, merged in order
//       for each block of keys
//         scores = Q · Kᵀ  ->  weights  ->  state += weights · V
//
// Pieces and blocks of keys begin at fixed positions, and they alone fix the order of summation.
// So tiles, lines and threads may be chosen freely.
#ifndef INNERTILE_PLAN_ATTENTION_PLAN_H_
#define INNERTILE_PLAN_ATTENTION_PLAN_H_

#include <cstdint>
#include <string>

#include "plan/attention_shape.h"
#include "plan/schedule.h"
#include "plan/tiling.h"

namespace innertile {

// The shortest piece has this many keys. Later ones are longer, so that their number grows with the
// logarithm of the keys.
inline constexpr int64_t kSpanKeys = 256;
int64_t PieceOf(int64_t key);
Range PieceAround(int64_t key);

// How one of the two products reads its cache, K or V.
struct KvPlan {
  HeadsView heads;
  int64_t columns;
  bool keys_are_columns;  // of the product, as for K; or its depth, as for V
  WeightsLayout blocks;   // for a block format
  Tiling direct;
  Tiling gathered;  // for rows that have been copied together, RowBytes() apart

  [[nodiscard]] int64_t RowBytes() const { return heads.RowBytes(columns); }
};

// What a thread needs depends on neither the queries nor the keys.
struct AttentionScratch {
  int64_t state_pitch;
  int64_t query_pitch;
  int64_t scores_pitch;
  // These are offsets into a thread's scratch, which begins with the table of rows.
  int64_t queries;
  int64_t scores;
  int64_t totals;
  int64_t piece;
  int64_t staged;
  int64_t gathered;
  int64_t thread_bytes;
  int64_t shared_bytes;       // for the states of all pieces, where threads share a line's keys
  int64_t most_shared_bytes;  // with any fewer queries or keys
};

struct Line {
  int64_t batch;
  Range kv_heads;
  Range rows;  // of each
};

struct AttentionPlan {
  AttentionPlan(const AttentionShape& problem, const Target& target, int most_threads);
  AttentionPlan(const AttentionPlan&) = delete;  // its tilings point into it
  AttentionPlan& operator=(const AttentionPlan&) = delete;

  [[nodiscard]] Line LineAt(int64_t number) const;
  [[nodiscard]] int64_t Pieces() const { return PieceOf(problem.keys - 1) + 1; }
  [[nodiscard]] int64_t LineStateBytes() const {
    return line_heads * line_rows * scratch.state_pitch;
  }
  [[nodiscard]] std::string Describe(int threads_used) const;

  AttentionShape problem;
  const Target& target;
  int64_t block_keys;
  int64_t line_heads = 1;
  int64_t line_rows = 1;
  int64_t lines = 0;
  int64_t spans = 1;  // of kSpanKeys, where threads share a line's keys; otherwise 1
  int tile_rows = 1;
  int threads = 1;
  Workload work = {};    // numbered [line][span]
  Operand queries = {};  // across the heads if there is one query, and otherwise down one head
  KvPlan k = {};
  KvPlan v = {};
  AttentionScratch scratch = {};
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_ATTENTION_PLAN_H_
