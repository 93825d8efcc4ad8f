#include "runtime/compiled_job.h"

#include <algorithm>
#include <new>
#include <string>

#include "model/arithmetic.h"
#include "plan/plan.h"
#include "runtime/os.h"

namespace innertile {
namespace {

// Each strip reads, and may pack, all of the operand that it does not divide. So strips run across
// the longer side of C.
bool SplitsM(const CompiledCall& call) { return call.m > call.n; }

Workload WorkloadOf(const KernelDescriptor& kernel, const CompiledCall& call) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t units =
      SplitsM(call) ? CeilDiv(call.m, kernel.tile_m) : CeilDiv(call.n, kernel.tile_n);
  const double cycles =
      real(call.m) * real(call.n) * (real(call.k + 8) / real(kernel.products_per_cycle));
  const double shared_bytes = real(std::min(call.m, call.n)) * real(call.k * kernel.input_bytes);
  return {units, units, cycles / real(units), 500 + shared_bytes / 16};
}

class CompiledJob final : public Work {
 public:
  CompiledJob(const KernelDescriptor& kernel, const CompiledCall& call, int threads,
              Reporter& reporter, const CallRecord& record)
      : kernel_(kernel),
        call_(call),
        schedule_(WorkloadOf(kernel, call), threads),
        scratch_stride_(RoundUp(kernel.scratch_bytes, 4 * kKiB)),
        scratch_(threads * scratch_stride_),
        reporter_(reporter),
        record_(record) {}

  [[nodiscard]] int Chunks() const override { return schedule_.Chunks(); }

  void Run(int chunk, int thread) override {
    const int64_t start = reporter_.IsTracing() ? os::Nanoseconds() : 0;
    Compute(schedule_.Chunk(chunk), scratch_.Data() + thread * scratch_stride_);
    try {
      if (reporter_.IsTracing()) {
        reporter_.TraceChunk(record_, "multiply", chunk, start, os::Nanoseconds());
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the product matters more
    }
  }

 private:
  void Compute(Range tiles, std::byte* scratch) const {
    const auto [m, n, k, a, b, c, operands] = call_;
    if (kernel_.whole != nullptr) return kernel_.whole(a, b, c, operands);
    KernelPart part = {m, n, k, 0, m, 0, n, scratch};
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
  Schedule schedule_;
  int64_t scratch_stride_;
  ScratchLease scratch_;
  Reporter& reporter_;
  const CallRecord& record_;
};

}  // namespace

void RunCompiled(const KernelDescriptor& kernel, const CompiledCall& call, Threads threads,
                 Reporter& reporter) {
  const bool reports = reporter.IsOn();
  if (kernel.whole != nullptr && !reports)
    return kernel.whole(call.a, call.b, call.c, call.operands);
  const Workload work = WorkloadOf(kernel, call);
  const double cycles = work.unit_cycles * static_cast<double>(work.units);
  threads.count = static_cast<int>(std::min<int64_t>(UsefulThreads(cycles, threads.count),
                                                     kernel.whole == nullptr ? work.units : 1));
  threads.is_brief = cycles < kWakingCycles;
  const CallRecord record = {nullptr, reports ? reporter.NextSerial() : 0, call.m, call.n, call.k};
  const int64_t start = reports ? os::Nanoseconds() : 0;
  const Team team(threads);
  CompiledJob job(kernel, call, team.Size(), reporter, record);
  team.Run(job);
  if (!reporter.IsVerbose()) return;
  using std::to_string;
  Reporter::PrintCall(record,
                      std::string(kernel.plan) + " called=" + to_string(call.m) + "x" +
                          to_string(call.n) + "x" + to_string(call.k) +
                          " threads=" + to_string(team.Size()),
                      os::Nanoseconds() - start);
}

}  // namespace innertile
