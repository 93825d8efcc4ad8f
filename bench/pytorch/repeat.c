// The C call that innertile.matmul is measured against, in a loop that Python takes no part in.
#include <innertile/innertile.h>

INNERTILE_API int innertile_repeat(const float* a, const float* b, float* c, int side, int calls) {
  innertile_problem problem = innertile_problem_init();
  problem.m = problem.n = problem.k = side;
  problem.a = (innertile_input){a, INNERTILE_F32, side, 1};
  problem.b = (innertile_input){b, INNERTILE_F32, side, 1};
  problem.c = (innertile_output){c, INNERTILE_F32, side, 1};
  int failures = 0;
  for (int call = 0; call < calls; ++call) failures += innertile_matmul(&problem) != INNERTILE_OK;
  return failures;
}
