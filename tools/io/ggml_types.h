// Every tensor type that GGUF files use, so that one which Innertile lacks can still be
// bounds-checked and refused by name.
#ifndef INNERTILE_TOOLS_IO_GGML_TYPES_H_
#define INNERTILE_TOOLS_IO_GGML_TYPES_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "innertile/innertile.h"

namespace innertile::io {

struct GgmlType {
  uint32_t number;  // as stored in files
  std::string_view name;
  int64_t block_values;
  int64_t block_bytes;
  innertile_type type = 0;  // 0 where innertile.h has no such type
};

// The result is empty for a number that ggml has not assigned.
std::optional<GgmlType> FindGgmlType(uint32_t number);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_GGML_TYPES_H_
