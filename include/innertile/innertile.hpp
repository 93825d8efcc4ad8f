// Innertile's C++20 interface: typed views, ownership and exceptions over innertile.h.
//
//   innertile::Matmul(Matrix(a, m, k), Matrix(b, k, n), Matrix(c, m, n), {.bias = bias});
//
// Weights, Plan and Job also take the C structs, which reach whatever has no shorthand here.
#ifndef INNERTILE_INNERTILE_HPP_
#define INNERTILE_INNERTILE_HPP_

#include "innertile/attention.hpp"  // IWYU pragma: export
#include "innertile/core.hpp"       // IWYU pragma: export
#include "innertile/heads.hpp"      // IWYU pragma: export
#include "innertile/innertile.h"    // IWYU pragma: export
#include "innertile/job.hpp"        // IWYU pragma: export
#include "innertile/matmul.hpp"     // IWYU pragma: export
#include "innertile/recurrent.hpp"  // IWYU pragma: export

#endif  // INNERTILE_INNERTILE_HPP_
