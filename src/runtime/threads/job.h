// A job is one call, as a list of chunks in up to three stages. A stage's chunks start once those
// of the stages before it are done. Every kind of job is reported and traced here.
#ifndef INNERTILE_RUNTIME_THREADS_JOB_H_
#define INNERTILE_RUNTIME_THREADS_JOB_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "plan/schedule.h"
#include "runtime/report.h"
#include "runtime/threads/chunk_queue.h"

namespace innertile {

// Threads' scratch is apart by a page, since a core's prefetcher runs on to the end of one.
inline int64_t ThreadStride(int64_t bytes) { return RoundUp(bytes, 4 * kKiB); }

class Job : public Work {
 public:
  enum Stage : uint8_t { kPrepare, kCompute, kCombine };

  [[nodiscard]] int Chunks() const final { return stages_[kCombine].end_chunk; }
  [[nodiscard]] int Prerequisites(int chunk) const final { return FirstChunk(StageOf(chunk)); }
  void Run(int chunk, int thread) final;

  [[nodiscard]] const Schedule& ScheduleOf(Stage stage) const { return stages_[stage].schedule; }

 protected:
  // The record's serial number is filled in here.
  Job(Reporter& reporter, const CallRecord& record);
  ~Job() = default;

  // Add the stages in order; one may be left out. The name is for the trace.
  void AddStage(Stage stage, const char* name, const Workload& work, int threads);
  // This adds a stage that is over soon: threads that are already there pay for less work each.
  void AddLightStage(Stage stage, const char* name, const Workload& work, int threads);

  virtual void Compute(Stage stage, Range units, int thread) const = 0;
  [[nodiscard]] virtual std::string Describe() const = 0;

 private:
  struct ScheduledStage {
    const char* name = nullptr;
    Schedule schedule;
    int end_chunk = 0;
  };

  [[nodiscard]] Stage StageOf(int chunk) const {
    if (chunk < stages_[kPrepare].end_chunk) return kPrepare;
    return chunk < stages_[kCompute].end_chunk ? kCompute : kCombine;
  }
  [[nodiscard]] int FirstChunk(Stage stage) const {
    return stage == kPrepare ? 0 : stages_[stage - 1].end_chunk;
  }
  void Report(int chunk, int64_t start) noexcept;

  std::array<ScheduledStage, 3> stages_;
  Reporter* reporter_ = nullptr;  // if there is anything to report
  CallRecord record_;
  int64_t start_ = 0;
  std::atomic<int> reported_ = 0;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_THREADS_JOB_H_
