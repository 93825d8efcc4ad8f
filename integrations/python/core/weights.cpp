#include "python/core/weights.h"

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

Weights::Weights(nb::handle columns, const char* type, nb::handle scale, int32_t threads, bool copy)
    : type_(innertile_type_from_name(type)), scaled_(!scale.is_none()) {
  if (type_ == 0) Raise(PyExc_ValueError, "this version of Innertile has no format {!r}", type);
  const Array given(columns, "columns");
  Array source = given.As(StoredAs(type_));
  const int rank = source.rank();
  if (rank < 2 || (rank > 3 && copy) || source.size(-1) % BlockElements(type_) != 0) {
    Raise(PyExc_ValueError, "{} cannot hold weights of {}", ToTuple(source.shape()), type);
  }
  if (StoredAs(type_) != type_ && source.stride(-1) != 1 && PyArray_SIZE(source.get()) > 0) {
    source = source.ContiguousAs(source.dtype());
  }
  if (!copy && source.get() != given.get()) {
    Raise(PyExc_ValueError,
          "these weights cannot be read in place, as {}; leave out copy=False to pack them",
          StoredAs(type_) != type_ ? "the bytes of a row are not contiguous"
                                   : "they are byte-swapped or a part of an element apart");
  }
  sizes_.assign(source.shape().begin(), source.shape().end());
  sizes_.end()[-2] = source.size(-1) / BlockElements(type_) * innertile_type_block_values(type_);
  sizes_.back() = source.size(-2);
  if (!copy) source_ = source;
  if (rank > 3) return;

  innertile_packing packing = innertile_packing_init();
  packing.k = k();
  packing.n = n();
  packing.b = {source.data(), type_, source.stride(-1), source.stride(-2)};
  packing.matrices = matrices();
  packing.matrix_stride = rank == 3 ? source.stride(0) : 0;
  packing.threads = threads;
  Array scales;
  if (scaled_) {
    scales = Array(scale, "scale").ContiguousAs(DtypeOf(INNERTILE_F32));
    if (!std::ranges::equal(scales.shape(), source.shape().first(rank - 1))) {
      Raise(PyExc_ValueError, "scale has shape {}, but must be {}: one value for each column",
            ToTuple(scales.shape()), ToTuple(source.shape().first(rank - 1)));
    }
    packing.scale = static_cast<const float*>(scales.data());
  }
  innertile_weights* weights = nullptr;
  if (copy) {
    Check(innertile_packed_size(&packing, &bytes_));
    CheckWithoutGil([&] { return innertile_pack(&packing, &weights); });
  } else {
    scales_ = scales;
    Check(innertile_weights_in_place(&packing, &weights));
  }
  weights_.reset(weights);
}

const innertile_weights* Weights::get() const {
  if (weights_ == nullptr) {
    Raise(PyExc_ValueError, "weights of shape {} serve only attention; a product takes 2 or 3 axes",
          ToTuple(shape()));
  }
  return weights_.get();
}

nb::object Weights::Columns() const {
  std::vector<npy_intp> sizes = sizes_;
  sizes.end()[-2] = n();
  sizes.back() = k() / innertile_type_block_values(type_) * BlockElements(type_);
  const Array columns(sizes, StoredAs(type_));
  if (source_) {
    columns.CopyFrom(source_);
    return columns.object();
  }
  const size_t room = PyArray_NBYTES(columns.get());
  CheckWithoutGil([&] { return innertile_unpack(get(), columns.data(), room, nullptr); });
  return columns.object();
}

}  // namespace innertile::python
