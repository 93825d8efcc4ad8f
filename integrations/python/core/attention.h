// From shapes that broadcast to the C interface's attention problems.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_ATTENTION_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_ATTENTION_H_

#include <optional>
#include <vector>

#include "arrays.h"

namespace innertile::python {

// An operand of [..., heads, rows, columns], wherever it comes from. It owns no memory. Strides
// count elements, or bytes for a block format.
struct Heads {
  void* data = nullptr;
  innertile_type type = 0;
  std::vector<npy_intp> shape;
  std::vector<npy_intp> strides;

  // Axes count back from the last, which is 1. One that is missing has one element, and an axis of
  // one element has no stride, so that it broadcasts.
  int64_t size(size_t axis) const { return axis <= shape.size() ? shape[shape.size() - axis] : 1; }
  int64_t stride(size_t axis) const { return size(axis) == 1 ? 0 : strides[shape.size() - axis]; }
};

class Attention {
 public:
  // Raises an error, which names the argument, unless the shapes agree.
  Attention(Heads q, Heads k, Heads v, std::optional<Heads> mask);

  // The result's.
  const std::vector<npy_intp>& shape() const { return shape_; }
  int64_t heads() const;

  // `problem` brings the options and the threads. This releases the GIL.
  void Run(innertile_attention_problem problem, const Heads& out) const;

 private:
  void CheckMask() const;

  Heads q_, k_, v_;
  Heads mask_;  // null data for none
  std::vector<npy_intp> shape_;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_ATTENTION_H_
