#include "ggml/abi/slots.h"

#include "ggml/abi/probe.h"
#include "ggml/abi/trial.h"

namespace innertile::ggml {

void*& NodeJudgeOf(Device* device) {
  Trial trial;
  const Tensor* node = trial.New(kF32, {1, 1, 1, 1});
  Table recorders = TableOfRecorders();
  auto* probe = reinterpret_cast<Device*>(recorders.data());
  return WordsOf(device)[SlotOf("a device's function that accepts nodes",
                                Record([&] { TheHost().dev_supports_op(probe, node); }),
                                {Word(probe), Word(node)})];
}

void*& FinderOf(Registry* registry) {
  Table recorders = TableOfRecorders();
  auto* probe = reinterpret_cast<Registry*>(recorders.data());
  return WordsOf(registry)[SlotOf("a registry's function that finds others",
                                  Record([&] { TheHost().get_proc_address(probe, kSetThreads); }),
                                  {Word(probe), Word(kSetThreads)})];
}

}  // namespace innertile::ggml
