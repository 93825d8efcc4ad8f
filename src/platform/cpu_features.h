// From the words that a processor or the kernel reports, to features and a target. Any machine can
// run this for any other. A model number only picks among targets with the same features.
#ifndef INNERTILE_PLATFORM_CPU_FEATURES_H_
#define INNERTILE_PLATFORM_CPU_FEATURES_H_

#include <cstdint>

#include "platform/cpu.h"

namespace innertile {

struct CpuId {
  bool is_amd;
  uint32_t signature;  // leaf 1, EAX
  uint32_t leaf1_ecx;
  uint32_t leaf7_ebx;
  uint32_t leaf7_ecx;
  uint32_t leaf7_edx;
  uint32_t leaf7_1_eax;
  uint64_t xcr0;  // which registers the operating system saves
};

// Linux reports only the features that all cores have.
struct HardwareCapabilities {
  uint64_t hwcap;
  uint64_t hwcap2;
  uint64_t midr;  // of one core; 0 if unknown
};

Cpu Identify(const CpuId& cpu);
Cpu Identify(const HardwareCapabilities& cpu);

}  // namespace innertile

#endif  // INNERTILE_PLATFORM_CPU_FEATURES_H_
