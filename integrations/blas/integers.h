// The integers of a BLAS call, which may be 32 or 64 bits wide.
#ifndef INNERTILE_INTEGRATIONS_BLAS_INTEGERS_H_
#define INNERTILE_INTEGRATIONS_BLAS_INTEGERS_H_

#include <concepts>
#include <cstdint>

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

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_INTEGERS_H_
