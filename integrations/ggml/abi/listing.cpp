#include "ggml/abi/listing.h"

#include <utility>

#include "ggml/abi/probe.h"
#include "ggml/abi/slots.h"

namespace innertile::ggml {
namespace {

struct State {
  BufferType* own;
  std::vector<BufferType*> types;  // ends with a null
  bool (*supports)(BufferType*, const Tensor&);

  GetProcAddress* find;
  bool (*takes_type)(Device*, BufferType*);
  bool (*takes_node)(Device*, const Tensor*);
};

// It is never destroyed, since ggml calls through it until the process ends.
State& state = *new State();

BufferType** ExtraTypes(Device* /*device*/) { return state.types.data(); }

void* Find(Registry* registry, const char* name) {
  return name == std::string_view(kGetExtraBufferTypes) ? Slot(ExtraTypes)
                                                        : state.find(registry, name);
}

bool TakesType(Device* device, BufferType* type) {
  return type == state.own || state.takes_type(device, type);
}

bool TakesNode(Device* device, const Tensor* node) {
  return HasSourceIn(state.own, *node) ? state.supports(state.own, *node)
                                       : state.takes_node(device, node);
}

void*& TypeJudgeOf(Device* device, BufferType* type) {
  const Host& host = TheHost();
  const std::string what = "a device's function that accepts buffer types";
  if (host.dev_supports_buft == nullptr) ThrowNotFound(what);
  Table recorders = TableOfRecorders();
  auto* probe = reinterpret_cast<Device*>(recorders.data());
  return WordsOf(device)[SlotOf(what, Record([&] { host.dev_supports_buft(probe, type); }),
                                {Word(probe), Word(type)})];
}

template <typename Function>
Function* Replace(void*& slot, Function* function) {
  return reinterpret_cast<Function*>(std::exchange(slot, Slot(function)));
}

}  // namespace

bool HasSourceIn(const BufferType* type, const Tensor& node) {
  return std::ranges::any_of(node.sources(), [&](const Tensor* source) {
    return source != nullptr && source->buffer() != nullptr &&
           TheHost().buffer_get_type(source->buffer()) == type;
  });
}

void ListFirst(BufferType* own, std::span<BufferType* const> others,
               bool (*supports)(BufferType*, const Tensor& node)) {
  const Host& host = TheHost();
  void*& finder = FinderOf(host.cpu_registry);
  void*& type_judge = TypeJudgeOf(host.cpu, own);
  void*& node_judge = NodeJudgeOf(host.cpu);
  state = {.own = own, .types = {own}, .supports = supports};
  state.types.insert(state.types.end(), others.begin(), others.end());
  state.types.push_back(nullptr);
  state.takes_type = Replace(type_judge, TakesType);
  state.takes_node = Replace(node_judge, TakesNode);
  state.find = Replace(finder, Find);
}

}  // namespace innertile::ggml
