#include "python/core/arrays/products.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "python/core/arrays/promotion.h"
#include "python/core/weights.h"

namespace innertile::python {
namespace {

constexpr int kMostBatchRank = 8;  // of the C interface

// Only the first `rank` of each are set.
struct Batch {
  int rank = 0;
  std::array<int64_t, NPY_MAXDIMS> shape, a_strides, b_strides, c_strides;
};

const Weights* AsWeights(nb::handle value) {
  if (PyArray_CheckExact(value.ptr()) || !nb::isinstance<Weights>(value)) return nullptr;
  return nb::cast<const Weights*>(value);
}

Shape BatchShape(Shape shape) {
  return shape.first(shape.size() - std::min<size_t>(shape.size(), 2));
}

// The size on an axis that counts back from the last, which is 1.
int64_t SizeFromEnd(Shape shape, size_t axis) {
  return axis <= shape.size() ? shape[shape.size() - axis] : 1;
}

class Product {
 public:
  Product(nb::handle a, nb::handle b) : weights_(AsWeights(b)), a_(a, "a") {
    if (weights_ == nullptr) b_ = Array(b, "b");
    types_ = weights_ == nullptr ? Promote(a_, b_) : Promote(a_, "a", *weights_);
    if (a_.rank() == 0 || b_shape().empty()) {
      Raise(PyExc_ValueError, "{} is a scalar, but needs a dimension", a_.rank() == 0 ? "a" : "b");
    }
    problem_.m = SizeFromEnd(a_.shape(), 2);
    problem_.k = a_.size(-1);
    problem_.n = has_columns() ? b_shape().back() : 1;
    if (problem_.k != SizeFromEnd(b_shape(), has_columns() ? 2 : 1)) Refuse("inner sizes differ");
    a_ = a_.As(types_.a);
    problem_.a = {a_.data(), types_.a, has_rows() ? a_.stride(-2) : problem_.k, a_.stride(-1)};
    if (weights_ != nullptr) {
      problem_.weights = weights_->get();
      return;
    }
    b_ = b_.As(types_.b);
    problem_.b = {b_.data(), types_.b, b_.stride(has_columns() ? -2 : -1),
                  has_columns() ? b_.stride(-1) : 1};
  }

  nb::object Run(const Options& options, bool explain) {
    Result result(options, types_.sums);
    result.Describe(problem_);
    std::array<npy_intp, NPY_MAXDIMS + 2> sizes;
    const size_t batch_rank = Broadcast(result.out(), sizes.data());
    size_t rank = batch_rank;
    if (has_rows()) sizes[rank++] = problem_.m;
    if (has_columns()) sizes[rank++] = problem_.n;
    const Array& c = result.Prepare(Shape(sizes).first(rank),
                                    {&a_, weights_ == nullptr ? &b_ : &weights_->source()});
    problem_.c.data = c.data();
    problem_.c.row_stride = has_rows() ? c.stride(static_cast<int>(batch_rank)) : problem_.n;
    problem_.c.column_stride = has_columns() ? c.stride(-1) : 1;
    Batch batch;
    SetBatch(c, batch_rank, batch);
    if (explain) {
      const char* text = nullptr;
      Check(innertile_explain(&problem_, &text));
      return nb::str(text);
    }
    CheckWithoutGil([&] { return Multiply(problem_, batch, 0); });
    return result.Finish();
  }

 private:
  Shape b_shape() const { return weights_ == nullptr ? b_.shape() : weights_->shape(); }
  bool has_rows() const { return a_.rank() > 1; }
  bool has_columns() const { return b_shape().size() > 1; }

  [[noreturn]] void Refuse(const char* cause) const {
    Raise(PyExc_ValueError, "cannot multiply a {} by b {}: {}", ToTuple(a_.shape()),
          ToTuple(b_shape()), cause);
  }

  // Writes the shape of the batch, and gives its rank. As in NumPy, `out` may widen it.
  size_t Broadcast(const Array& out, npy_intp* sizes) const {
    const Shape a = BatchShape(a_.shape());
    const Shape b = BatchShape(b_shape());
    const int matrix_rank = int{has_rows()} + int{has_columns()};
    const Shape c = out ? out.shape().first(std::max(0, out.rank() - matrix_rank)) : Shape();
    const size_t rank = std::max({a.size(), b.size(), c.size()});
    for (size_t axis = rank; axis > 0; --axis) {
      const int64_t left = SizeFromEnd(a, axis);
      const int64_t right = SizeFromEnd(b, axis);
      if (left != right && left != 1 && right != 1) Refuse("batch sizes do not broadcast");
      *sizes++ = left != 1 ? left : right != 1 ? right : SizeFromEnd(c, axis);
    }
    return rank;
  }

  // The problem takes the innermost axes, as many as the C interface allows.
  void SetBatch(const Array& c, size_t rank, Batch& batch) {
    for (size_t axis = rank; axis > 0; --axis) {
      const int c_axis = static_cast<int>(rank - axis);
      if (c.size(c_axis) == 1) continue;
      const int input_axis = -2 - static_cast<int>(axis);
      const bool a_repeats = SizeFromEnd(a_.shape(), axis + 2) == 1;
      const bool b_repeats = SizeFromEnd(b_shape(), axis + 2) == 1;
      batch.shape[batch.rank] = c.size(c_axis);
      batch.a_strides[batch.rank] = a_repeats ? 0 : a_.stride(input_axis);
      batch.b_strides[batch.rank] = b_repeats ? 0 : b_ ? b_.stride(input_axis) : 1;
      batch.c_strides[batch.rank++] = c.stride(c_axis);
    }
    problem_.batch_rank = std::min(batch.rank, kMostBatchRank);
    const int outer = batch.rank - problem_.batch_rank;
    problem_.batch_shape = &batch.shape[outer];
    problem_.a.batch_strides = &batch.a_strides[outer];
    problem_.b.batch_strides = &batch.b_strides[outer];
    problem_.c.batch_strides = &batch.c_strides[outer];
  }

