// The work of `innertile matmul`: files in, one call of the library, a file out.
#ifndef INNERTILE_TOOLS_INNERTILE_MATMUL_MATMUL_H_
#define INNERTILE_TOOLS_INNERTILE_MATMUL_MATMUL_H_

#include <cstdint>
#include <optional>
#include <string>

#include "innertile/innertile.h"
#include "innertile/matmul/product_layout.h"

namespace innertile::tools {

struct MatmulRequest {
  std::string a;
  std::string b;
  std::string output;
  Transposes transposes;
  double alpha = 1;
  double beta = 1;  // of `c`, if there is one
  std::optional<std::string> c;
  std::optional<std::string> scale;
  std::optional<std::string> bias;
  std::optional<std::string> ids;
  innertile_activation activation = INNERTILE_ACTIVATION_NONE;
  std::optional<innertile_type> result_type;
  int32_t threads = 0;
};

// Throws std::runtime_error with one line that names the file and the cause, and then leaves the
// output as it was.
void RunMatmul(const MatmulRequest& request);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_MATMUL_MATMUL_H_
