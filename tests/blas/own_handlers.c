// A program with error handlers of its own, and no other BLAS.
#include <stddef.h>
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming): BLAS fixes the names.
void dgemv_(const char*, const int*, const int*, const double*, const double*, const int*,
            const double*, const int*, const double*, double*, const int*);
void cblas_dgemv(int, int, int, int, double, const double*, int, const double*, int, double,
                 double*, int);

void xerbla_(const char* routine, const int* position, size_t length) {
  printf("'%.*s' %d\n", (int)length, routine, *position);
}

void cblas_xerbla(int position, const char* routine, const char* format, ...) {
  printf("%s %d%s\n", routine, position, format);
}
// NOLINTEND(readability-identifier-naming)

int main(void) {
  const int row_major = 101;
  const int no_transpose = 111;
  const int one = 1;
  const int two = 2;
  double data[4] = {0};
  dgemv_("N", &two, &two, data, data, &one, data, &one, data, data, &one);
  cblas_dgemv(row_major, no_transpose, -1, 2, 1, data, 2, data, 1, 0, data, 1);
  return 0;
}
