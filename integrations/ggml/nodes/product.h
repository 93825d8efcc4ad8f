// ggml's two products as Innertile problems. With the innermost dimension first:
//
//   MUL_MAT     W[K,N,a2,a3]  X[K,M,b2,b3]          D[N,M,b2,b3]   plane i of X takes W's i/(b/a)
//   MUL_MAT_ID  W[K,N,E]      X[K,R,T]     ids[U,T] D[N,U,T]       slot u takes X's row u mod R
//
// W need not be a weight: without flash attention it is the K or the V cache.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_PRODUCT_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_PRODUCT_H_

#include <optional>

#include "ggml/weights/matrices.h"

namespace innertile::ggml {

struct Product {
  Array w;
  Array x;
  Array ids;  // empty for a MUL_MAT
  Array d;
  Matrices matrices;  // W's
  const Tensor* weight;

  [[nodiscard]] const char* Name() const { return weight->root().name(); }
  [[nodiscard]] bool IsRouted() const { return ids.type != 0; }
  // Whether its quantized activations can pass to or from another product.
  [[nodiscard]] bool CanShareActivations() const {
    return !IsRouted() && matrices.count == 1 && w.IsBlockFormat();
  }
};

// Empty unless the node is a product that Innertile serves, wherever its operands lie.
std::optional<Product> ProductOf(const Tensor& node);

// A product's problem, with the arrays that it points to. The caller adds weights and threads.
struct Problem {
  explicit Problem(const Product& product);
  Problem(const Problem&) = delete;

  innertile_problem problem = innertile_problem_init();
  innertile_routing routing = {};
  Extents batch_shape = {}, a_batch = {}, b_batch = {}, c_batch = {};
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_PRODUCT_H_
