#include "ggml/graph/devices.h"

#include <string_view>

#include "ggml/abi/operations.h"
#include "ggml/abi/probe.h"
#include "ggml/abi/slots.h"
#include "ggml/nodes/product.h"

namespace innertile::ggml {
namespace {

bool (*blas_supports)(Device*, const Tensor*);

std::vector<Device*> OtherDevices() {
  const Host& host = TheHost();
  std::vector<Device*> devices;
  if (host.dev_count == nullptr || host.dev_get == nullptr) return devices;
  for (size_t i = 0; i < host.dev_count(); ++i) devices.push_back(host.dev_get(i));
  std::erase(devices, host.cpu);
  return devices;
}

// The CPU backend has a shortcut for a hinted product. Were large ones to go to BLAS instead, a
// token's bits would depend on its batch.
bool BlasSupports(Device* device, const Tensor* node) {
  const Operation* operation = TheOperations().Of(*node);
  const bool is_hinted = operation != nullptr && ParamAt(*node, operation->hint) != 0;
  return blas_supports(device, node) && !is_hinted && !ProductOf(*node);
}

}  // namespace

const char* DeviceThatOffloads(const Tensor& node) {
  for (Device* device : OtherDevices()) {
    if (TheHost().dev_offload_op(device, &node)) return TheHost().dev_name(device);
  }
  return nullptr;
}

void TakeProductsFromBlas() {
  for (Device* device : OtherDevices()) {
    if (TheHost().dev_name(device) != std::string_view("BLAS")) continue;
    void*& slot = NodeJudgeOf(device);
    blas_supports = reinterpret_cast<decltype(blas_supports)>(slot);
    slot = Slot(BlasSupports);
    return;
  }
}

}  // namespace innertile::ggml
