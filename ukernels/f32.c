// f32 by FMA. With FROM_F16 the rhs stays f16 in the cache, and is widened as it is loaded.
#ifdef __AVX512F__
#define LANES 16
#define NAMED(suffix) innertile_ukernel_avx512_1x16x1_f32_f32##suffix
#else
#define LANES 8
#define NAMED(suffix) innertile_ukernel_avx2_1x8x1_f32_f32##suffix
#endif

typedef float Vector __attribute__((vector_size(4 * LANES)));

#ifdef FROM_F16
#define UKERNEL NAMED(_from_f16)
typedef _Float16 Stored __attribute__((vector_size(2 * LANES), aligned(1)));
#else
#define UKERNEL NAMED()
typedef float Stored __attribute__((vector_size(4 * LANES), aligned(1)));
#endif

#define RHS_BYTES sizeof(Stored)
#define PREFETCHES 1

static Vector LoadRhs(const char* address) {
  return __builtin_convertvector(*(const Stored*)address, Vector);
}

static Vector Step(Vector acc, Vector lhs, Vector rhs) {
  return __builtin_elementwise_fma(lhs, rhs, acc);
}

#include "outer_product.h"
