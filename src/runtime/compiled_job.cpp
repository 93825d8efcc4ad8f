#include "runtime/compiled_job.h"

#include <algorithm>
#include <string>

#include "model/arithmetic.h"
#include "runtime/memory.h"
#include "runtime/threads/job.h"

namespace innertile {
namespace {

// Each strip reads, and may pack, all of the operand that it does not divide. So strips run across
// the longer side of C.
bool SplitsM(const CompiledCall& call) { return call.m > call.n; }

Workload WorkloadOf(const KernelDescriptor& kernel, const CompiledCall& call) {
  const int64_t units =
      SplitsM(call) ? CeilDiv(call.m, kernel.tile_m) : CeilDiv(call.n, kernel.tile_n);
  const double cycles =
      Real(call.m) * Real(call.n) * (Real(call.k + 8) / Real(kernel.products_per_cycle));
  const double shared_bytes = Real(std::min(call.m, call.n)) * Real(call.k * kernel.input_bytes);
  return {units, units, cycles / Real(units), kChunkCycles + shared_bytes / 16};
}

// Version 1 does not say how much stack it takes.
bool MayNeedDeepStack(const KernelDescriptor& kernel) {
  return kernel.version < 2 || kernel.stack_bytes > kSmallStackBytes;
}

class CompiledJob final : public Job {
 public:
  CompiledJob(const KernelDescriptor& kernel, const CompiledCall& call, int threads,
              Reporter& reporter)
      : Job(reporter, {.m = call.m, .n = call.n, .k = call.k}),
        kernel_(kernel),
        call_(call),
        threads_(threads),
        scratch_(threads * ThreadStride(kernel.scratch_bytes)) {
    AddStage(kCompute, "multiply", WorkloadOf(kernel, call), threads);
  }

 private:
  [[nodiscard]] std::string Describe() const override {
    using std::to_string;
    return std::string(kernel_.plan) + " called=" + to_string(call_.m) + "x" + to_string(call_.n) +
           "x" + to_string(call_.k) + " threads=" + to_string(threads_);
  }

  void Compute(Stage /*stage*/, Range tiles, int thread) const override {
    const auto [m, n, k, a, b, c, operands] = call_;
    if (kernel_.whole != nullptr) return kernel_.whole(a, b, c, operands);
    KernelPart part = {m, n, k, 0,
                       m, 0, n, scratch_.Data() + thread * ThreadStride(kernel_.scratch_bytes)};
    if (SplitsM(call_)) {
      part.m_begin = tiles.begin * kernel_.tile_m;
      part.m_end = std::min(tiles.end * kernel_.tile_m, m);
    } else {
      part.n_begin = tiles.begin * kernel_.tile_n;
      part.n_end = std::min(tiles.end * kernel_.tile_n, n);
    }
    if (tiles.Size() > 0) kernel_.part(a, b, c, operands, &part);
  }

  const KernelDescriptor& kernel_;
  const CompiledCall& call_;
  int threads_;
  ScratchLease scratch_;
};

}  // namespace

void RunCompiled(const KernelDescriptor& kernel, const CompiledCall& call, Threads threads,
                 Reporter& reporter) {
  if (kernel.whole != nullptr && !reporter.IsOn())
    return kernel.whole(call.a, call.b, call.c, call.operands);
  const Workload work = WorkloadOf(kernel, call);
  const double cycles = work.unit_cycles * static_cast<double>(work.units);
  threads.count = static_cast<int>(std::min<int64_t>(UsefulThreads(cycles, threads.count),
                                                     kernel.whole == nullptr ? work.units : 1));
  threads.is_brief = cycles < kWakingCycles;
  threads.needs_deep_stacks = threads.count > 1 && MayNeedDeepStack(kernel);
  const Team team(threads);
  CompiledJob job(kernel, call, team.Size(), reporter);
  team.Run(job);
}

}  // namespace innertile
