#include "jit/cache.h"

namespace innertile::jit {

const void* Cache::HoldIfCached(const std::string& key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  recent_.splice(recent_.begin(), recent_, found->second);
  const Code& code = found->second->second;
  ++held_.try_emplace(code.get(), Held{code, 0}).first->second.count;
  return code.get();
}

const void* Cache::Acquire(const std::string& key, const std::function<Code()>& compile) {
  if (const std::scoped_lock lock(mutex_); const void* kernel = HoldIfCached(key)) return kernel;
  std::unique_lock entering(turnstile_);
  const std::shared_lock no_fork(compiling_);
  entering.unlock();
  Code code = compile();
  const std::scoped_lock lock(mutex_);
  if (!by_key_.contains(key)) {
    recent_.emplace_front(key, std::move(code));
    by_key_.emplace(recent_.front().first, recent_.begin());
  }
  const void* kernel = HoldIfCached(key);
  for (; recent_.size() > capacity_; recent_.pop_back()) by_key_.erase(recent_.back().first);
  return kernel;
}

void Cache::Release(const void* kernel) {
  const std::scoped_lock lock(mutex_);
  const auto found = held_.find(kernel);
  if (found != held_.end() && --found->second.count == 0) held_.erase(found);
}

void Cache::Pause() {
  turnstile_.lock();
  compiling_.lock();
  mutex_.lock();
}

void Cache::Resume(bool in_child) {
  mutex_.unlock();
  // A write lock knows its owner by a thread id, which the child does not share.
  if (in_child) {
    std::construct_at(&compiling_);
  } else {
    compiling_.unlock();
  }
  turnstile_.unlock();
}

}  // namespace innertile::jit
