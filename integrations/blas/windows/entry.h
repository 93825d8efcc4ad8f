// The way of a call from an exported name to Innertile. A Windows program links this library by
// choice, and names it as the source of each routine, so there is no other BLAS to hand a call to.
#ifndef INNERTILE_INTEGRATIONS_BLAS_WINDOWS_ENTRY_H_
#define INNERTILE_INTEGRATIONS_BLAS_WINDOWS_ENTRY_H_

#include <cstdint>
#include <type_traits>

#include "platform/os.h"
#include "route.h"
#include "routines.h"

#define EXPORT extern "C" __declspec(dllexport)

#define FAMILY(prefix, suffix, is_wide) \
  constexpr Family prefix##family##suffix = {#prefix, #suffix, is_wide};

namespace innertile::blas {

inline constinit const Route kAlone = {};

// `Reader` passes the arguments to the method of a Call that describes their routine.
template <Name& kName, bool kIsWide, typename Reader, typename... Arguments>
void Enter(Arguments... arguments) {
  const os::ErrnoKeeper keeper;
  using Int = std::conditional_t<kIsWide, int64_t, int32_t>;
  Reader()(Call<Int, Look::kFull>(kName, kAlone), arguments...);
}

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_WINDOWS_ENTRY_H_
