// The output is a product's third value, beside its two operands. It is three facts:
//
//   view      where C lies
//   coverage  which of its elements are wanted
//   steps     what happens between a sum and its store
//
// Kernels know only real numbers, so columns count the parts of complex ones.
#ifndef INNERTILE_PLAN_OUTPUT_H_
#define INNERTILE_PLAN_OUTPUT_H_

#include <algorithm>
#include <cstdint>

#include "model/arithmetic.h"
#include "model/element.h"
#include "model/kernel_abi.h"

namespace innertile {

struct View {
  Element type;
  int64_t row_stride;  // in elements
  int64_t column_stride;

  [[nodiscard]] View Transposed() const { return {type, column_stride, row_stride}; }
  bool operator==(const View&) const = default;
};

// Both triangles hold the diagonal. The numbers are the C interface's.
enum class Triangle : uint8_t { kWhole, kLower, kUpper };

// A coverage is the wanted part of a result. A range that a function returns may have a negative
// size.
struct Coverage {
  Triangle triangle = Triangle::kWhole;
  int log2_parts = 0;  // 1 where two columns make one number

  [[nodiscard]] bool IsWhole() const { return triangle == Triangle::kWhole; }

  // Narrows `columns` to those in which any of the rows has a wanted element.
  [[nodiscard]] Range ColumnsOf(Range rows, Range columns) const {
    if (triangle == Triangle::kLower) columns.end = std::min(columns.end, rows.end << log2_parts);
    if (triangle == Triangle::kUpper) {
      columns.begin = std::max(columns.begin, rows.begin << log2_parts);
    }
    return columns;
  }
  // Narrows `rows` to those that have a wanted element in any of the columns.
  [[nodiscard]] Range RowsOf(Range rows, Range columns) const {
    if (triangle == Triangle::kLower)
      rows.begin = std::max(rows.begin, columns.begin >> log2_parts);
    if (triangle == Triangle::kUpper) rows.end = std::min(rows.end, columns.end >> log2_parts);
    return rows;
  }
  // How many wanted numbers lie in the first `rows` rows and `columns` columns.
  [[nodiscard]] double Count(int64_t rows, int64_t columns) const {
    columns >>= log2_parts;
    if (IsWhole()) return Real(rows) * Real(columns);
    const double side = Real(std::min(rows, columns));
    return side * (Real(triangle == Triangle::kLower ? rows : columns) - (side - 1) / 2);
  }
};

// C = activation(alpha * scale * sums + beta * C + bias), and then each of kMatrixSteps.
struct Steps {
  bool has_alpha = false;
  bool has_beta = false;
  bool has_complex_beta = false;
  bool has_scale = false;
  bool has_bias = false;
  Activation activation = Activation::kNone;
  ForMatrixSteps<View> matrices = {};  // a step that is left out has Element::kNone
  bool clears_imaginary_diagonal = false;

  bool operator==(const Steps&) const = default;
  [[nodiscard]] bool HasMatrices() const {
    return std::ranges::any_of(matrices, [](View each) { return each.type != Element::kNone; });
  }
};

// A complex product with few rows reads its rhs b in place, as real numbers. Each row x of the lhs
// is staged as two real rows, and their two rows of sums are folded into one of C.
enum class Fold : uint8_t {
  kNone,
  kRows,  // b runs along its width: the sums are Re x·b and Im x·b, and C is first + i·second
  kDots,  // b runs along its depth: the sums are Re(x·b) and Im(x·b), and C interleaves them
};

struct Output {
  View view;
  int64_t rows;
  int64_t columns;
  Coverage coverage;
  Steps steps;
  Fold fold = Fold::kNone;
  bool is_transposed = false;  // scale and bias then follow the rows
  bool is_scattered = false;   // a table says where each row begins

  [[nodiscard]] bool IsFolded() const { return fold != Fold::kNone; }
  // The sums that kernels must compute. A fold has so few rows that it takes them all.
  [[nodiscard]] Coverage Computed() const { return IsFolded() ? Coverage{} : coverage; }
  // Kernels store whole rectangles of real numbers. An output that is more than that takes some
  // tiles through a buffer, and with columns that are not side by side, all of them.
  [[nodiscard]] bool IsBuffered() const {
    return !coverage.IsWhole() || steps.has_complex_beta ||
           (IsComplex(view.type) && view.column_stride != 1);
  }
  // Whether sums must reach their end before C is touched.
  [[nodiscard]] bool IsWrittenOnce(Element acc) const {
    return PartType(view.type) != acc || (view.column_stride != 1 && !IsBuffered()) ||
           steps.has_scale || steps.HasMatrices() || is_scattered;
  }
  // Whether every tile passes through a finish kernel, for what multiply kernels cannot do.
  [[nodiscard]] bool NeedsFinish(Element acc) const {
    return IsWrittenOnce(acc) || (steps.has_bias && is_transposed);
  }
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_OUTPUT_H_
