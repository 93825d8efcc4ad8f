#include "measure/team.h"

#include "platform/spin.h"

namespace innertile::measure {
namespace {

void AwaitChange(const std::atomic<uint32_t>& value, uint32_t old) {
  constexpr int64_t kSpinNanoseconds = 1'000'000;
  Await(value, kSpinNanoseconds, [old](uint32_t seen) { return seen != old; });
}

}  // namespace

Team::Team(int threads) {
  for (int member = 1; member < threads; ++member) {
    workers_.emplace_back([this, member] { Serve(member); });
  }
}

Team::~Team() {
  task_ = nullptr;
  ++generation_;
  NotifyAll(generation_);
  for (std::thread& worker : workers_) worker.join();
}

void Team::Run(const std::function<void(int)>& task) {
  task_ = &task;
  finished_ = 0;
  ++generation_;
  NotifyAll(generation_);
  task(0);
  for (uint32_t seen = finished_; seen < workers_.size(); seen = finished_) {
    AwaitChange(finished_, seen);
  }
  task_ = nullptr;
}

void Team::Share(int64_t count, const std::function<void(int64_t)>& task) {
  std::atomic<int64_t> next = 0;
  Run([&](int) {
    for (int64_t i = next++; i < count; i = next++) task(i);
  });
}

void Team::Wake() {
  // The caller may fall asleep during the first, while it waits for a slow riser.
  for (int i = 0; i < 2; ++i) Run([](int) {});
}

void Team::Serve(int member) {
  for (uint32_t seen = 0;; ++seen) {
    AwaitChange(generation_, seen);
    if (task_ == nullptr) return;
    (*task_)(member);
    ++finished_;
    NotifyAll(finished_);
  }
}

}  // namespace innertile::measure
