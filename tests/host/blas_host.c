// A program that multiplies with whatever BLAS it is linked to, and shows what became of its own
// state. Each argument names a step. -DINT=int64_t suits a BLAS with 64-bit integers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef INT
#define INT int32_t
#endif

enum { kRowMajor = 101, kNoTranspose = 111, kSide = 320 };

// NOLINTBEGIN(readability-identifier-naming): BLAS fixes the names.
void sgemm_(const char*, const char*, const INT*, const INT*, const INT*, const float*,
            const float*, const INT*, const float*, const INT*, const float*, float*, const INT*,
            size_t, size_t);
void cblas_sgemv(int, int, INT, INT, float, const float*, INT, const float*, INT, float, float*,
                 INT);
__attribute__((weak)) void cblas_sgemm_batch(int, const int*, const int*, const INT*, const INT*,
                                             const INT*, const float*, const float**, const INT*,
                                             const float**, const INT*, const float*, float**,
                                             const INT*, INT, const INT*);
// NOLINTEND(readability-identifier-naming)

static float ones[kSide * kSide];
static float result[kSide * kSide];

static float Square(INT side, const float* a, float* c) {
  const float one = 1;
  const float zero = 0;
  for (int i = 0; i < kSide * kSide; ++i) ones[i] = 1;
  sgemm_("N", "N", &side, &side, &side, &one, a, &side, a, &side, &zero, c, &side, 1, 1);
  return c[side * side - 1];
}

static void TwoGroups(void) {
  const int flags[] = {kNoTranspose, kNoTranspose};
  const INT sizes[] = {1, 1};
  const float factors[] = {1, 1, 0, 0, 2, 3};
  const float* a[] = {&factors[4], &factors[4]};
  const float* b[] = {&factors[5], &factors[5]};
  float sums[] = {-1, -1};
  float* c[] = {&sums[0], &sums[1]};
  cblas_sgemm_batch(kRowMajor, flags, flags, sizes, sizes, sizes, factors, a, sizes, b, sizes,
                    factors + 2, c, sizes, 2, sizes);
  printf("%g %g\n", sums[0], sums[1]);
}

// A stride with no bit in its low half is legal where it is never taken.
static void FarStride(void) {
  const float two = 2;
  float y = -1;
  cblas_sgemv(kRowMajor, kNoTranspose, 1, 1, 3, &two, (INT)((int64_t)1 << 32), &two, 1, 0, &y, 1);
  printf("%g\n", y);
}

static void KeepErrors(void) {
  dlopen("libnowhere.so", RTLD_NOW);
  errno = EDOM;
  Square(2, ones, result);
  Square(kSide, ones, result);
  const int error = errno;
  printf("%d %s\n", error, dlerror());
  Square(kSide, ones, result);
  puts(dlerror() == NULL ? "no error" : "an error");
}

static void CloseEverything(void) {
  close(STDOUT_FILENO);
  Square(kSide, ones, result);
  dprintf(STDOUT_FILENO, "lost\n");
  for (int file = 0; file < 100; ++file) close(file);
  for (int file = 0; file < 10; ++file) open("own.txt", O_WRONLY | O_CREAT | O_APPEND, 0666);
  chdir("/");
  Square(kSide, ones, result);
  dprintf(STDOUT_FILENO, "own\n");
}

static void* MultiplyThoughCancelled(void* unused) {
  pthread_cancel(pthread_self());
  result[0] = -Square(kSide, ones, result);
  pthread_testcancel();
  return unused;
}

static void Cancel(void) {
  pthread_t thread;
  void* ending = NULL;
  pthread_create(&thread, NULL, MultiplyThoughCancelled, NULL);
  pthread_join(thread, &ending);
  printf("%g %d\n", result[0], ending == PTHREAD_CANCELED);
}

void Step(const char* step) {
  if (strcmp(step, "tiny") == 0) printf("%g\n", Square(2, ones, result));
  if (strcmp(step, "large") == 0) printf("%g\n", Square(kSide, ones, result));
  if (strcmp(step, "in-place") == 0) printf("%g\n", Square(3, ones, ones));
  if (strcmp(step, "groups") == 0) TwoGroups();
  if (strcmp(step, "far") == 0) FarStride();
  if (strcmp(step, "errors") == 0) KeepErrors();
  if (strcmp(step, "cancel") == 0) Cancel();
  if (strcmp(step, "close") == 0) CloseEverything();
  if (strcmp(step, "end-thread") == 0) pthread_exit(NULL);
  fflush(stdout);
}

#ifdef AT_LOAD
static void* StepOnThread(void* step) {
  Step(step);
  return NULL;
}

__attribute__((constructor)) static void AtLoad(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, StepOnThread, AT_LOAD);
  pthread_join(thread, NULL);
  Step(AT_LOAD);
}
#endif

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) Step(argv[i]);
  return 0;
}
