// Pairs of bf16, by vdpbf16ps.
#include <immintrin.h>

#define UKERNEL innertile_ukernel_avx512bf16_1x16x2_f32_bf16
#define RHS_BYTES 64
#define PREFETCHES 1

typedef __m512 Vector;

static Vector LoadRhs(const char* address) { return _mm512_loadu_ps(address); }

static Vector Step(Vector acc, Vector lhs, Vector rhs) {
  return _mm512_dpbf16_ps(acc, (__m512bh)rhs, (__m512bh)lhs);
}

#include "outer_product.h"
