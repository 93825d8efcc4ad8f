#include "platform/cpu_features.h"

#include <algorithm>
#include <array>
#include <initializer_list>

namespace innertile {
namespace {

using Names = std::array<std::string_view, 2>;

bool AllSet(uint64_t word, std::initializer_list<int> bits) {
  return std::ranges::all_of(bits, [&](int bit) { return (word >> bit & 1) != 0; });
}

Features FeaturesOf(const CpuId& cpu) {
  const bool has_avx2 =
      AllSet(cpu.leaf1_ecx, {/*FMA*/ 12, /*OSXSAVE*/ 27, /*AVX*/ 28, /*F16C*/ 29}) &&
      AllSet(cpu.leaf7_ebx, {/*AVX2*/ 5}) && AllSet(cpu.xcr0, {/*XMM*/ 1, /*YMM*/ 2});
  if (!has_avx2) return kSse2;
  Features features = AllSet(cpu.leaf7_1_eax, {4}) ? kAvxVnni : kAvx2;
  if (!AllSet(cpu.leaf7_ebx, {/*F*/ 16, /*DQ*/ 17, /*CD*/ 28, /*BW*/ 30, /*VL*/ 31}) ||
      !AllSet(cpu.xcr0, {/*masks*/ 5, /*ZMM*/ 6, 7})) {
    return features;
  }
  features |= kAvx512;
  if (AllSet(cpu.leaf7_ecx, {11})) features |= kAvx512Vnni;
  if (AllSet(cpu.leaf7_1_eax, {5})) features |= kAvx512Bf16;
  if (Has(features, kAvx512Vnni | kAvx512Bf16) &&
      AllSet(cpu.leaf7_edx, {/*BF16*/ 22, /*TILE*/ 24, /*INT8*/ 25}) &&
      AllSet(cpu.xcr0, {/*TILECFG*/ 17, /*TILEDATA*/ 18})) {
    features |= AllSet(cpu.leaf7_1_eax, {21}) ? kAmxFp16 : kAmx;
  }
  return features;
}

Features FeaturesOf(const HardwareCapabilities& cpu) {
  Features features = kNeon;
  if (AllSet(cpu.hwcap, {/*ASIMDDP*/ 20})) features |= kDotProd;
  if (AllSet(cpu.hwcap, {/*ASIMDHP*/ 10, /*ASIMDFHM*/ 23})) features |= kFp16Fml;
  if (AllSet(cpu.hwcap2, {13})) features |= kI8mm;
  if (AllSet(cpu.hwcap2, {14})) features |= kArmBf16;
  return features;
}

struct IntelModel {
  uint32_t number;  // in family 6, as Linux's intel-family.h has them
  std::string_view target;
};

// Those that cost otherwise than the first target with their features, or have a name of their own.
constexpr auto kIntelModels = std::to_array<IntelModel>({
    {0x55, "cooperlake"},  // Skylake-SP and Cascade Lake too, which its features tell apart
    {0x6a, "icelake-server"},
    {0x6c, "icelake-server"},
    // Ice Lake, Tiger Lake and Rocket Lake clients have one 512-bit multiplier.
    {0x7d, "icelake-client"},
    {0x7e, "icelake-client"},
    {0x8c, "icelake-client"},
    {0x8d, "icelake-client"},
    {0xa7, "icelake-client"},
    {0xcf, "emeraldrapids"},
    // Efficiency cores alone.
    {0xbe, "gracemont"},
    {0xaf, "sierraforest"},
    {0xb6, "sierraforest"},
    {0xdd, "clearwaterforest"},
});

// Any other Intel core with vdpbf16ps is a Golden Cove or later, though its AMX may be hidden.
constexpr std::string_view kLaterIntel = "sapphirerapids-noamx";

Names LikelyNames(const CpuId& cpu) {
  const uint32_t family = (cpu.signature >> 8 & 0xf) + (cpu.signature >> 20 & 0xff);
  const uint32_t model = (cpu.signature >> 4 & 0xf) | (cpu.signature >> 12 & 0xf0);
  if (cpu.is_amd && family == 0x17) return {model < 0x30 ? "znver1" : "znver2"};
  if (cpu.is_amd && family >= 0x19) return {"znver3", family == 0x19 ? "znver4" : "znver5"};
  const auto* known = std::ranges::find(kIntelModels, model, &IntelModel::number);
  if (family == 6 && known != kIntelModels.end()) return {known->target, kLaterIntel};
  return {kLaterIntel};
}

Names LikelyNames(const HardwareCapabilities& cpu) {
  constexpr uint64_t kArm = 0x41;
  constexpr uint64_t kApple = 0x61;
  const uint64_t maker = cpu.midr >> 24 & 0xff;
  const uint64_t part = cpu.midr >> 4 & 0xfff;
  if (maker == kApple) return {"apple-m2"};
  if (maker == kArm && part == 0xd08) return {"cortex-a72"};
  if (maker == kArm && part == 0xd40) return {"neoverse-v1"};
  if (maker == kArm && part == 0xd49) return {"neoverse-n2"};
  return {};
}

Cpu Choose(Features features, const Names& names) {
  const Target& best = BestTarget(features);
  for (const std::string_view name : names) {
    const Target* target = FindTarget(name);
    if (target != nullptr && target->features == best.features) return {target, features};
  }
  return {&best, features};
}

}  // namespace

Cpu Identify(const CpuId& cpu) { return Choose(FeaturesOf(cpu), LikelyNames(cpu)); }
Cpu Identify(const HardwareCapabilities& cpu) { return Choose(FeaturesOf(cpu), LikelyNames(cpu)); }

}  // namespace innertile
