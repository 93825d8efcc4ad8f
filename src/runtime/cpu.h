// What depends on the processor's architecture.
#ifndef INNERTILE_RUNTIME_CPU_H_
#define INNERTILE_RUNTIME_CPU_H_

#include <xmmintrin.h>

#include <cstdint>
#include <string>

#include "model/target.h"

namespace innertile {

// The registers that detection goes by.
struct CpuId {
  bool is_amd;
  uint32_t signature;  // leaf 1, EAX
  uint32_t leaf1_ecx;
  uint32_t leaf7_ebx;
  uint32_t leaf7_ecx;
  uint32_t leaf7_1_eax;
  uint64_t xcr0;  // which registers the operating system saves
};

CpuId ReadCpuId();
std::string CpuBrand();

Features FeaturesOf(const CpuId& cpu);

// The model number only picks among the targets that have exactly the features found.
const Target& TargetOf(const CpuId& cpu);

// The rounding mode, flush-to-zero and their like, without the flags of past exceptions.
inline constexpr uint32_t kExceptionFlags = 0x3f;
inline uint32_t FloatMode() { return _mm_getcsr() & ~kExceptionFlags; }
inline void SetFloatMode(uint32_t mode) { _mm_setcsr(mode | (_mm_getcsr() & kExceptionFlags)); }

inline void PauseInSpinLoop() { _mm_pause(); }

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_CPU_H_
