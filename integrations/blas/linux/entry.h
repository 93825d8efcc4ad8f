// The way of a call from an exported name to Innertile or to the program's own BLAS.
//
// A call is handed back by a jump, with its registers and stack as they came. So it keeps the
// lengths that Fortran passes after the last argument, and integers of either width.
#ifndef INNERTILE_INTEGRATIONS_BLAS_LINUX_ENTRY_H_
#define INNERTILE_INTEGRATIONS_BLAS_LINUX_ENTRY_H_

#include <cstddef>
#include <cstdint>

#include "platform/os.h"
#include "route.h"
#include "routines.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int RowMajorStrg;

#define EXPORT extern "C" INNERTILE_API

// Weak references, unlike dlsym, make the linker export the handlers of a program that links this.
#define FAMILY(prefix, suffix, is_wide)                                                           \
  EXPORT __attribute__((weak)) void prefix##xerbla_##suffix(const char*, const int64_t*, size_t); \
  EXPORT __attribute__((weak)) void prefix##cblas_xerbla##suffix(int64_t, const char*,            \
                                                                 const char*, ...);               \
  constexpr Family prefix##family##suffix = {                                                     \
      #prefix,                                                                                    \
      #suffix,                                                                                    \
      is_wide,                                                                                    \
      {prefix##xerbla_##suffix, prefix##cblas_xerbla##suffix, &RowMajorStrg}};

namespace innertile::blas {

// `Reader` passes the arguments to the method of a Call that describes their routine.
template <Look kLook, bool kIsAlwaysWide, typename Reader, typename... Arguments>
[[gnu::always_inline]] inline bool GoesBack(const Name& name, const Route& route,
                                            Arguments... arguments) {
  if (route.rival == Rival::kTakesAll) return true;
  if (kIsAlwaysWide || route.has_wide_integers) {
    return Reader()(Call<int64_t, kLook>(name, route), arguments...);
  }
  return Reader()(Call<int32_t, kLook>(name, route), arguments...);
}

inline void CountHandedBack(const Route& route) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  handed_back->store(handed_back->load(kRelaxed) + (route.is_counted ? 1 : 0), kRelaxed);
}

template <Name& kName, bool kIsAlwaysWide, typename Reader, typename... Arguments>
[[gnu::noinline]] void ServeOrHandBack(Arguments... arguments) {
  const Route* route = nullptr;
  {
    const os::ErrnoKeeper keeper;
    route = &kName.RouteFor(__builtin_return_address(0));
    if (!GoesBack<Look::kFull, kIsAlwaysWide, Reader>(kName, *route, arguments...)) return;
    if (handed_back == nullptr) StartCounting();
  }
  CountHandedBack(*route);
  [[clang::musttail]] return reinterpret_cast<void (*)(Arguments...)>(route->function)(
      arguments...);
}

// A tiny product takes its BLAS some 30 ns, so those that plainly go back call nothing on the way.
template <Name& kName, bool kIsAlwaysWide, typename Reader, typename... Arguments>
[[gnu::always_inline]] inline void Enter(Arguments... arguments) {
  const Route* route = kName.KnownRouteFor(__builtin_return_address(0));
  if (route != nullptr && handed_back != nullptr &&
      GoesBack<Look::kGlance, kIsAlwaysWide, Reader>(kName, *route, arguments...)) [[likely]] {
    CountHandedBack(*route);
    [[clang::musttail]] return reinterpret_cast<void (*)(Arguments...)>(route->function)(
        arguments...);
  }
  [[clang::musttail]] return ServeOrHandBack<kName, kIsAlwaysWide, Reader>(arguments...);
}

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_LINUX_ENTRY_H_
