#include "weights.h"

#include <algorithm>

namespace innertile::python {
namespace {

innertile_type StoredAs(innertile_type type) {
  return innertile_type_block_values(type) > 1 ? INNERTILE_U8 : type;
}

// How many elements of the array make one block.
int64_t BlockElements(innertile_type type) {
  return innertile_type_block_bytes(type) / innertile_type_block_bytes(StoredAs(type));
}

}  // namespace

Weights::Weights(nb::handle columns, const char* type, nb::handle scale, int32_t threads)
    : type_(innertile_type_from_name(type)), scaled_(!scale.is_none()) {
  if (type_ == 0) Raise(PyExc_ValueError, "this version of Innertile has no format {!r}", type);
  Array source = Array(columns, "columns").As(StoredAs(type_));
  rank_ = source.rank();
  if ((rank_ != 2 && rank_ != 3) || source.size(-1) % BlockElements(type_) != 0) {
    Raise(PyExc_ValueError, "{} cannot hold weights of {}", ToTuple(source.shape()), type);
  }
  if (StoredAs(type_) != type_ && source.stride(-1) != 1) {
    source = source.ContiguousAs(source.dtype());
  }
  sizes_ = {rank_ == 3 ? source.size(0) : 1,
            source.size(-1) / BlockElements(type_) * innertile_type_block_values(type_),
            source.size(-2)};

  innertile_packing packing = innertile_packing_init();
  packing.k = k();
  packing.n = n();
  packing.b = {source.data(), type_, source.stride(-1), source.stride(-2)};
  packing.matrices = matrices();
  packing.matrix_stride = rank_ == 3 ? source.stride(0) : 0;
  packing.threads = threads;
  Array scales;
  if (scaled_) {
    scales = Array(scale, "scale").ContiguousAs(DtypeOf(INNERTILE_F32));
    if (!std::ranges::equal(scales.shape(), source.shape().first(rank_ - 1))) {
      Raise(PyExc_ValueError, "scale has shape {}, but must be {}: one value for each column",
            ToTuple(scales.shape()), ToTuple(source.shape().first(rank_ - 1)));
    }
    packing.scale = static_cast<const float*>(scales.data());
  }
  Check(innertile_packed_size(&packing, &bytes_));
  innertile_weights* packed = nullptr;
  CheckWithoutGil([&] { return innertile_pack(&packing, &packed); });
  packed_.reset(packed);
}

nb::object Weights::Columns() const {
  const std::array<npy_intp, 3> sizes = {
      matrices(), n(), k() / innertile_type_block_values(type_) * BlockElements(type_)};
  const Array columns(Shape(sizes).last(rank_), StoredAs(type_));
  const size_t room = PyArray_NBYTES(columns.get());
  CheckWithoutGil([&] { return innertile_unpack(get(), columns.data(), room, nullptr); });
  return columns.object();
}

}  // namespace innertile::python
