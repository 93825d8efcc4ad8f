#include "ggml/plugin.h"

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
  RequireInnertile();
  if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
  os::AskLoader([&] { ConnectToHost(cpu_registry, Library(caller)); });
  LearnTensorLayout();
  LearnOperations();
  Attach(OwnBufferType(), {.supports = AnswerOffer, .plan = PlanNode, .compute = ComputeNode});
  CheckAgainstGgml();
  TakeProductsFromBlas();
  if (const std::string reason = FinishAttaching(); !reason.empty()) {
    TheService().reason_for_no_copies = reason;
  }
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

}  // namespace

bool Join(Registry* cpu_registry, const void* caller) {
  const os::ErrnoKeeper keeper;
  static const bool kHasJoined = TryToJoin(cpu_registry, caller);
  return kHasJoined;
}

Registry* FindCpuRegistry(const Library& ggml) {
  Device* (*device_by_type)(int) = nullptr;
  Registry* (*registry_of)(Device*) = nullptr;
  ggml.BindOptional(device_by_type, "ggml_backend_dev_by_type");
  ggml.BindOptional(registry_of, "ggml_backend_dev_backend_reg");
  if (device_by_type == nullptr || registry_of == nullptr) return nullptr;
  Device* cpu = device_by_type(kCpuDevice);
  return cpu == nullptr ? nullptr : registry_of(cpu);
}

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

}  // namespace innertile::ggml
