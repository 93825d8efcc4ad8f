#include "innertile/matmul/column_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "io/array.h"

namespace innertile::tools {
namespace {

template <typename T>
std::vector<T> Repeat(const std::vector<double>& values, size_t count) {
  std::vector<T> repeated(count);
  for (size_t i = 0; i < count; ++i) repeated[i] = static_cast<T>(values[i % values.size()]);
  return repeated;
}

}  // namespace

bool IsInt32(double value) {
  return value == std::trunc(value) && value >= std::numeric_limits<int32_t>::min() &&
         value <= std::numeric_limits<int32_t>::max();
}

ColumnValues::ColumnValues(std::string_view option, const Operand& source, int64_t rows, int64_t n,
                           innertile_type result) {
  if (source.array.element->IsComplex()) {
    throw std::runtime_error(
        fmt::format("cannot use {} as {}: it must be real", source.WithType(), option));
  }
  std::vector<int64_t> shape = source.array.shape;
  shape.erase(shape.begin(), std::ranges::find_if(shape, [](int64_t size) { return size != 1; }));
  if (!shape.empty() && shape != std::vector{n} && shape != std::vector{rows, n}) {
    const std::string each = rows > 1 ? fmt::format(", or {}×{}", rows, n) : "";
    throw std::runtime_error(fmt::format(
        "cannot use {} as {}: it needs one value, or a row of {}, one for each column{}",
        source.WithShape(), option, n, each));
  }
  const std::vector<double> values = io::ToDoubles(source.array);
  const auto count = static_cast<size_t>(rows * n);
  if (result == INNERTILE_F64) {
    values_ = Repeat<double>(values, count);
  } else if (result != INNERTILE_I32) {
    values_ = Repeat<float>(values, count);
  } else if (const auto bad = std::ranges::find_if_not(values, IsInt32); bad != values.end()) {
    throw std::runtime_error(
        fmt::format("cannot use {} as {}: an i32 result cannot take its {}; try --out-type f32",
                    source.argument, option, *bad));
  } else {
    values_ = Repeat<int32_t>(values, count);
  }
}

const void* ColumnValues::data() const {
  return std::visit(
      [](const auto& values) -> const void* { return values.empty() ? nullptr : values.data(); },
      values_);
}

}  // namespace innertile::tools
