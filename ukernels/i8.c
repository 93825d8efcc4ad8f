// A 16×16×2 product of i8, by sixteen vpdpwssd. Dword 4L + e of accumulator (i, j) is
// C[4L + i][4j + e]; the compiler brings them back to rows.
#include <immintrin.h>
#include <stdint.h>

enum { kViews = 4, kMostAccumulators = 32, kOperandBytes = 32 };

static __m512i Widen(const char* address) {
  __m512i pairs = _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i_u*)address));
  // Otherwise the bytes might be shuffled first, and each view widened by itself.
  __asm__ volatile("" : "+v"(pairs));
  return pairs;
}

// `sums` is the corner of a 4×4 square, in rows of `pitch` accumulators.
static void Step(__m512i* sums, int pitch, __m512i a, __m512i b) {
  const __m512i rows[kViews] = {
      _mm512_shuffle_epi32(a, _MM_PERM_AAAA), _mm512_shuffle_epi32(a, _MM_PERM_BBBB),
      _mm512_shuffle_epi32(a, _MM_PERM_CCCC), _mm512_shuffle_epi32(a, _MM_PERM_DDDD)};
  const __m512i columns[kViews] = {
      _mm512_shuffle_i32x4(b, b, 0x00), _mm512_shuffle_i32x4(b, b, 0x55),
      _mm512_shuffle_i32x4(b, b, 0xaa), _mm512_shuffle_i32x4(b, b, 0xff)};
#pragma unroll
  for (int i = 0; i < kViews * kViews; ++i) {
    __m512i* sum = &sums[i / kViews * pitch + i % kViews];
    *sum = _mm512_dpwssd_epi32(*sum, columns[i % kViews], rows[i / kViews]);
  }
}

void innertile_ukernel_avx512vnni_16x16x2_i32_i8(const void* lhs, int64_t lhs_stride,
                                                 const void* rhs, void* acc, int64_t turns,
                                                 int intrinsics_m, int intrinsics_n,
                                                 int intrinsics_k) {
  const int pitch = kViews * intrinsics_n;
  const char* a = lhs;
  const char* b = rhs;
  __m512i sums[kMostAccumulators];
#pragma unroll
  for (int i = 0; i < kViews * intrinsics_m * pitch; ++i) sums[i] = ((__m512i*)acc)[i];
  for (; turns > 0; --turns) {
#pragma unroll
    for (int k = 0; k < intrinsics_k; ++k) {
#pragma unroll
      for (int i = 0; i < intrinsics_m * intrinsics_n; ++i) {
        const int m = i / intrinsics_n;
        const int n = i % intrinsics_n;
        Step(&sums[kViews * (m * pitch + n)], pitch, Widen(a + m * lhs_stride + k * kOperandBytes),
             Widen(b + (k * intrinsics_n + n) * kOperandBytes));
      }
    }
    a += intrinsics_k * kOperandBytes;
    b += intrinsics_k * intrinsics_n * kOperandBytes;
  }
#pragma unroll
  for (int i = 0; i < kViews * intrinsics_m * pitch; ++i) ((__m512i*)acc)[i] = sums[i];
}
