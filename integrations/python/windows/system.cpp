#include "python/core/system.h"

#include <exception>
#include <vector>

#include "common/windows/stand_in.h"

namespace innertile::python {

// Windows' OpenMP runtimes lack GNU's entry, so this takes torch_parallel_for, from PyTorch's
// stable C interface. That brings the whole team by itself, and gives each thread a part of a
// range.
void RunOnTorchTeam(uintptr_t entry, int32_t /*team*/, int32_t threads, void (*work)(void*),
                    void* argument) {
  using Body = void (*)(int64_t begin, int64_t end, void* context);
  using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, Body, void* context);
  struct Call {
    void (*work)(void*);
    void* argument;
  } call = {work, argument};
  const Body body = [](int64_t /*begin*/, int64_t /*end*/, void* shared) {
    const Call& joined = *static_cast<Call*>(shared);
    joined.work(joined.argument);
  };
  // If PyTorch fails, this thread does whatever is left.
  if (reinterpret_cast<ParallelFor>(entry)(0, threads, 1, body, &call) != 0) work(argument);
}

// Windows gives large pages only at allocation, and only to a user with a special privilege.
void AdviseOfLargeResult(void* /*data*/, uintptr_t /*bytes*/) {}

}  // namespace innertile::python

// `python -m innertile` calls this through ctypes. The result is false if the program cannot start.
extern "C" __declspec(dllexport) bool StandIn(const wchar_t* path, const wchar_t* const* arguments,
                                              DWORD* status) try {
  std::vector<std::string> words;
  for (; *arguments != nullptr; ++arguments) words.push_back(innertile::os::ToUtf8(*arguments));
  *status = innertile::StandInFor(innertile::os::ToUtf8(path), words);
  return true;
} catch (const std::exception&) {
  return false;
}
