// One thread's walk over a line's keys; plan/attention_plan.h draws the loops.
#ifndef INNERTILE_RUNTIME_ATTENTION_ATTENTION_LOOP_H_
#define INNERTILE_RUNTIME_ATTENTION_ATTENTION_LOOP_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "model/softmax_abi.h"
#include "runtime/attention/kv_product.h"

namespace innertile {

// All that differs between calls of one problem. The last five pointers may be null.
struct AttentionCall {
  const std::byte* q;
  const std::byte* k;
  const std::byte* v;
  std::byte* out;
  const std::byte* mask;
  const float* mask_slopes;
  const float* alibi;
  const float* sinks;
  const int32_t* cache_rows;
  int64_t cache_rows_stride;
  float scale;
  float softcap;
  const char* name;
};

class AttentionLoop {
 public:
  AttentionLoop(const AttentionPlan& plan, const AttentionCall& call, const KernelTable& kernels,
                std::byte* scratch);

  // Attends to all keys of a line, and stores its result.
  void Attend(const Line& line);

  // These two serve where threads share a line's keys. `states` is the line's, [piece][head][row].
  // The first leaves there those of the pieces that begin among `keys`; the second takes some of
  // its rows from there to the result.
  void AttendPieces(const Line& line, Range keys, std::byte* states);
  void Combine(const Line& line, int64_t kv_head, const std::byte* states);

 private:
  void ListRows(const Line& line);
  void StageQueries();
  Range FindVisible(Range keys, Range QueryRow::* found);
  void Clear(std::byte* states) const;
  void Merge(const std::byte* later_states);
  void AttendAll();
  void AttendPiece(Range keys, std::byte* states);
  void AttendBlock(Range block, std::byte* states);
  template <typename Visit>
  void ForEachTile(KvProduct& product, const std::byte* cache, const HeadsView& layout,
                   const KvRows& rows, Range keys, const Visit& visit);
  [[nodiscard]] KvRows RowsOf(Range keys) const;
  [[nodiscard]] KvRows RowsWithoutHidden(Range keys, std::span<int32_t> table) const;
  [[nodiscard]] const std::byte* FirstHead(const std::byte* cache, const HeadsView& layout) const;
  void Store();
  void StoreOrRedo();

  const AttentionPlan& plan_;
  const AttentionShape& problem_;
  const AttentionScratch& places_;
  const AttentionCall& call_;
  std::byte* scratch_;
  Feed queries_;
  KvProduct scores_;
  KvProduct values_;
  SoftmaxFunction* weigh_;
  SoftmaxFunction* merge_;
  SoftmaxFunction* store_;
  SoftmaxArgs softmax_;

  Line line_ = {};
  std::span<QueryRow> rows_;  // [KV head][row]
  const int32_t* cache_rows_ = nullptr;
  bool zeroes_hidden_values_ = false;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ATTENTION_ATTENTION_LOOP_H_
