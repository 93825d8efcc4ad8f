// The ways in. The plug-in brings no device: it adds a buffer type to ggml's CPU backend, so graphs
// stay in one piece and on ggml's own threads.
#include <stdexcept>

#include "buffer.h"
#include "graph.h"
#include "host.h"
#include "other_types.h"
#include "placement.h"

namespace innertile::ggml {
namespace {

void AddBufferType() {
  const Host& host = TheHost();
  BufferType* type = MakeBufferType(TheHooks());
  BufferTypes& types = host.buffer_types();
  types.insert(types.begin(), type);
  if (host.offered_buffer_types(host.cpu)[0] != type) {
    types.erase(types.begin());
    throw std::runtime_error("the plug-in must be loaded before the first model");
  }
  for (BufferType* other : types) {
    if (other != nullptr && other != type) Restrain(*other, MustStayMapped);
  }
}

bool TryToJoin(const void* caller) {
  try {
    ConnectToHost(caller);
    if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
    AddBufferType();
    return true;
  } catch (const std::exception& error) {
    Log(LogLevel::kWarning, std::string("stepping aside: ") + error.what());
    return false;
  }
}

// llama.cpp's programs load their backends more than once.
bool Join(const void* caller) {
  static const bool joined = TryToJoin(caller);
  return joined;
}

}  // namespace
}  // namespace innertile::ggml

// NOLINTBEGIN(readability-identifier-naming): ggml and llama.cpp name these.

// ggml asks this first. After a 0 it goes on without the plug-in, whatever its release.
extern "C" INNERTILE_API int ggml_backend_score() {
  return innertile::ggml::Join(__builtin_return_address(0)) ? 1 : 0;
}

extern "C" INNERTILE_API void* ggml_backend_init() {
  using innertile::ggml::Device;
  using innertile::ggml::Registry;
  if (!innertile::ggml::Join(__builtin_return_address(0))) return nullptr;
  static Registry registry = {.api_version = innertile::ggml::TheHost().release->api_version,
                              .name = [](Registry*) { return "Innertile"; },
                              .device_count = [](Registry*) { return size_t{0}; },
                              .device = [](Registry*, size_t) -> Device* { return nullptr; }};
  return &registry;
}

// The way in by LD_PRELOAD. Most of llama.cpp's programs read GGML_BACKEND_PATH only in builds that
// load every backend at run time, but all of them call this before their first model.
extern "C" INNERTILE_API void llama_backend_init() {
  void* original =
      innertile::ggml::FindOverridden("llama_backend_init", __builtin_return_address(0));
  if (original == nullptr) return;
  reinterpret_cast<void (*)()>(original)();
  innertile::ggml::Join(original);
}

// NOLINTEND(readability-identifier-naming)
