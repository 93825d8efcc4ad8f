// Compiled kernels, by problem. A kernel lives while it is among those used last or a caller holds
// it, so memory is bounded by what callers keep.
#ifndef INNERTILE_JIT_CACHE_H_
#define INNERTILE_JIT_CACHE_H_

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <utility>

namespace innertile::jit {

using Code = std::shared_ptr<const void>;

class Cache {
 public:
  explicit Cache(size_t capacity) : capacity_(capacity) {}

  // Threads compile side by side. Two that want the same new kernel both compile it, and one wins.
  const void* Acquire(const std::string& key, const std::function<Code()>& compile);
  void Release(const void* kernel);

  // These surround fork(), so that the child inherits no lock that another thread holds.
  void Pause();
  void Resume(bool in_child);

 private:
  struct Held {
    Code code;
    size_t count;
  };

  const void* HoldIfCached(const std::string& key);

  size_t capacity_;
  // glibc lets readers overtake a waiting writer. So a compile passes this on its way in, and a
  // fork holds it while it waits for the compiles in hand.
  std::mutex turnstile_;
  std::shared_mutex compiling_;
  std::mutex mutex_;
  std::list<std::pair<std::string, Code>> recent_;  // the latest first
  std::unordered_map<std::string_view, decltype(recent_)::iterator> by_key_;
  std::unordered_map<const void*, Held> held_;
};

}  // namespace innertile::jit

#endif  // INNERTILE_JIT_CACHE_H_
