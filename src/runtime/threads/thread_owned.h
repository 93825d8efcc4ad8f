// What a thread keeps between calls. A thread_local object would do, but glibc aborts if it has no
// memory to register the destructor, and runs it before others that may still multiply.
#ifndef INNERTILE_RUNTIME_THREAD_OWNED_H_
#define INNERTILE_RUNTIME_THREAD_OWNED_H_

#include <new>

#include "platform/os.h"

namespace innertile {

// Each thread has one T, so each use needs a type of its own.
template <typename T>
class ThreadOwned final : os::ThreadCleanup {
 public:
  // Null if there is no memory for it.
  static T* Get() {
    ThreadOwned* owner = current != nullptr ? current : Create();
    return owner == nullptr ? nullptr : &owner->value_;
  }

 private:
  [[gnu::cold]] static ThreadOwned* Create() {
    current = new (std::nothrow) ThreadOwned;
    if (current != nullptr && !os::AtThreadExit(*current)) current->Run();
    return current;
  }

  void Run() override {
    current = nullptr;
    delete this;
  }

  static inline thread_local ThreadOwned* current = nullptr;
  T value_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_THREAD_OWNED_H_
