// What Innertile does for a node. Each kind of work has a file beside this one, which recognizes
// its nodes and makes the calls.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_WORK_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_WORK_H_

#include <variant>

#include "ggml/nodes/attention.h"
#include "ggml/nodes/convolution.h"
#include "ggml/nodes/moves.h"
#include "ggml/nodes/multiplier.h"
#include "ggml/nodes/ranking.h"
#include "ggml/nodes/recurrence.h"

namespace innertile::ggml {

struct LeftToGgml {};

using Work = std::variant<LeftToGgml, Product, Attention, Recurrence, Convolution, Chain, TwoChains,
                          IndexedRows, Ranking>;

Work WorkOf(const Tensor& node);

// Brings to ggml's layout each packed weight that the node reads or writes, but for a product's W.
void MakePlain(const Tensor& node, bool is_product);

struct Cost {
  double bytes;
  double operations;  // 0 where moving the bytes is all that counts
};

Cost CostOf(const Work& work, const Tensor& node);

// Keeps what one node can pass to a later one. Graphs that run at once have different computers.
class Computer {
 public:
  // Gives null, or why the work is not done. Multiplier::Multiply() explains the last argument.
  const char* Compute(const Work& work, const Threads& threads,
                      bool shares_activations = false) noexcept;

 private:
  Multiplier multiplier_;
  Angles angles_;
  std::vector<float> scratch_;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_WORK_H_