  // Loops over the outer axes. Packed weights never vary along those.
  static innertile_status Multiply(const innertile_problem& problem, const Batch& batch, int axis) {
    if (axis + problem.batch_rank == batch.rank) return innertile_matmul(&problem);
    for (int64_t i = 0; i < batch.shape[axis]; ++i) {
      const auto bytes = [&](const auto& operand, const auto& strides) {
        return i * strides[axis] * innertile_type_block_bytes(operand.type);
      };
      innertile_problem part = problem;
      part.a.data = static_cast<const std::byte*>(part.a.data) + bytes(part.a, batch.a_strides);
      part.b.data = static_cast<const std::byte*>(part.b.data) + bytes(part.b, batch.b_strides);
      part.c.data = static_cast<std::byte*>(part.c.data) + bytes(part.c, batch.c_strides);
      const innertile_status status = Multiply(part, batch, axis + 1);
      if (status != INNERTILE_OK) return status;
    }
    return INNERTILE_OK;
  }

  const Weights* weights_;
  Array a_;
  Array b_;  // null with weights
  Types types_;
  innertile_problem problem_ = innertile_problem_init();
};

// A copy, so that neither narrowing nor another thread can turn a bad id into a good one.
Array CheckedIds(nb::handle value, int64_t tokens, int64_t experts) {
  const Array given(value, "ids");
  if (!PyArray_ISINTEGER(given.get())) {
    Raise(PyExc_TypeError, "ids has dtype {}, but must be integers", Handle(given.dtype()));
  }
  if (given.rank() != 2 || given.size(0) != tokens) {
    Raise(PyExc_ValueError, "ids has shape {}, but must have a row for each of {} tokens",
          ToTuple(given.shape()), tokens);
  }
  const nb::object int64 = nb::steal(Handle(PyArray_DescrFromType(NPY_INT64)));
  const Array wide = given.ContiguousAs(reinterpret_cast<PyArray_Descr*>(int64.ptr()));
  const Array ids(given.shape(), INNERTILE_I32);
  const int64_t used = given.size(1);
  for (int64_t i = 0; i < tokens * used; ++i) {
    const int64_t id = static_cast<const int64_t*>(wide.data())[i];
    if (id < 0 || id >= experts) {
      Raise(PyExc_ValueError, "ids names expert {} for token {}, but w holds {} experts", id,
            i / used, experts);
    }
    static_cast<int32_t*>(ids.data())[i] = static_cast<int32_t>(id);
  }
  return ids;
}

}  // namespace

nb::object Matmul(nb::handle a, nb::handle b, const Options& options, bool explain) {
  return Product(a, b).Run(options, explain);
}

nb::object MatmulId(nb::handle x, nb::handle w, nb::handle ids, const Options& options) {
  const Weights* weights = AsWeights(w);
  if (weights == nullptr) Raise(PyExc_TypeError, "w must be packed weights; see innertile.pack");
  const Array given(x, "x");
  const Types types = Promote(given, "x", *weights);
  const bool has_slots = given.rank() == 3;
  if ((given.rank() != 2 && !has_slots) || given.size(-1) != weights->k() ||
      (has_slots && given.size(1) == 0)) {
    Raise(PyExc_ValueError, "x has shape {0}, but w takes [tokens, {1}] or [tokens, slots, {1}]",
          ToTuple(given.shape()), weights->k());
  }
  const Array a = given.As(types.a);
  const Array experts = CheckedIds(ids, a.size(0), weights->matrices());

  innertile_problem problem = innertile_problem_init();
  problem.m = a.size(0);
  problem.n = weights->n();
  problem.k = weights->k();
  problem.a = {a.data(), types.a, a.stride(0), a.stride(-1)};
  problem.weights = weights->get();
  Result result(options, types.sums);
  const int64_t epilogue_stride = result.Describe(problem, weights->matrices());
  const Array& c = result.Prepare(std::array<npy_intp, 3>{problem.m, experts.size(1), problem.n},
                                  {&a, &weights->source()});
  problem.c = {c.data(), problem.c.type, c.stride(0), c.stride(2)};
  const innertile_routing routing = {.size = sizeof(innertile_routing),
                                     .ids = static_cast<const int32_t*>(experts.data()),
                                     .used = experts.size(1),
                                     .id_token_stride = experts.size(1),
                                     .id_slot_stride = 1,
                                     .a_slots = has_slots ? a.size(1) : 1,
                                     .a_slot_stride = has_slots ? a.stride(1) : 0,
                                     .c_slot_stride = c.stride(1),
                                     .epilogue_stride = epilogue_stride};
  problem.routing = &routing;
  CheckWithoutGil([&] { return innertile_matmul(&problem); });
  return result.Finish();
}

}  // namespace innertile::python
