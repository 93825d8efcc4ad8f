// Compiles a product of fixed shape in this process, and calls it as a plain function.
#include <innertile/innertile_jit.h>
#include <stdio.h>

int main(void) {
  const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const float b[3][2] = {{1, 0}, {0, 1}, {2, -2}};
  const float bias[2] = {10, 5};
  const void* operands[] = {bias};
  float c[2][2];

  innertile_jit_problem problem = innertile_jit_problem_init();
  problem.m = 2;
  problem.n = 2;
  problem.k = 3;
  problem.epilogue = "bias,relu";
  const innertile_kernel* kernel = NULL;
  if (innertile_jit_compile(&problem, &kernel) != INNERTILE_OK) {
    puts(innertile_jit_last_error());
    return 1;
  }
  innertile_jit_function_of(kernel)(a, b, c, operands);
  innertile_jit_release(kernel);
  printf("%g %g / %g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);  // 17 1 / 26 0
  return 0;
}
