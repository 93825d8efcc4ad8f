// An array named on the command line: a .npy file, or model.gguf:TENSOR.
#ifndef INNERTILE_TOOLS_INNERTILE_MATMUL_OPERAND_H_
#define INNERTILE_TOOLS_INNERTILE_MATMUL_OPERAND_H_

#include <string>

#include "innertile/innertile.h"
#include "io/array.h"

namespace innertile::tools {

struct Operand {
  std::string argument;     // as typed
  std::string tensor_name;  // empty for a .npy file
  innertile_type type = 0;  // 0 for a NumPy type that cannot be multiplied
  std::string type_name;
  // For a block format the shape counts values, but the elements and strides are bytes.
  io::Array array;

  [[nodiscard]] bool IsTensor() const { return !tensor_name.empty(); }
  [[nodiscard]] bool IsQuantized() const { return type != array.element->type; }

  // "a.npy (128×768)" and "a.npy (float32)", for messages.
  [[nodiscard]] std::string WithShape() const;
  [[nodiscard]] std::string WithType() const;
};

Operand LoadOperand(const std::string& argument);

// As LoadOperand, for an option whose values are read one by one: refuses block formats.
Operand LoadPlainOperand(const std::string& argument);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_MATMUL_OPERAND_H_
