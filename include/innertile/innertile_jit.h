// Compiles one problem for this CPU, in this process. Link with libinnertile_jit and libinnertile.
//
// Every function may be called from many threads at once. None aborts, throws or prints unasked.
#ifndef INNERTILE_INNERTILE_JIT_H_
#define INNERTILE_INNERTILE_JIT_H_

#include "innertile/innertile.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#ifdef __cplusplus
extern "C" {
#endif

// C = epilogue(A·B), on row-major operands with no gaps. The fields are innertile-compile's flags.
typedef struct innertile_jit_problem {
  size_t size;  // sizeof(innertile_jit_problem)
  int64_t m;    // or INNERTILE_DYNAMIC
  int64_t n;
  int64_t k;
  innertile_type a_type;
  innertile_type b_type;
  innertile_type c_type;  // 0 for the default
  int32_t transpose_a;    // if not 0, A is stored as K×M
  int32_t transpose_b;    // if not 0, B is stored as N×K
  const char* epilogue;   // such as "bias,relu"; may be NULL

  const char* intrinsic;  // NULL for the cost model's choice
  int32_t tile_m;         // both 0 for the cost model's choice
  int32_t tile_n;
  int32_t ukernels;             // if not 0, use the built-in ones
  const void* ukernel_bitcode;  // your own, which take their place; may be NULL
  size_t ukernel_bitcode_size;
  int64_t stack_budget;  // in bytes
} innertile_jit_problem;

static inline innertile_jit_problem innertile_jit_problem_init(void) {
  innertile_jit_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.size = sizeof problem;
  problem.m = problem.n = problem.k = INNERTILE_DYNAMIC;
  problem.a_type = problem.b_type = INNERTILE_F32;
  problem.stack_budget = 32768;
  return problem;
}

// Run the kernel with innertile_kernel_run(). The 256 problems used last are kept, and asking for
// one again costs only a look-up.
INNERTILE_API innertile_status innertile_jit_compile(const innertile_jit_problem* problem,
                                                     const innertile_kernel** kernel);

// Once for each time that innertile_jit_compile() gave the kernel. It takes NULL too.
INNERTILE_API void innertile_jit_release(const innertile_kernel* kernel);

// A small problem with no dynamic size is a plain function as well, which checks nothing and runs
// on the calling thread. NULL for any other kernel.
typedef void (*innertile_jit_function)(const void* a, const void* b, void* c,
                                       const void* const* operands);
INNERTILE_API innertile_jit_function innertile_jit_function_of(const innertile_kernel* kernel);

// The cause of this thread's last failure in innertile_jit_compile().
INNERTILE_API const char* innertile_jit_last_error(void);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif  // INNERTILE_INNERTILE_JIT_H_
