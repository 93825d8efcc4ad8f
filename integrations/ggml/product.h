// ggml's two products as Innertile problems. With the innermost dimension first:
//
//   MUL_MAT     W[K,N,a2,a3]  X[K,M,b2,b3]          D[N,M,b2,b3]   plane i of X takes W's i/(b/a)
//   MUL_MAT_ID  W[K,N,E]      X[K,R,T]     ids[U,T] D[N,U,T]       slot u takes X's row u mod R
#ifndef INNERTILE_INTEGRATIONS_GGML_PRODUCT_H_
#define INNERTILE_INTEGRATIONS_GGML_PRODUCT_H_

#include "abi.h"
#include "weight.h"

namespace innertile::ggml {

bool IsProduct(const Tensor& node);
// Whether Innertile can take this product's other operands, whatever its weight.
bool CanMultiply(const Tensor& node);
// Whether its quantized activations can pass to or from another product.
bool CanShareActivations(const Tensor& node);

// Call it on ggml's first thread, while the others call Help(). `earlier` is null, or a product
// that has the very same activations.
void Multiply(const ComputeParams& params, const Tensor& node, const Packed& packed,
              const Tensor* earlier);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_PRODUCT_H_
