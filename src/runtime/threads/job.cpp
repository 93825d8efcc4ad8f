#include "runtime/threads/job.h"

#include <new>

#include "platform/os.h"

namespace innertile {

Job::Job(Reporter& reporter, const CallRecord& record) : record_(record) {
  if (!reporter.IsOn()) return;
  reporter_ = &reporter;
  record_.serial = reporter.NextSerial();
  start_ = os::Nanoseconds();
}

void Job::AddStage(Stage stage, const char* name, const Workload& work, int threads) {
  stages_[stage].name = name;
  stages_[stage].schedule = Schedule(work, threads);
  const int end_chunk = FirstChunk(stage) + stages_[stage].schedule.Chunks();
  for (int later = stage; later <= kCombine; ++later) stages_[later].end_chunk = end_chunk;
}

void Job::AddLightStage(Stage stage, const char* name, const Workload& work, int threads) {
  AddStage(stage, name, work, UsefulThreads(4 * Real(work.units) * work.unit_cycles, threads));
}

void Job::Run(int chunk, int thread) {
  const int64_t start = reporter_ == nullptr ? 0 : os::Nanoseconds();
  const Stage stage = StageOf(chunk);
  Compute(stage, stages_[stage].schedule.Chunk(chunk - FirstChunk(stage)), thread);
  if (reporter_ != nullptr) Report(chunk, start);
}

void Job::Report(int chunk, int64_t start) noexcept {
  const int64_t end = os::Nanoseconds();
  try {
    if (reporter_->IsTracing()) {
      reporter_->TraceChunk(record_, stages_[StageOf(chunk)].name, chunk, start, end);
    }
    if (reporter_->IsVerbose() && reported_.fetch_add(1) + 1 == Chunks()) {
      Reporter::PrintCall(record_, Describe(), end - start_);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the result matters more
  }
}

}  // namespace innertile
