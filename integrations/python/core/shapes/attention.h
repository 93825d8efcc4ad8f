// From shapes that broadcast to the C interface's attention problems.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_ATTENTION_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_ATTENTION_H_

#include <optional>
#include <vector>

#include "python/core/shapes/heads.h"

namespace innertile::python {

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

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_ATTENTION_H_
