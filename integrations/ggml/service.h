// What the plug-in may do in this process. The checks at load settle it, and then it is only read.
#ifndef INNERTILE_INTEGRATIONS_GGML_SERVICE_H_
#define INNERTILE_INTEGRATIONS_GGML_SERVICE_H_

#include <algorithm>
#include <string>
#include <vector>

#include "ggml/abi/operations.h"
#include "platform/host.h"

namespace innertile::ggml {

struct Service {
  std::vector<const Operation*> operations;
  std::string reason_for_no_copies;  // empty if weights can be packed
  bool has_slots_in_states =
      true;  // an older delta rule keeps snapshots, as nodes/recurrence.h says
  // These are counted at load, before a pool of ggml's can pin the calling thread.
  int cores = UsableCores();

  // While the checks run, nodes are counted here and the user hears nothing of them.
  bool is_checking = true;
  int nodes_checked = 0;

  [[nodiscard]] bool Serves(const Operation& operation) const {
    return std::ranges::count(operations, &operation) > 0;
  }
  [[nodiscard]] bool Takes(const Operation& operation, const Tensor& node) const {
    return Serves(operation) && operation.Understands(node);
  }
};

// Never destroyed: graphs may run during exit.
inline Service& TheService() {
  static auto* service = new Service;
  return *service;
}

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_SERVICE_H_
