// Lets Python's oracle judge an emulated library. Each job on standard input is the struct below,
// then the weights' blocks and the f32 activations; its f32 result goes to standard output.
#include <innertile/innertile.h>
#include <stdio.h>
#include <stdlib.h>

static void Require(int condition, const char* cause) {
  if (condition) return;
  fprintf(stderr, "%s %s\n", cause, innertile_last_error());
  _Exit(1);
}

static void* Read(int64_t bytes) {
  void* data = malloc(bytes);
  Require(data != NULL && fread(data, bytes, 1, stdin) == 1, "cannot read a job");
  return data;
}

int main(void) {
  struct {
    int64_t type, m, n, k, row_bytes;
  } job;
  while (fread(&job, sizeof job, 1, stdin) == 1) {
    void* blocks = Read(job.n * job.row_bytes);
    void* x = Read(job.m * job.k * 4);
    void* y = malloc(job.m * job.n * 4);
    const innertile_packing packing = {
        .size = sizeof packing,
        .k = job.k,
        .n = job.n,
        .b = {.data = blocks, .type = (innertile_type)job.type, .column_stride = job.row_bytes},
        .matrices = 1};
    innertile_weights* weights = NULL;
    Require(innertile_pack(&packing, &weights) == INNERTILE_OK, "cannot pack:");
    const innertile_problem problem = {.size = sizeof problem,
                                       .m = job.m,
                                       .n = job.n,
                                       .k = job.k,
                                       .a = {x, INNERTILE_F32, job.k, 1},
                                       .c = {y, INNERTILE_F32, job.n, 1},
                                       .weights = weights,
                                       .alpha = 1};
    Require(innertile_matmul(&problem) == INNERTILE_OK, "cannot multiply:");
    Require(fwrite(y, job.m * job.n * 4, 1, stdout) == 1 && fflush(stdout) == 0,
            "cannot write a result");
    innertile_weights_free(weights);
    free(y);
    free(x);
    free(blocks);
  }
  return 0;
}
