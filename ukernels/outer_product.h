// The loop of every 1×n×k ukernel. Its includer first defines:
//
//   UKERNEL            the function's name
//   Vector             an accumulator, and either operand
//   RHS_BYTES          of one vector of the rhs, as it is stored
//   LoadRhs(address)   that vector as an operand
//   Step(acc, l, r)    the intrinsic
//   PREFETCHES         whether the loop has slots to spare for prefetching the rhs
#include <stdint.h>

enum { kMostAccumulators = 32, kStepsAhead = 12 };

static Vector BroadcastLhs(const char* address) {
  typedef int32_t Words __attribute__((vector_size(sizeof(Vector))));
  int32_t word;
  __builtin_memcpy(&word, address, sizeof word);
  return (Vector)((Words){0} | word);
}

void UKERNEL(const void* lhs, int64_t lhs_stride, const void* rhs, void* acc, int64_t turns,
             int intrinsics_m, int intrinsics_n, int intrinsics_k) {
  Vector sums[kMostAccumulators];
  // x86 addresses p, p + s and p + 2s, so three rows share a register.
  const char* rows[kMostAccumulators / 3 + 1];
  const char* panel = rhs;
#pragma unroll
  for (int i = 0; i < intrinsics_m * intrinsics_n; ++i) sums[i] = ((Vector*)acc)[i];
#pragma unroll
  for (int m = 0; m < intrinsics_m; m += 3) rows[m / 3] = (const char*)lhs + m * lhs_stride;

  for (; turns > 0; --turns) {
#pragma unroll
    for (int k = 0; k < intrinsics_k; ++k) {
      const char* step = panel + k * intrinsics_n * RHS_BYTES;
      Vector columns[kMostAccumulators];
#pragma unroll
      for (int n = 0; n < intrinsics_n; ++n) {
        columns[n] = LoadRhs(step + n * RHS_BYTES);
        if (PREFETCHES && (k * intrinsics_n + n) * RHS_BYTES % 64 == 0) {
          __builtin_prefetch(step + (kStepsAhead * intrinsics_n + n) * RHS_BYTES);
        }
      }
#pragma unroll
      for (int m = 0; m < intrinsics_m; ++m) {
        const Vector row = BroadcastLhs(rows[m / 3] + m % 3 * lhs_stride + 4 * k);
#pragma unroll
        for (int n = 0; n < intrinsics_n; ++n) {
          sums[m * intrinsics_n + n] = Step(sums[m * intrinsics_n + n], row, columns[n]);
        }
      }
    }
    panel += intrinsics_k * intrinsics_n * RHS_BYTES;
#pragma unroll
    for (int m = 0; m < intrinsics_m; m += 3) rows[m / 3] += 4 * intrinsics_k;
  }

#pragma unroll
  for (int i = 0; i < intrinsics_m * intrinsics_n; ++i) ((Vector*)acc)[i] = sums[i];
}
