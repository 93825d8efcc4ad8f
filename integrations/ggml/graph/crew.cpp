#include "ggml/graph/crew.h"

#include <optional>

#include "platform/spin.h"

namespace innertile::ggml {
namespace {

// A thread that takes longer may have been descheduled, and could use the waiting one's core.
constexpr int64_t kSpinNanoseconds = 200'000;

}  // namespace

void Crew::Post(void* crew, int32_t threads, void (*work)(void*), void* argument) {
  Crew& self = *static_cast<Crew*>(crew);
  self.work_ = work;
  self.argument_ = argument;
  self.threads_ = threads;
  self.state_ += kOnePost + kOpen;
  NotifyAll(self.state_);
  work(argument);
  self.state_ -= kOpen;
  Await(self.state_, kSpinNanoseconds, [](uint32_t state) { return (state & kWorking) == 0; });
}

void Crew::Dismiss(int helpers, bool verdict) {
  if (helpers == 0) return;
  verdict_ = verdict;
  helpers_left_ = helpers;
  state_ += kDismissed;
  NotifyAll(state_);
}

bool Crew::Help(int thread) {
  std::optional<uint32_t> served;
  const auto is_news = [&](uint32_t state) {
    return (state & kDismissed) != 0 || ((state & kOpen) != 0 && state / kOnePost != served);
  };
  for (uint32_t state = state_; (state & kDismissed) == 0; state = state_) {
    if (!is_news(state)) {
      Await(state_, kSpinNanoseconds, is_news);
    } else if (state_.compare_exchange_weak(state, state + 1)) {
      served = state / kOnePost;
      if (thread < threads_) work_(argument_);
      if ((--state_ & (kOpen | kWorking)) == 0) NotifyAll(state_);
    }
  }
  const bool verdict = verdict_;
  if (--helpers_left_ == 0) state_ -= kDismissed;
  return verdict;
}

}  // namespace innertile::ggml
