// From shapes to the C interface's problems of linear attention and causal convolution.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_RECURRENT_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_RECURRENT_H_

#include "python/core/shapes/heads.h"

namespace innertile::python {

// In both structs, the shapes are those of the public functions, and CheckShapes raises an error
// that names the argument. Run needs checked shapes, takes the options and the threads from
// `problem`, and releases the GIL.

struct LinearAttention {
  Heads q, k, v, state;
  // These may be left out.
  Heads initial_state, log_decay, beta, step;

  void CheckShapes() const;
  void Run(innertile_linear_attention_problem problem, const Heads& out) const;
};

struct CausalConv {
  Heads x, w;
  // These may be left out.
  Heads bias, state, initial_state;

  void CheckShapes() const;
  void Run(innertile_causal_conv_problem problem, const Heads& out) const;
};

// `meaning` says in words what the axes are.
void RequireShape(const Heads& heads, const char* name, Shape shape, const char* meaning);

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_RECURRENT_H_
