// A ukernel for f32 on AVX2, written plainly. docs/ukernels.md walks through it.
#include <immintrin.h>
#include <stdint.h>

void innertile_ukernel_avx2_1x8x1_f32_f32(const void* lhs, int64_t lhs_stride, const void* rhs,
                                          void* acc, int64_t turns, int intrinsics_m,
                                          int intrinsics_n, int intrinsics_k) {
  const char* a = lhs;
  const float* b = rhs;
  __m256* sums = acc;
  for (; turns > 0; --turns) {
#pragma unroll
    for (int k = 0; k < intrinsics_k; ++k) {
#pragma unroll
      for (int i = 0; i < intrinsics_m * intrinsics_n; ++i) {
        const __m256 row = _mm256_set1_ps(*(const float*)(a + i / intrinsics_n * lhs_stride));
        sums[i] = _mm256_fmadd_ps(row, _mm256_loadu_ps(b + 8 * (i % intrinsics_n)), sums[i]);
      }
      a += sizeof(float);
      b += 8 * intrinsics_n;
    }
  }
}
