// Calls a BLAS routine again and again, with no Python in between. Integers and addresses travel
// apart from real numbers, so one signature for each count of words serves every routine.
#include <stdint.h>

#define TEN(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9)
#define TWELVE(f) TEN(f), f(10), f(11)
#define FOURTEEN(f) TWELVE(f), f(12), f(13)
#define EIGHTEEN(f) FOURTEEN(f), f(14), f(15), f(16), f(17)
#define TYPE(i) int64_t
#define WORD(i) words[i]
#define REPEAT(list)                                                          \
  for (int64_t i = 0; i < calls; ++i) {                                       \
    ((void (*)(double, double, list(TYPE)))routine)(alpha, beta, list(WORD)); \
  }

void Repeat(void (*routine)(void), const int64_t* words, int64_t count, double alpha, double beta,
            int64_t calls) {
  if (count <= 10) {
    REPEAT(TEN)
  } else if (count <= 12) {
    REPEAT(TWELVE)
  } else if (count <= 14) {
    REPEAT(FOURTEEN)
  } else {
    REPEAT(EIGHTEEN)
  }
}
