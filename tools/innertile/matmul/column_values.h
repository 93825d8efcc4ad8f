// The values of --scale or --bias, in the type and number that the library reads.
#ifndef INNERTILE_TOOLS_INNERTILE_MATMUL_COLUMN_VALUES_H_
#define INNERTILE_TOOLS_INNERTILE_MATMUL_COLUMN_VALUES_H_

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "innertile/innertile.h"
#include "innertile/matmul/operand.h"

namespace innertile::tools {

// Whether an i32 result can take this as its alpha, beta, scale or bias.
bool IsInt32(double value);

class ColumnValues {
 public:
  ColumnValues() = default;

  // Gives `rows`×`n` values for a result of this type, from one value, one for each column, or
  // that many, of any real type.
  ColumnValues(std::string_view option, const Operand& source, int64_t rows, int64_t n,
               innertile_type result);

  // Null if there are none.
  [[nodiscard]] const void* data() const;

 private:
  std::variant<std::vector<float>, std::vector<double>, std::vector<int32_t>> values_;
};

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_MATMUL_COLUMN_VALUES_H_
