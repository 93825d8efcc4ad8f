#include "runtime/cpu.h"

#include <cpuid.h>

#include <algorithm>
#include <array>

namespace innertile {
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

bool AllSet(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

std::array<std::string_view, 2> LikelyNames(const CpuId& cpu) {
  const uint32_t family = (cpu.signature >> 8 & 0xf) + (cpu.signature >> 20 & 0xff);
  const uint32_t model = (cpu.signature >> 4 & 0xf) | (cpu.signature >> 12 & 0xf0);
  if (cpu.is_amd && family == 0x17) return {model < 0x30 ? "znver1" : "znver2"};
  if (cpu.is_amd && family >= 0x19) return {"znver3", family == 0x19 ? "znver4" : "znver5"};
  // Ice Lake, Tiger Lake and Rocket Lake clients have one 512-bit multiplier.
  constexpr std::array kClients = {0x7dU, 0x7eU, 0x8cU, 0x8dU, 0xa7U};
  if (family == 6 && std::ranges::count(kClients, model) > 0) return {"icelake-client"};
  return {};
}

}  // namespace

CpuId ReadCpuId() {
  const Registers leaf1 = Leaf(1);
  const Registers leaf7 = Leaf(7);
  CpuId cpu = {.is_amd = Leaf(0).ebx == signature_AMD_ebx,
               .signature = leaf1.eax,
               .leaf1_ecx = leaf1.ecx,
               .leaf7_ebx = leaf7.ebx,
               .leaf7_ecx = leaf7.ecx,
               .leaf7_1_eax = leaf7.eax >= 1 ? Leaf(7, 1).eax : 0};
  if (AllSet(leaf1.ecx, bit_OSXSAVE)) {
    uint32_t low = 0;
    uint32_t high = 0;
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    cpu.xcr0 = uint64_t{high} << 32 | low;
  }
  return cpu;
}

std::string CpuBrand() {
  const std::array<Registers, 4> leaves = {Leaf(0x80000002), Leaf(0x80000003), Leaf(0x80000004)};
  std::string brand = reinterpret_cast<const char*>(leaves.data());
  brand.erase(brand.find_last_not_of(' ') + 1);
  return brand.erase(0, brand.find_first_not_of(' '));
}

Features FeaturesOf(const CpuId& cpu) {
  constexpr uint64_t kYmmState = 0x6;
  constexpr uint64_t kZmmState = 0xe0;
  if (!AllSet(cpu.leaf1_ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      !AllSet(cpu.leaf7_ebx, bit_AVX2) || !AllSet(cpu.xcr0, kYmmState)) {
    return kBaseline;
  }
  if (!AllSet(cpu.leaf7_ebx,
              bit_AVX512F | bit_AVX512CD | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) ||
      !AllSet(cpu.xcr0, kZmmState)) {
    return kAvx2;
  }
  if (!AllSet(cpu.leaf7_ecx, bit_AVX512VNNI)) return kAvx512;
  return AllSet(cpu.leaf7_1_eax, bit_AVX512BF16) ? kAvx512Vnni | kAvx512Bf16 : kAvx512Vnni;
}

const Target& TargetOf(const CpuId& cpu) {
  const Features features = FeaturesOf(cpu);
  for (const std::string_view name : LikelyNames(cpu)) {
    const Target* target = FindTarget(name);
    if (target != nullptr && target->features == features) return *target;
  }
  return *std::ranges::find(Targets(), features, &Target::features);
}

}  // namespace innertile
