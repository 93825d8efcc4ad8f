// The ways in on Linux: as a backend, and by LD_PRELOAD.
#include <map>
#include <mutex>
#include <string_view>

#include "ggml/plugin.h"
#include "innertile/innertile.h"
#include "platform/os.h"

namespace innertile::ggml {
namespace {

// llama.cpp asks for a function before each graph. A process may hold several copies of ggml.
GetProcAddress* OriginalFor(Registry* registry, const void* caller) {
  static std::mutex mutex;
  static auto* originals = new std::map<Registry*, void*>;  // graphs may run during exit
  std::unique_lock lock(mutex);
  void*& original = (*originals)[registry];
  if (original == nullptr) {
    lock.unlock();  // the lookup takes the loader's lock, whose holder may come here
    const os::ErrnoKeeper keeper;
    void* found = Library(registry).Find(kGetProcAddress);
    // A registry on the heap lies in no library.
    if (found == nullptr) found = Library(caller).FindOriginal(kGetProcAddress);
    lock.lock();
    original = found;
  }
  return reinterpret_cast<GetProcAddress*>(original);
}

}  // namespace

// The loader has bound the library, or the plug-in would not be running.
void RequireInnertile() {}

}  // namespace innertile::ggml

// NOLINTBEGIN(readability-identifier-naming): ggml and llama.cpp name these.

// ggml asks this first. After a 0 it goes on without the plug-in, whatever its release.
extern "C" INNERTILE_API int ggml_backend_score() {
  return innertile::ggml::LoadAsBackend(__builtin_return_address(0)) == nullptr ? 0 : 1;
}

extern "C" INNERTILE_API void* ggml_backend_init() {
  return innertile::ggml::LoadAsBackend(__builtin_return_address(0));
}

// The way in by LD_PRELOAD. A program asks the CPU backend for its extra buffer types before it
// loads a model, or else for a function that makes or sets its threads before it computes.
extern "C" INNERTILE_API void* ggml_backend_reg_get_proc_address(
    innertile::ggml::Registry* registry, const char* name) {
  namespace ggml = innertile::ggml;
  const void* caller = __builtin_return_address(0);
  ggml::GetProcAddress* original = ggml::OriginalFor(registry, caller);
  if (original == nullptr) return nullptr;
  const std::string_view wanted = name;
  if ((wanted == ggml::kGetExtraBufferTypes || wanted == ggml::kSetThreads ||
       wanted == ggml::kNewPool) &&
      original(registry, ggml::kGetExtraBufferTypes) != nullptr) {
    ggml::Join(registry, caller);
  }
  return original(registry, name);
}

// The way in where ggml itself is preloaded ahead of the plug-in, and so hides the last.
extern "C" INNERTILE_API void llama_backend_init() {
  namespace ggml = innertile::ggml;
  void* original = ggml::Library(__builtin_return_address(0)).FindOriginal("llama_backend_init");
  if (original == nullptr) return;
  reinterpret_cast<void (*)()>(original)();
  ggml::Join(ggml::FindCpuRegistry(ggml::Library(original)), original);
}

// NOLINTEND(readability-identifier-naming)
