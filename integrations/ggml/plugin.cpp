// The ways in. The plug-in brings no device: it hooks into ggml's CPU backend, so graphs stay in
// one piece.
#include <map>
#include <mutex>
#include <string_view>

#include "common/tally.h"
#include "ggml/abi/probe.h"
#include "ggml/checks/self_check.h"
#include "ggml/graph/devices.h"
#include "ggml/graph/node_hook.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/placement.h"
#include "platform/os.h"
#include "platform/settings.h"

namespace innertile::ggml {
namespace {

void Install(Registry* cpu_registry, const void* caller) {
  if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
  os::AskLoader([&] { ConnectToHost(cpu_registry, Library(caller)); });
  LearnTensorLayout();
  LearnOperations();
  Attach(OwnBufferType(), {.supports = AnswerOffer, .plan = PlanNode, .compute = ComputeNode});
  CheckAgainstGgml();
  TakeProductsFromBlas();
  if (const char* reason = FinishAttaching()) TheService().reason_for_no_copies = reason;
  TheService().is_checking = false;
}

void RecordInTally(std::string_view reason_for_stepping_aside) {
  Tally* tally = TheTally();
  if (tally == nullptr) return;
  ++tally->processes_with_ggml;
  auto& text = tally->reason_for_stepping_aside;
  reason_for_stepping_aside.copy(text.data(), text.size() - 1);
}

void StepAside(const std::string& reason) {
  TheService().operations.clear();
  Detach();
  Notice("stepping aside: " + reason);
  RecordInTally(reason);
}

bool TryToJoin(Registry* cpu_registry, const void* caller) {
  if (!SwitchIn("INNERTILE_GGML").value_or(true)) {
    RecordInTally("INNERTILE_GGML turns it off");
    return true;
  }
  try {
    if (cpu_registry == nullptr)
      throw std::runtime_error("ggml's CPU backend is hidden, or is not loaded yet");
    Install(cpu_registry, caller);
    RecordInTally("");
    return true;
  } catch (const std::exception& error) {
    StepAside(error.what());
    return false;
  }
}

// Programs load their backends more than once. False if the plug-in has stepped aside.
bool Join(Registry* cpu_registry, const void* caller) {
  const os::ErrnoKeeper keeper;
  static const bool kHasJoined = TryToJoin(cpu_registry, caller);
  return kHasJoined;
}

// Null if there is none.
Registry* FindCpuRegistry(const Library& ggml) {
  Device* (*device_by_type)(int) = nullptr;
  Registry* (*registry_of)(Device*) = nullptr;
  ggml.BindOptional(device_by_type, "ggml_backend_dev_by_type");
  ggml.BindOptional(registry_of, "ggml_backend_dev_backend_reg");
  if (device_by_type == nullptr || registry_of == nullptr) return nullptr;
  Device* cpu = device_by_type(kCpuDevice);
  return cpu == nullptr ? nullptr : registry_of(cpu);
}

// A backend with a name and no devices. Its first word is the version of ggml's interface.
Table MakeRegistry(Registry* cpu_registry, const Library& ggml) {
  const char* (*name_of)(Registry*) = nullptr;
  ggml.Bind(name_of, "ggml_backend_reg_name");
  Table recorders = TableOfRecorders();
  const auto calls = Record([&] { name_of(reinterpret_cast<Registry*>(recorders.data())); });
  Table registry = TableOfZeros();
  registry[0] = WordsOf(cpu_registry)[0];
  registry[SlotOf("a backend's name", calls, {Word(&recorders)})] =
      Slot(+[] { return "Innertile"; });
  return registry;
}

// Null has ggml go on without a backend from the plug-in.
void* LoadAsBackend(const void* caller) {
  const Library ggml(caller);
  Registry* cpu_registry = FindCpuRegistry(ggml);
  if (!Join(cpu_registry, caller) || cpu_registry == nullptr) return nullptr;
  try {
    static Table registry = MakeRegistry(cpu_registry, ggml);
    return &registry;
  } catch (const std::exception&) {
    return nullptr;  // The hooks serve all the same.
  }
}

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
