// What depends on the processor's architecture. cpu_features.h interprets what is read here.
#ifndef INNERTILE_PLATFORM_CPU_H_
#define INNERTILE_PLATFORM_CPU_H_

#include <cstdint>
#include <string>

#include "model/target.h"

namespace innertile {

struct Cpu {
  const Target* target;
  Features features;  // its target's, and any that only other targets use
};

Cpu DetectCpu();
std::string CpuBrand();

// The float mode is the rounding, flush-to-zero and their like, without the flags of past
// exceptions.
#ifdef __aarch64__

inline constexpr uint32_t kDefaultFloatMode = 0;
inline constexpr uint32_t kFlushingDenormals = 1 << 24;
inline uint32_t FloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return static_cast<uint32_t>(mode);
}
inline void SetFloatMode(uint32_t mode) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode})); }

// `yield` does nothing on most cores, whereas this waits for the pipeline to drain.
inline void PauseInSpinLoop() { asm volatile("isb"); }

#else

inline constexpr uint32_t kDefaultFloatMode = 0x1f80;
inline constexpr uint32_t kFlushingDenormals = 0x8040;  // in results, and in operands
inline constexpr uint32_t kExceptionFlags = 0x3f;
inline uint32_t FloatMode() { return __builtin_ia32_stmxcsr() & ~kExceptionFlags; }
inline void SetFloatMode(uint32_t mode) {
  __builtin_ia32_ldmxcsr(mode | (__builtin_ia32_stmxcsr() & kExceptionFlags));
}

inline void PauseInSpinLoop() { __builtin_ia32_pause(); }

#endif

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_CPU_H_
