// An n-dimensional array as NumPy sees it, over memory that something else owns.
#ifndef INNERTILE_TOOLS_IO_ARRAY_H_
#define INNERTILE_TOOLS_IO_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "innertile/innertile.h"

namespace innertile::io {

// An element type is one of NumPy's types of numbers. Those that Innertile cannot multiply still
// serve as ids, scales and biases.
struct ElementType {
  std::string_view name;  // NumPy's
  char kind;              // NumPy's letter: b, i, u, f, c, or V for bfloat16
  int64_t bytes;
  innertile_type type;               // 0 where innertile.h has no such type
  double (*load)(const std::byte*);  // gives only the real part of a complex number

  [[nodiscard]] bool IsComplex() const { return kind == 'c'; }
};

// The result is null if there is no such type.
const ElementType* FindElementType(char kind, int64_t bytes);
const ElementType* FindElementType(innertile_type type);
const ElementType* FindElementType(std::string_view name);

struct Array {
  const ElementType* element = nullptr;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;     // in elements
  const std::byte* data = nullptr;  // in the host's byte order, at any alignment
  std::shared_ptr<const void> owner;
};

// The result is empty if a size is negative or their product, zeros aside, passes 2^59. So no
// stride, offset or size in bytes of an array that has a count can overflow.
std::optional<int64_t> CountElements(std::span<const int64_t> shape);

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> shape);

// Gives text such as "128×768", or "scalar".
std::string FormatShape(std::span<const int64_t> shape);

// Both give the elements in row-major order. The second drops imaginary parts.
void CopyElements(const Array& array, std::byte* destination);
std::vector<double> ToDoubles(const Array& array);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_ARRAY_H_
