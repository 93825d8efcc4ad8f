// A BLAS of one routine, which shows nothing of the width of its integers.
#include <stddef.h>
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter, misc-unused-parameters)
#define SIX(name) \
  void *name##1, void *name##2, void *name##3, void *name##4, void *name##5, void *name##6
void sgemm_(SIX(a), SIX(b), void* ldc, size_t first_length, size_t second_length) {
  printf("lengths %zu %zu\n", first_length, second_length);
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter, misc-unused-parameters)
