// Multiplies what the standard input holds, with no C runtime. With COMPILED, it calls the function
// that innertile-compile made, and otherwise the library.
#include <innertile/innertile.h>

#ifdef COMPILED
#include "matmul.h"
#endif

// NOLINTBEGIN(readability-identifier-naming): Windows fixes the names.
__declspec(dllimport) void* GetStdHandle(int which);
__declspec(dllimport) int ReadFile(void* file, void* data, int bytes, int* done, void* overlapped);
__declspec(dllimport) int WriteFile(void* file, void* data, int bytes, int* done, void* overlapped);
__declspec(dllimport) void ExitProcess(int status);
// NOLINTEND(readability-identifier-naming)

enum { kInput = -10, kOutput = -11, kRoom = 1 << 20 };

static struct {
  int64_t m, n, k;
  double a[kRoom / 8], b[kRoom / 8];
} given;
static double c[kRoom / 8];

static int Multiply(void) {
#ifdef COMPILED
  return matmul((void*)given.a, (void*)given.b, (void*)c);
#else
  innertile_problem problem = innertile_problem_init();
  problem.m = given.m;
  problem.n = given.n;
  problem.k = given.k;
  problem.a = (innertile_input){given.a, INNERTILE_F32, given.k, 1, NULL};
  problem.b = (innertile_input){given.b, INNERTILE_F32, given.n, 1, NULL};
  problem.c = (innertile_output){c, INNERTILE_F32, given.n, 1, NULL};
  return innertile_matmul(&problem);
#endif
}

int main(void) {
  int done = 0;
  ReadFile(GetStdHandle(kInput), &given, sizeof given, &done, NULL);
  const int status = done == sizeof given ? Multiply() : 9;
  WriteFile(GetStdHandle(kOutput), c, sizeof c, &done, NULL);
  ExitProcess(status);
}
