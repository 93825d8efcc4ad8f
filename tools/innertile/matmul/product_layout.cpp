#include "innertile/matmul/product_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "io/array.h"

namespace innertile::tools {
namespace {

[[noreturn]] void Fail(const Operand& a, const Operand& b, std::string_view cause) {
  throw std::runtime_error(
      fmt::format("cannot multiply {} by {}: {}", a.WithShape(), b.WithShape(), cause));
}

bool IsVector(const Operand& operand) { return operand.array.shape.size() == 1; }

Matrices View(const io::Array& array, bool transpose) {
  const size_t rank = array.shape.size();
  Matrices view{.columns = array.shape.back(), .column_stride = array.strides.back()};
  if (rank > 1) {
    view.rows = array.shape[rank - 2];
    view.row_stride = array.strides[rank - 2];
    view.batch_shape.assign(array.shape.begin(), array.shape.end() - 2);
    view.batch_strides.assign(array.strides.begin(), array.strides.end() - 2);
  } else {
    view.row_stride = view.columns * view.column_stride;
  }
  if (transpose) {
    std::swap(view.rows, view.columns);
    std::swap(view.row_stride, view.column_stride);
  }
  return view;
}

Factors ViewUnchecked(const Operand& a, const Operand& b, Transposes transposes) {
  Factors factors{.a = View(a.array, transposes.a && !IsVector(a)),
                  .b = View(b.array, transposes.b || IsVector(b) || b.IsTensor())};
  // The library steps through a block format's bytes from column to column.
  if (b.IsQuantized() && IsVector(b)) {
    factors.b.column_stride =
        factors.b.rows / innertile_type_block_values(b.type) * innertile_type_block_bytes(b.type);
  }
  return factors;
}

bool InnerSizesAgree(const Factors& factors) { return factors.a.columns == factors.b.rows; }

std::string SuggestTransposes(const Operand& a, const Operand& b, Transposes given) {
  const auto helps = [&](Transposes other) { return InnerSizesAgree(ViewUnchecked(a, b, other)); };
  if (helps({given.a, !given.b})) return given.b ? "; drop --transpose-b" : "; try --transpose-b";
  if (helps({!given.a, given.b})) return given.a ? "; drop --transpose-a" : "; try --transpose-a";
  if (!given.a && !given.b && helps({true, true})) return "; try --transpose-a --transpose-b";
  if (!b.IsTensor()) return "";
  return fmt::format("; the tensor takes rows of {} values", b.array.shape.back());
}

// Gives `view` this many batch dimensions, with a stride of 0 in those that it repeats along.
void PadBatch(Matrices& view, size_t rank) {
  view.batch_shape.insert(view.batch_shape.begin(), rank - view.batch_shape.size(), 1);
  view.batch_strides.insert(view.batch_strides.begin(), rank - view.batch_strides.size(), 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (view.batch_shape[axis] == 1) view.batch_strides[axis] = 0;
  }
}

// NumPy allows far more batch dimensions than the library, and one tall product is faster than many
// short ones by the same B. So merge each dimension into its inner neighbour where strides allow.
void MergeBatch(ProductLayout& layout) {
  const std::array views = {&layout.a, &layout.b, &layout.c};
  for (size_t axis = layout.c.batch_shape.size(); axis-- > 0;) {
    const int64_t size = layout.c.batch_shape[axis];
    const size_t inner = axis + 1;
    const bool innermost = inner == layout.c.batch_shape.size();
    if (size == 1) {
      // It has nothing to merge.
    } else if (innermost && layout.b.batch_strides[axis] == 0 &&
               layout.a.batch_strides[axis] == layout.a.rows * layout.a.row_stride) {
      layout.a.rows *= size;
      layout.c.rows *= size;
    } else if (!innermost && std::ranges::all_of(views, [&](const Matrices* view) {
                 return view->batch_strides[axis] ==
                        view->batch_shape[inner] * view->batch_strides[inner];
               })) {
      for (Matrices* view : views) view->batch_shape[inner] *= size;
    } else {
      continue;
    }
    for (Matrices* view : views) {
      view->batch_shape.erase(view->batch_shape.begin() + axis);
      view->batch_strides.erase(view->batch_strides.begin() + axis);
    }
  }
}

void CheckResultSize(const Operand& a, const Operand& b, const std::vector<int64_t>& shape) {
  if (!io::CountElements(shape)) {
    Fail(a, b, fmt::format("a result of {} is too large", io::FormatShape(shape)));
  }
}

}  // namespace

Factors ViewFactors(const Operand& a, const Operand& b, Transposes transposes) {
  if (a.array.shape.empty() || b.array.shape.empty()) {
    Fail(a, b, "a scalar is not a matrix; to scale a product, use --alpha");
  }
  if (b.IsTensor() && transposes.b) {
    Fail(a, b, "a model's tensor is always used transposed, as X·Wᵀ; drop --transpose-b");
  }
  Factors factors = ViewUnchecked(a, b, transposes);
  if (!InnerSizesAgree(factors)) {
    Fail(a, b, "inner sizes differ" + SuggestTransposes(a, b, transposes));
  }
  return factors;
}

ProductLayout LayOutProduct(const Operand& a, const Operand& b, Factors factors) {
  const size_t rank = std::max(factors.a.batch_shape.size(), factors.b.batch_shape.size());
  PadBatch(factors.a, rank);
  PadBatch(factors.b, rank);
  std::vector<int64_t> shape(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t of_a = factors.a.batch_shape[axis];
    const int64_t of_b = factors.b.batch_shape[axis];
    if (of_a != of_b && of_a != 1 && of_b != 1) {
      Fail(a, b, fmt::format("batch sizes {} and {} differ, and neither is 1", of_a, of_b));
    }
    shape[axis] = of_a == 1 ? of_b : of_a;
  }
  factors.a.batch_shape = factors.b.batch_shape = shape;

  std::vector<int64_t> result_shape = shape;
  if (!IsVector(a)) result_shape.push_back(factors.a.rows);
  if (!IsVector(b)) result_shape.push_back(factors.b.columns);
  CheckResultSize(a, b, result_shape);

  shape.insert(shape.end(), {factors.a.rows, factors.b.columns});
  ProductLayout layout{.a = std::move(factors.a),
                       .b = std::move(factors.b),
                       .c = View({.shape = shape, .strides = io::RowMajorStrides(shape)}, false),
                       .result_shape = std::move(result_shape)};
  MergeBatch(layout);
  return layout;
}

ProductLayout LayOutExperts(const Operand& a, const Operand& b, const Operand& ids,
                            const Factors& factors) {
  if (b.array.shape.size() != 3) Fail(a, b, "--ids needs experts, which have three dimensions");
  const size_t rank = a.array.shape.size();
  if (rank != 2 && rank != 3) Fail(a, b, "with --ids, X is tokens×K or tokens×slots×K");
  const bool slotted = rank == 3;
  const int64_t tokens = slotted ? factors.a.batch_shape[0] : factors.a.rows;
  const int64_t slots = slotted ? factors.a.rows : 1;
  if (ids.array.shape.size() != 2 || ids.array.shape[0] != tokens) {
    Fail(
        a, b,
        fmt::format("{} needs a row of expert ids for each of {} tokens", ids.WithShape(), tokens));
  }
  const int64_t used = ids.array.shape[1];
  if (slots == 0 || used % slots != 0) {
    Fail(a, b,
         fmt::format("X's {} slots do not divide the {} experts a token in {}", slots, used,
                     ids.argument));
  }
  const int64_t k = factors.b.rows;
  const int64_t n = factors.b.columns;
  std::vector<int64_t> result_shape = {tokens, used, n};
  CheckResultSize(a, b, result_shape);
  return {.a = {.rows = tokens,
                .columns = k,
                .row_stride = slotted ? factors.a.batch_strides[0] : factors.a.row_stride,
                .column_stride = factors.a.column_stride},
          .b = {.rows = k, .columns = n},
          .c = {.rows = tokens, .columns = n, .row_stride = used * n, .column_stride = 1},
          .result_shape = std::move(result_shape),
          .routing = {.size = sizeof(innertile_routing),
                      .used = used,
                      .id_token_stride = used,
                      .id_slot_stride = 1,
                      .a_slots = slots,
                      .a_slot_stride = slotted ? factors.a.row_stride : 0,
                      .c_slot_stride = n}};
}

}  // namespace innertile::tools
