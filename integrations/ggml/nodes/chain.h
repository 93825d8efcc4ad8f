// The nodes that work a row at a time, as Innertile's row steps: norms, activations, gates, sums,
// products, RoPE and copies. One node gives a short chain, and graph/joins.h makes longer ones.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_CHAIN_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_CHAIN_H_

#include <optional>
#include <span>
#include <vector>

#include "ggml/abi/operations.h"
#include "ggml/nodes/angles.h"
#include "ggml/nodes/threads.h"

namespace innertile::ggml {

// This is what innertile_rows() takes.
inline constexpr size_t kMostLinks = 16;

struct Link {
  innertile_row_operation operation;
  Array operand = {};  // this and the weight have the chain's shape, if they exist
  Array weight = {};
  float first = 0;
  float second = 0;
  int64_t columns = 0;
  const Tensor* rope = nullptr;  // the node whose angles are the operand
};

struct Chain {
  Array x;
  Array out;
  std::vector<Link> links;
  const char* name;

  // Whether out lies apart from each input, or is that very input.
  [[nodiscard]] bool CanRun() const;
};

struct TwoChains {
  Chain first;
  Chain second;
};

struct ChainKind {
  Operation operation;
  // Adds the node's links, and may change x and out. False leaves the node to ggml.
  bool (*describe)(const Tensor& node, Chain& chain);
};

std::span<const ChainKind> ChainKinds();

// The result is empty unless the node is one of those that Innertile serves.
std::optional<Chain> ChainOf(const Tensor& node);

// `angles` may be null if no link rotates.
innertile_status Run(const Chain& chain, const Threads& threads, Angles* angles = nullptr);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_CHAIN_H_
