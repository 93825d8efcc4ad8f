#include "python/core/arrays/result.h"

#include <algorithm>
#include <array>
#include <utility>

#include "python/core/arrays/promotion.h"

namespace innertile::python {
namespace {

PyArray_Descr* AsDtype(const nb::object& dtype) {
  return reinterpret_cast<PyArray_Descr*>(dtype.ptr());
}

// Takes what np.dtype takes, but for strings, which are first tried as Innertile's names: to NumPy,
// "f16" is a long double and "i8" has 64 bits.
nb::object ParseDtype(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) {
    const innertile_type type = innertile_type_from_name(nb::borrow<nb::str>(value).c_str());
    if (innertile_type_block_values(type) == 1) return nb::borrow(Handle(DtypeOf(type)));
  }
  PyArray_Descr* dtype = nullptr;
  if (PyArray_DescrConverter(value.ptr(), &dtype) == 0) {
    PyErr_Clear();
    Raise(PyExc_TypeError, "out_dtype is {!r}, which is no NumPy dtype", value);
  }
  return nb::steal(Handle(dtype));
}

Array Broadcast(const Array& values, Shape shape, innertile_type type) {
  const Array full(shape, type);
  full.CopyFrom(values);
  return full;
}

}  // namespace

innertile_activation ParseActivation(nb::handle value) {
  if (value.is_none()) return INNERTILE_ACTIVATION_NONE;
  constexpr std::array kNames = {std::pair("relu", INNERTILE_ACTIVATION_RELU),
                                 std::pair("gelu", INNERTILE_ACTIVATION_GELU),
                                 std::pair("gelu_tanh", INNERTILE_ACTIVATION_GELU_TANH),
                                 std::pair("silu", INNERTILE_ACTIVATION_SILU)};
  for (const auto& [name, activation] : kNames) {
    if (PyUnicode_Check(value.ptr()) && PyUnicode_CompareWithASCIIString(value.ptr(), name) == 0) {
      return activation;
    }
  }
  Raise(PyExc_ValueError, "activation is {!r}; choose 'relu', 'gelu', 'gelu_tanh' or 'silu'",
        value);
}

Array Writable(nb::handle value, const char* name) {
  if (!PyArray_Check(value.ptr()) && !nb::hasattr(value, "__dlpack__")) {
    Raise(PyExc_TypeError, "{} must be an array or a tensor", name);
  }
  Array array(value, name);
  if (!PyArray_ISWRITEABLE(array.get())) Raise(PyExc_ValueError, "{} is read-only", name);
  return array;
}

Result::Result(const Options& options, innertile_type sums)
    : options_(options), written_type_(sums) {
  if (!options.out_dtype.is_none()) dtype_ = ParseDtype(options.out_dtype);
  if (!options.out.is_none()) {
    out_ = Writable(options.out, "out");
    if (dtype_.is_valid() && !AreOneType(AsDtype(dtype_), out_.dtype())) {
      Raise(PyExc_TypeError, "out has dtype {}, but out_dtype is {}", Handle(out_.dtype()), dtype_);
    }
    dtype_ = nb::borrow(Handle(out_.dtype()));
  }
  if (!dtype_.is_valid()) return;
  PyArray_Descr* dtype = AsDtype(dtype_);
  if (TypeOf(dtype) == sums) return;
  const bool holds_integers = PyTypeNum_ISSIGNED(dtype->type_num) && PyDataType_ELSIZE(dtype) >= 4;
  const bool holds_sums = IsComplex(sums)
                              ? PyTypeNum_ISCOMPLEX(dtype->type_num)
                              : IsFloat(dtype) || (sums == INNERTILE_I32 && holds_integers);
  if (!holds_sums) {
    Raise(PyExc_TypeError, "{} is {}, which cannot hold sums of {}",
          out_ ? "the dtype of out" : "out_dtype", dtype_, Handle(DtypeOf(sums)));
  }
  if (sums != INNERTILE_F64 && SumsInF32(TypeOf(dtype))) written_type_ = TypeOf(dtype);
}

