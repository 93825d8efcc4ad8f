#include "platform/cpu.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

#include <array>
#include <cstdio>
#include <cstdlib>

#include "platform/cpu_features.h"
#include "platform/os.h"

namespace innertile {

#ifdef __aarch64__

namespace {

// Always the first core's, so that where cores differ every run chooses the same target.
uint64_t Midr() {
  const std::string text =
      os::ReadSmallFile("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
  return std::strtoull(text.c_str(), nullptr, 16);
}

}  // namespace

Cpu DetectCpu() {
  return Identify(HardwareCapabilities{getauxval(AT_HWCAP), getauxval(AT_HWCAP2), Midr()});
}

std::string CpuBrand() {
  std::array<char, 40> text = {};
  std::snprintf(text.data(), text.size(), "AArch64, MIDR %#lx", Midr());
  return text.data();
}

#else

namespace {

struct Registers {
  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
};

// Zeros for a leaf that the processor lacks.
Registers Leaf(uint32_t leaf, uint32_t subleaf = 0) {
  Registers values;
  __get_cpuid_count(leaf, subleaf, &values.eax, &values.ebx, &values.ecx, &values.edx);
  return values;
}

CpuId ReadCpuId() {
  const Registers leaf1 = Leaf(1);
  const Registers leaf7 = Leaf(7);
  CpuId cpu = {.is_amd = Leaf(0).ebx == signature_AMD_ebx,
               .signature = leaf1.eax,
               .leaf1_ecx = leaf1.ecx,
               .leaf7_ebx = leaf7.ebx,
               .leaf7_ecx = leaf7.ecx,
               .leaf7_edx = leaf7.edx,
               .leaf7_1_eax = leaf7.eax >= 1 ? Leaf(7, 1).eax : 0};
  if ((leaf1.ecx & bit_OSXSAVE) != 0) {
    uint32_t low = 0;
    uint32_t high = 0;
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    cpu.xcr0 = uint64_t{high} << 32 | low;
  }
  return cpu;
}

}  // namespace

Cpu DetectCpu() { return Identify(ReadCpuId()); }

std::string CpuBrand() {
  const std::array<Registers, 4> leaves = {Leaf(0x80000002), Leaf(0x80000003), Leaf(0x80000004)};
  std::string brand = reinterpret_cast<const char*>(leaves.data());
  brand.erase(brand.find_last_not_of(' ') + 1);
  return brand.erase(0, brand.find_first_not_of(' '));
}

#endif

}  // namespace innertile
