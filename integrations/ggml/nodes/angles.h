// The cosines and sines of a ROPE node. Its many parameters are left to ggml, which is asked to
// turn one head of pairs (1, 0). All the heads of all the layers then share the result.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_ANGLES_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_ANGLES_H_

#include <list>
#include <optional>
#include <vector>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

struct Pairing {
  innertile_row_operation operation;
  int64_t columns;
};

// The result is empty for a mode that is new to the plug-in.
std::optional<Pairing> PairingOf(const Tensor& rope);

class Angles {
 public:
  // The result has the node's shape, and lasts until a few other tables have been asked for.
  Array Of(const Tensor& rope);

 private:
  struct Table {
    std::vector<std::byte> key;  // all that the values depend on
    std::vector<float> values;
  };

  std::list<Table> tables_;  // the latest to be used is first
  std::vector<std::byte> key_;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_ANGLES_H_
