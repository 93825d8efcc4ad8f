// One product from C, with a fused bias and ReLU.
#include <innertile/innertile.h>
#include <stdio.h>

int main(void) {
  const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const float b[3][2] = {{1, 0}, {0, 1}, {2, -2}};
  const float bias[2] = {10, 5};
  float c[2][2];

  innertile_problem problem = innertile_problem_init();
  problem.m = 2;
  problem.n = 2;
  problem.k = 3;
  // Data, type, row stride, column stride.
  problem.a = (innertile_input){a, INNERTILE_F32, 3, 1};
  problem.b = (innertile_input){b, INNERTILE_F32, 2, 1};
  problem.c = (innertile_output){c, INNERTILE_F32, 2, 1};
  problem.bias = bias;
  problem.activation = INNERTILE_ACTIVATION_RELU;

  if (innertile_matmul(&problem) != INNERTILE_OK) {
    puts(innertile_last_error());
    return 1;
  }
  printf("%g %g / %g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);  // 17 1 / 26 0
  return 0;
}
