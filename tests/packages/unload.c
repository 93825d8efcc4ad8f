// Multiplies on a pool through the library that the argument names, and closes it at once, while
// its workers still spin and before the calling thread has ended.
#include <dlfcn.h>
#include <innertile/innertile.h>
#include <pthread.h>
#include <stdio.h>

enum { kSize = 300 };
static float ones[kSize * kSize];
static float c[kSize * kSize];

static void* OpenMultiplyAndClose(void* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) {
    puts(dlerror());
    return NULL;
  }
  innertile_status (*matmul)(const innertile_problem*) = dlsym(library, "innertile_matmul");
  innertile_problem problem = innertile_problem_init();
  problem.m = problem.n = problem.k = kSize;
  problem.a = problem.b = (innertile_input){ones, INNERTILE_F32, kSize, 1, NULL};
  problem.c = (innertile_output){c, INNERTILE_F32, kSize, 1, NULL};
  problem.beta = 1;
  problem.threads = 3;
  matmul(&problem);
  dlclose(library);
  return NULL;
}

int main(int argc, char** argv) {
  for (int i = 0; i < kSize * kSize; ++i) ones[i] = 1;
  for (int round = 0; round < 10; ++round) {
    pthread_t thread;
    pthread_create(&thread, NULL, OpenMultiplyAndClose, argv[argc - 1]);
    pthread_join(thread, NULL);
  }
  printf("%g\n", c[kSize * kSize - 1]);
}