Array Result::ColumnValues(nb::handle value, const char* name, int64_t n, int64_t experts) const {
  if (value.is_none()) return {};
  const Array given(value, name);
  const innertile_type type = SumsInF32(written_type_) ? INNERTILE_F32 : written_type_;
  const bool whole = PyArray_ISINTEGER(given.get()) || PyArray_ISBOOL(given.get());
  if (!whole && !IsFloat(given.dtype())) {
    Raise(PyExc_TypeError, "{} has dtype {}, but must be real", name, Handle(given.dtype()));
  }
  if (!whole && type == INNERTILE_I32) {
    Raise(PyExc_TypeError, "{} has dtype {}, but the sums are int32; pass out_dtype=np.float32",
          name, Handle(given.dtype()));
  }
  if (type == INNERTILE_I32 && given.type() != type &&
      !given.As(type)
           .object()
           .attr("__eq__")(given.object())
           .attr("all")()
           .equal(nb::bool_(true))) {
    Raise(PyExc_ValueError, "{} has a value that does not fit the sums' int32", name);
  }
  const std::array<npy_intp, 2> each = {experts, n};
  if (given.rank() == 0) return Broadcast(given, Shape(each).last(1), type);
  if (!std::ranges::equal(given.shape(), Shape(each).last(1)) &&
      !(experts > 0 && std::ranges::equal(given.shape(), each))) {
    Raise(PyExc_ValueError, "{} has shape {}, but the result has {} columns", name,
          ToTuple(given.shape()), n);
  }
  return given.ContiguousAs(DtypeOf(type));
}

int64_t Result::Describe(innertile_problem& problem, int64_t experts) {
  problem.c.type = written_type_;
  if (IsComplex(written_type_)) {
    for (const auto& [name, value] :
         {std::pair("scale", options_.scale), std::pair("bias", options_.bias),
          std::pair("activation", options_.activation)}) {
      if (!value.is_none()) Raise(PyExc_TypeError, "a complex product takes no {}", name);
    }
  }
  problem.activation = ParseActivation(options_.activation);
  if (written_type_ == INNERTILE_I32 && problem.activation > INNERTILE_ACTIVATION_RELU) {
    Raise(PyExc_TypeError, "activation is {!r}, but the sums are int32; pass out_dtype=np.float32",
          options_.activation);
  }
  scale_ = ColumnValues(options_.scale, "scale", problem.n, experts);
  bias_ = ColumnValues(options_.bias, "bias", problem.n, experts);
  const bool for_each_expert = (scale_ && scale_.rank() == 2) || (bias_ && bias_.rank() == 2);
  for (Array* values : {&scale_, &bias_}) {
    // The two share one stride.
    if (for_each_expert && *values && values->rank() == 1) {
      *values = Broadcast(*values, std::array<npy_intp, 2>{experts, problem.n}, values->type());
    }
  }
  problem.scale = scale_ ? scale_.data() : nullptr;
  problem.bias = bias_ ? bias_.data() : nullptr;
  return for_each_expert ? problem.n : 0;
}

const Array& Result::Prepare(Shape shape, std::initializer_list<const Array*> inputs) {
  if (out_ && !std::ranges::equal(out_.shape(), shape)) {
    Raise(PyExc_ValueError, "out has shape {}, but the result has shape {}", ToTuple(out_.shape()),
          ToTuple(shape));
  }
  const bool in_place =
      out_ && out_.ServesAs(written_type_) && !out_.MayOverlap(scale_) && !out_.MayOverlap(bias_) &&
      std::ranges::none_of(inputs, [&](const Array* input) { return out_.MayOverlap(*input); });
  written_ = in_place ? out_ : Array(shape, written_type_);
  return written_;
}

nb::object Result::Finish() const {
  if (out_) {
    if (written_.get() != out_.get()) out_.CopyFrom(written_);
    return nb::borrow(options_.out);
  }
  const Array result = dtype_.is_valid() ? written_.ContiguousAs(AsDtype(dtype_)) : written_;
  return result.rank() == 0 ? result.object()[nb::tuple()] : result.object();
}

}  // namespace innertile::python
