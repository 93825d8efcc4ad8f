// Linear attention. The rows of a state are independent, so its unit is a strip of them, with all
// the tokens. Even one head can then use many threads.
//
//   for each block of a head's rows, which stays in L2
//     for each block of tokens, staged as f32 in L1
//       for each strip, which stays in L1:  the kernel
#ifndef INNERTILE_PLAN_ROWS_RECURRENCE_PLAN_H_
#define INNERTILE_PLAN_ROWS_RECURRENCE_PLAN_H_

#include <string>

#include "model/kernel_key.h"
#include "plan/rows/row_array.h"
#include "plan/schedule.h"

namespace innertile {

inline constexpr int64_t kDeepestRecurrence = 1024;

struct RecurrenceProblem {
  int64_t batches;
  int64_t heads;
  int64_t tokens;
  int64_t depth;
  int64_t value_depth;
  int64_t key_heads;
  bool cycles_key_heads;
  bool recalls;  // `gain` is beta, and not the step
  bool decays_by_column;
  float scale;
  RowArray q, k, v, log_decay, gain, out, initial_state, state;
  int64_t snapshots;  // below `tokens`, unless both are 0
  int64_t snapshot_stride;

  [[nodiscard]] int64_t KeyHeadOf(int64_t head) const {
    return cycles_key_heads ? head % key_heads : head / (heads / key_heads);
  }
};

struct RecurrencePlan {
  static constexpr const char* kName = "linear_attention";
  static constexpr int64_t kStripRows = kMostRecurrenceRows;

  // Where a thread's scratch holds each thing. All but the state have a row for each token.
  struct Offsets {
    int64_t queries, keys, column_decays, recall_keys, values, decays, gains, state;
  };

  RecurrencePlan(const RecurrenceProblem& problem, const Target& target, int most_threads);
  [[nodiscard]] std::string Describe(int threads_used) const;

  RecurrenceProblem problem;
  const Target& target;
  RecurrenceKey kernel;
  int64_t padded_depth;
  int64_t block_rows;
  int64_t block_tokens;
  bool stages_state;  // otherwise kernels work on it where it lies
  Offsets offsets;
  int64_t thread_bytes;
  Workload work;  // a line is a head
  int threads;
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_ROWS_RECURRENCE_PLAN_H_
