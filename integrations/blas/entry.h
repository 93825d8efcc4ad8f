// The way of a call from an exported name to Innertile or to the program's own BLAS.
//
// A call is handed back by a jump, with its registers and stack as they came. So it keeps the
// lengths that Fortran passes after the last argument, and integers of either width.
#ifndef INNERTILE_INTEGRATIONS_BLAS_ENTRY_H_
#define INNERTILE_INTEGRATIONS_BLAS_ENTRY_H_

#include <concepts>
#include <cstdint>

#include "platform/os.h"
#include "route.h"
#include "routines.h"

namespace innertile::blas {

// An integer that is passed by value fills a 64-bit register or slot, whatever its own width.
using Integer = int64_t;

// This is the address of one or more integers, which are read as wide as the call turns out to be.
struct Integers {
  const void* address;

  template <std::signed_integral Int>
  operator const Int*() const {  // NOLINT(google-explicit-constructor)
    return static_cast<const Int*>(address);
  }
  template <std::signed_integral Int>
  operator Int() const {  // NOLINT(google-explicit-constructor)
    return *static_cast<const Int*>(address);
  }
};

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

#endif  // INNERTILE_INTEGRATIONS_BLAS_ENTRY_H_
