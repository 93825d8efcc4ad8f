// The header is C99, and the library links and runs from C.
#include <stdio.h>

#include "innertile/innertile.h"

int main(void) {
  const int16_t a[2] = {2, -3};
  const int16_t b[2] = {1000, 7};
  int32_t c = 0;

  innertile_packing packing = innertile_packing_init();
  packing.k = 2;
  packing.n = 1;
  packing.b = (innertile_input){.data = b, .type = INNERTILE_I16, .row_stride = 1};
  innertile_weights* weights = NULL;
  innertile_status status = innertile_pack(&packing, &weights);

  innertile_problem problem = innertile_problem_init();
  problem.m = 1;
  problem.n = 1;
  problem.k = 2;
  problem.a = (innertile_input){.data = a, .type = INNERTILE_I16, .column_stride = 1};
  problem.c = (innertile_output){.data = &c, .type = INNERTILE_I32};
  problem.weights = weights;
  if (status == INNERTILE_OK) status = innertile_matmul(&problem);
  innertile_weights_free(weights);

  if (status != INNERTILE_OK) puts(innertile_last_error());
  printf("Innertile %s gives %d\n", innertile_version(), (int)c);
  return c == 1979 ? 0 : 1;
}
