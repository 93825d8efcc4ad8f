// The --shape and --types arguments, which every tool spells the same way. The parsers throw
// std::runtime_error with a one-line cause.
#ifndef INNERTILE_TOOLS_COMMON_ARGUMENTS_H_
#define INNERTILE_TOOLS_COMMON_ARGUMENTS_H_

#include <cstdint>
#include <string_view>

#include "innertile/innertile.h"
#include "model/kernel_descriptor.h"

namespace innertile::tools {

struct Shape {
  int64_t m;
  int64_t n;
  int64_t k;
};

// MxNxK, with x, X, ×, *, commas or spaces between the sizes. A size may be 0; `?` is kDynamic.
Shape ParseShape(std::string_view text, bool allow_dynamic);

struct OperandTypes {
  innertile_type a;
  innertile_type b;
  innertile_type c;
};

// One name for both operands ("f32", "Float32", "int8"), "u8i8", or a block format, whose A is f32.
// C is the default result: f64 for f64, i32 for integers and otherwise f32.
OperandTypes ParseTypes(std::string_view text);

// One type, in any of the spellings that ParseTypes takes.
innertile_type ParseType(std::string_view text);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_COMMON_ARGUMENTS_H_
