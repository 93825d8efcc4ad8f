#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "peers/peer.h"

// Last, since it changes macros that the standard headers read.
#include <libxsmm.h>

#if !__GLIBC_PREREQ(2, 38)
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): see install-peers.
extern "C" [[gnu::visibility("default")]] long __isoc23_strtol(const char* text, char** end,
                                                               int base) {
  return std::strtol(text, end, base);
}

extern "C" [[gnu::visibility("default")]] int __isoc23_sscanf(const char* text, const char* format,
                                                              ...) {
  va_list values;
  va_start(values, format);
  const int count = std::vsscanf(text, format, values);
  va_end(values);
  return count;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace innertile::bench {
namespace {

// LIBXSMM is column-major, so it computes Cᵀ = Bᵀ·Aᵀ.
MaybeContender Dispatch(measure::Workload& workload, int /*threads*/) {
  const measure::Product& product = workload.product();
  if (product.a != INNERTILE_F32 && product.a != INNERTILE_F64) return {};
  const libxsmm_datatype type =
      product.a == INNERTILE_F32 ? LIBXSMM_DATATYPE_F32 : LIBXSMM_DATATYPE_F64;
  const auto m = static_cast<libxsmm_blasint>(product.m);
  const auto n = static_cast<libxsmm_blasint>(product.n);
  const auto k = static_cast<libxsmm_blasint>(product.k);
  const libxsmm_gemmfunction kernel =
      libxsmm_dispatch_gemm(libxsmm_create_gemm_shape(n, m, k, n, k, n, type, type, type, type),
                            LIBXSMM_GEMM_FLAG_BETA_0, LIBXSMM_GEMM_PREFETCH_NONE);
  if (kernel == nullptr) return {};
  libxsmm_gemm_param operands = {};
  operands.a.primary = const_cast<std::byte*>(workload.first().b);
  operands.b.primary = const_cast<std::byte*>(workload.first().a);
  operands.c.primary = workload.c();
  return measure::Contender{.run = [kernel, operands](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) kernel(&operands);
  }};
}

}  // namespace

const Peer& Libxsmm() {
  static const Peer peer = {"LIBXSMM", LIBXSMM_VERSION, {{"jit", Dispatch}}};
  return peer;
}

}  // namespace innertile::bench
