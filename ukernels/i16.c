// Pairs of i16, by vpdpwssd or by vpmaddwd and an add. Without VNNI, i8 is widened to this too.
#include <immintrin.h>

#if defined(__AVX512VNNI__)
#define UKERNEL innertile_ukernel_avx512vnni_1x16x2_i32_i16
#define MULTIPLY_ADD(acc, lhs, rhs) _mm512_dpwssd_epi32(acc, rhs, lhs)
#define PREFETCHES 1
typedef __m512i_u Vector;
#elif defined(__AVX512BW__)
#define UKERNEL innertile_ukernel_avx512_1x16x2_i32_i16
#define MULTIPLY_ADD(acc, lhs, rhs) _mm512_add_epi32(acc, _mm512_madd_epi16(rhs, lhs))
#define PREFETCHES 0
typedef __m512i_u Vector;
#else
#define UKERNEL innertile_ukernel_avx2_1x8x2_i32_i16
#define MULTIPLY_ADD(acc, lhs, rhs) _mm256_add_epi32(acc, _mm256_madd_epi16(rhs, lhs))
#define PREFETCHES 0
typedef __m256i_u Vector;
#endif

#define RHS_BYTES sizeof(Vector)

static Vector LoadRhs(const char* address) { return *(const Vector*)address; }

static Vector Step(Vector acc, Vector lhs, Vector rhs) {
  acc = MULTIPLY_ADD(acc, lhs, rhs);
  // Integer sums may be regrouped, which would take registers that the tile does not leave.
  __asm__ volatile("" : "+v"(acc));
  return acc;
}

#include "outer_product.h"
