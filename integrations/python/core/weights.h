// Packed weights, as the base of the Python class. They never change once they are made.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_WEIGHTS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_WEIGHTS_H_

#include <array>
#include <memory>

#include "arrays.h"

namespace innertile::python {

class Weights {
 public:
  // `columns` is [N, K] or [E, N, K], and for a block format has bytes in place of K values.
  // `scale` is None, or f32 of its shape less the last axis.
  Weights(nb::handle columns, const char* type, nb::handle scale, int32_t threads);

  const innertile_weights* get() const { return packed_.get(); }
  innertile_type type() const { return type_; }
  bool IsQuantized() const { return scaled_ || innertile_type_block_values(type_) > 1; }
  // [K, N] or [E, K, N].
  Shape shape() const { return Shape(sizes_).last(rank_); }
  int64_t matrices() const { return sizes_[0]; }
  int64_t k() const { return sizes_[1]; }
  int64_t n() const { return sizes_[2]; }
  size_t bytes() const { return bytes_; }

  // As the constructor took them.
  nb::object Columns() const;

 private:
  std::unique_ptr<innertile_weights, decltype(&innertile_weights_free)> packed_ = {
      nullptr, innertile_weights_free};
  innertile_type type_;
  bool scaled_;
  size_t rank_;
  std::array<npy_intp, 3> sizes_;
  size_t bytes_ = 0;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_WEIGHTS_H_
