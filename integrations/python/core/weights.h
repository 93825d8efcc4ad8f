// Weights, packed or in place, as the base of the Python class.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_WEIGHTS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_WEIGHTS_H_

#include <memory>
#include <vector>

#include "python/core/arrays/array.h"

namespace innertile::python {

class Weights {
 public:
  // `columns` is [N, K] or [E, N, K], and for a block format has bytes in place of K values.
  // `scale` is None, or f32 of its shape less the last axis.
  // Without `copy` they are read in place, and may have more leading axes, for attention.
  Weights(nb::handle columns, const char* type, nb::handle scale, int32_t threads, bool copy);

  // Raises for weights that no matmul can take.
  const innertile_weights* get() const;
  const Array& source() const { return source_; }  // null if they are packed
  innertile_type type() const { return type_; }
  bool IsQuantized() const { return scaled_ || innertile_type_block_values(type_) > 1; }
  // [K, N] or [E, K, N].
  Shape shape() const { return sizes_; }
  int64_t matrices() const { return sizes_.size() == 3 ? sizes_[0] : 1; }
  int64_t k() const { return sizes_.end()[-2]; }
  int64_t n() const { return sizes_.back(); }
  size_t bytes() const { return bytes_; }

  // As the constructor took them.
  nb::object Columns() const;

 private:
  std::unique_ptr<innertile_weights, decltype(&innertile_weights_free)> weights_ = {
      nullptr, innertile_weights_free};
  innertile_type type_;
  bool scaled_;
  std::vector<npy_intp> sizes_;
  Array source_;
  Array scales_;
  size_t bytes_ = 0;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_WEIGHTS_H_
