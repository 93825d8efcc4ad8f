#include "runtime/attention/attention_job.h"

namespace innertile {

AttentionJob::AttentionJob(const AttentionPlan& plan, const AttentionCall& call,
                           const KernelTable& kernels, int threads, std::byte* scratch,
                           Reporter& reporter)
    : Job(reporter, {call.name, 0, plan.problem.batches * plan.problem.heads * plan.problem.queries,
                     plan.problem.keys, plan.problem.depth, "attention"}),
      plan_(plan),
      call_(call),
      kernels_(kernels),
      threads_(threads),
      scratch_(scratch) {
  AddStage(kCompute, "attend", plan.work, threads);
  if (plan.spans == 1) return;
  constexpr double kMergeCyclesPerByte = 0.2;  // most states come from another core
  AddLightStage(kCombine, "merge",
                {.units = plan.lines * plan.line_heads,
                 .line_units = 1,
                 .unit_cycles = Real(plan.Pieces() * plan.line_rows * plan.scratch.state_pitch) *
                                kMergeCyclesPerByte,
                 .chunk_cycles = kChunkCycles},
                threads);
}

std::byte* AttentionJob::StatesOf(int64_t line) const {
  return scratch_ + threads_ * ThreadStride(plan_.scratch.thread_bytes) +
         line * plan_.Pieces() * plan_.LineStateBytes();
}

void AttentionJob::Compute(Stage stage, Range units, int thread) const {
  AttentionLoop loop(plan_, call_, kernels_,
                     scratch_ + thread * ThreadStride(plan_.scratch.thread_bytes));
  if (stage == kCombine) {
    for (int64_t unit = units.begin; unit < units.end; ++unit) {
      const int64_t number = unit / plan_.line_heads;
      const Line line = plan_.LineAt(number);
      const int64_t kv_head = line.kv_heads.begin + unit % plan_.line_heads;
      if (kv_head < line.kv_heads.end) loop.Combine(line, kv_head, StatesOf(number));
    }
    return;
  }
  const int64_t spans = plan_.spans;
  for (int64_t number = units.begin / spans; number * spans < units.end; ++number) {
    if (spans == 1) {
      loop.Attend(plan_.LineAt(number));
    } else {
      const Range own = {std::max<int64_t>(units.begin - number * spans, 0),
                         std::min(units.end - number * spans, spans)};
      loop.AttendPieces(plan_.LineAt(number), {own.begin * kSpanKeys, own.end * kSpanKeys},
                        StatesOf(number));
    }
  }
}

}  // namespace innertile
