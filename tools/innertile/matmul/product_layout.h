// From the shapes of two arrays to the sizes and strides of an innertile_problem.
#ifndef INNERTILE_TOOLS_INNERTILE_MATMUL_PRODUCT_LAYOUT_H_
#define INNERTILE_TOOLS_INNERTILE_MATMUL_PRODUCT_LAYOUT_H_

#include <cstdint>
#include <vector>

#include "innertile/innertile.h"
#include "innertile/matmul/operand.h"

namespace innertile::tools {

struct Transposes {
  bool a = false;
  bool b = false;
};

// An array seen as a batch of matrices.
struct Matrices {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  std::vector<int64_t> batch_shape;
  std::vector<int64_t> batch_strides;
};

// A is M×K and B is K×N. A vector is one row of A or one column of B, and a model's tensor, which
// is stored as N×K, is transposed.
struct Factors {
  Matrices a;
  Matrices b;
};

// Throws if the inner sizes differ.
Factors ViewFactors(const Operand& a, const Operand& b, Transposes transposes);

// A, B and a row-major C, all with the same batch shape.
struct ProductLayout {
  Matrices a;
  Matrices b;
  Matrices c;
  std::vector<int64_t> result_shape;
  innertile_routing routing{};  // for experts, with all but `ids` and `epilogue_stride` filled in
};

// By the rules of numpy.matmul.
ProductLayout LayOutProduct(const Operand& a, const Operand& b, Factors factors);

// X [T, K] or [T, R, K], E experts and ids [T, U] give [T, U, N].
ProductLayout LayOutExperts(const Operand& a, const Operand& b, const Operand& ids,
                            const Factors& factors);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_MATMUL_PRODUCT_LAYOUT_H_
