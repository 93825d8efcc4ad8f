// The part of a square result that a product computes. Both triangles hold the diagonal.
#ifndef INNERTILE_MODEL_TRIANGLE_H_
#define INNERTILE_MODEL_TRIANGLE_H_

#include <algorithm>
#include <cstdint>

#include "model/arithmetic.h"

namespace innertile {

// Numbered as the C interface numbers them.
enum class Triangle : uint8_t { kWhole, kLower, kUpper };

constexpr Triangle Transposed(Triangle triangle) {
  if (triangle == Triangle::kWhole) return triangle;
  return triangle == Triangle::kLower ? Triangle::kUpper : Triangle::kLower;
}

// Those of `columns` in which any of the rows has an element. The size may be negative.
constexpr Range TouchedColumns(Triangle triangle, Range rows, Range columns) {
  if (triangle == Triangle::kLower) columns.end = std::min(columns.end, rows.end);
  if (triangle == Triangle::kUpper) columns.begin = std::max(columns.begin, rows.begin);
  return columns;
}

// How many elements lie in the first so many rows and columns.
constexpr double ElementsIn(Triangle triangle, int64_t rows, int64_t columns) {
  if (triangle == Triangle::kWhole) return Real(rows) * Real(columns);
  const double side = Real(std::min(rows, columns));
  return side * (Real(triangle == Triangle::kLower ? rows : columns) - (side - 1) / 2);
}

}  // namespace innertile

#endif  // INNERTILE_MODEL_TRIANGLE_H_
