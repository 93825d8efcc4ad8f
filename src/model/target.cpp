#include "model/target.h"

#include <algorithm>
#include <array>

#include "model/arithmetic.h"

namespace innertile {
namespace {

struct FeatureInfo {
  Features bits;
  std::string_view name;
  std::string_view llvm;
};

constexpr auto kFeatures = std::to_array<FeatureInfo>({
    {kSse2, "sse2", "+sse2"},
    {kAvx2, "avx2", "+avx2,+fma,+f16c"},
    {kAvxVnni, "avxvnni", "+avxvnni"},
    {kAvx512, "avx512", "+avx512f,+avx512cd,+avx512bw,+avx512dq,+avx512vl"},
    {kAvx512Vnni, "avx512vnni", "+avx512vnni"},
    {kAvx512Bf16, "avx512bf16", "+avx512bf16"},
    {kAmx, "amx", "+amx-tile,+amx-int8,+amx-bf16,+prfchw"},
    {kAmxFp16, "amxfp16", "+amx-fp16"},
    {kNeon, "neon", "+neon"},
    {kDotProd, "dotprod", "+dotprod"},
    {kFp16Fml, "fp16fml", "+fp16fml"},
    {kI8mm, "i8mm", "+i8mm"},
    {kArmBf16, "bf16", "+bf16"},
});

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"x86_64", kSse2, "x86-64", "v", 64, false, 3},
    {"aarch64", kNeon, "generic", "w", 16, true, 1},
});

// The widest unit comes first.
constexpr auto kVectorUnits = std::to_array<VectorUnit>({
    {"avx512", kAvx512, 64, 32, 1, true, true, false, false, "llvm.x86.avx512.pshuf.b.512",
     "llvm.x86.avx512.permvar.sf.512", "llvm.x86.avx512.vpermi2var.hi.512"},
    {"avx2", kAvx2, 32, 16, 4, true, true, false, false, "llvm.x86.avx2.pshuf.b"},
    {"sse2", kSse2, 16, 16, 0, false, false, true, false, ""},
    {"neon", kNeon, 16, 32, 0, true, true, false, true, "llvm.aarch64.neon.tbl1"},
});

constexpr Features kAvx512All = kAvx512Vnni | kAvx512Bf16;
constexpr Features kArmAll = kDotProd | kFp16Fml | kI8mm | kArmBf16;

// These rates come from loops of bare instructions; docs/targets.md has the measurements and their
// sources.
constexpr MultiplyRates kGoldenCove = {.bf16 = 0.25};
constexpr MultiplyRates kGracemont = {.integer = 0.5};
constexpr MultiplyRates kAppleM2 = {.bf16 = 0.25, .tall = 0.5};

// Later sets of features are better. L1 counts up to 64 KiB, and a shared L2 by one core's share.
// The first row with a given set of features stands for unknown CPUs that have that set.
constexpr auto kTargets = std::to_array<Target>({
    {"x86-64", kSse2, {32 * kKiB, 256 * kKiB}, 1},
    {"x86-64-v2", kSse2, {32 * kKiB, 256 * kKiB}, 1},
    {"haswell", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"x86-64-v3", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"broadwell", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"skylake", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"znver1", kAvx2, {32 * kKiB, 512 * kKiB}, 0.5},
    {"znver2", kAvx2, {32 * kKiB, 512 * kKiB}, 1},
    {"znver3", kAvx2, {32 * kKiB, 512 * kKiB}, 1, 4, false, {}, 2},
    {"alderlake", kAvxVnni, {48 * kKiB, 1280 * kKiB}, 1},
    {"raptorlake", kAvxVnni, {48 * kKiB, 2 * kMiB}, 1},
    {"meteorlake", kAvxVnni, {48 * kKiB, 2 * kMiB}, 1},
    {"arrowlake", kAvxVnni, {48 * kKiB, 2 * kMiB}, 1},
    {"gracemont", kAvxVnni, {32 * kKiB, 512 * kKiB}, 0.5, 4, false, kGracemont},
    {"sierraforest", kAvxVnni, {32 * kKiB, kMiB}, 0.5},
    {"clearwaterforest", kAvxVnni, {32 * kKiB, kMiB}, 1},
    {"skylake-avx512", kAvx512, {32 * kKiB, kMiB}, 1, 2},
    {"x86-64-v4", kAvx512, {32 * kKiB, kMiB}, 1},
    {"cascadelake", kAvx512Vnni, {32 * kKiB, kMiB}, 1, 2},
    {"icelake-client", kAvx512Vnni, {48 * kKiB, 512 * kKiB}, 0.5},
    {"icelake-server", kAvx512Vnni, {48 * kKiB, 1280 * kKiB}, 1},
    {"tigerlake", kAvx512Vnni, {48 * kKiB, 1280 * kKiB}, 0.5},
    {"cooperlake", kAvx512All, {32 * kKiB, kMiB}, 1},
    {"sapphirerapids-noamx", kAvx512All, {48 * kKiB, 2 * kMiB}, 1, 4, false, kGoldenCove},
    {"znver4", kAvx512All, {32 * kKiB, kMiB}, 0.5, 4, true},
    {"znver5", kAvx512All, {48 * kKiB, kMiB}, 1, 1, true},
    {"sapphirerapids", kAmx, {48 * kKiB, 2 * kMiB}, 1, 4, false, kGoldenCove},
    {"emeraldrapids", kAmx, {48 * kKiB, 2 * kMiB}, 1, 4, false, kGoldenCove},
    {"graniterapids", kAmxFp16, {48 * kKiB, 2 * kMiB}, 1, 4, false, kGoldenCove},

    {"cortex-a53", kNeon, {32 * kKiB, 128 * kKiB}, 0.5},
    {"cortex-a72", kNeon, {32 * kKiB, 256 * kKiB}, 0.5},
    {"neoverse-n1", kDotProd, {64 * kKiB, kMiB}, 1},
    {"cortex-a55", kDotProd, {32 * kKiB, 128 * kKiB}, 0.5},
    {"cortex-a76", kDotProd, {64 * kKiB, 512 * kKiB}, 1},
    {"apple-m1", kDotProd | kFp16Fml, {64 * kKiB, kMiB}, 2},
    {"neoverse-v2", kArmAll, {64 * kKiB, kMiB}, 2},
    {"neoverse-v1", kArmAll, {64 * kKiB, kMiB}, 2},
    {"neoverse-n2", kArmAll, {64 * kKiB, 512 * kKiB}, 1},
    {"cortex-a710", kArmAll, {32 * kKiB, 256 * kKiB}, 1},
    {"apple-m2", kArmAll, {64 * kKiB, kMiB}, 2, 4, false, kAppleM2},
});

std::string Join(Features features, std::string_view FeatureInfo::* field, char separator) {
  std::string text;
  for (const FeatureInfo& feature : kFeatures) {
    if (!Has(features, feature.bits)) continue;
    if (!text.empty()) text += separator;
    text += feature.*field;
  }
  return text;
}

}  // namespace

std::span<const Architecture> Architectures() { return kArchitectures; }

const Architecture& ArchitectureOf(Features features) {
  return *std::ranges::find_if(
      kArchitectures, [&](const Architecture& each) { return Has(features, each.baseline); });
}

const Architecture& HostArchitecture() {
#ifdef __aarch64__
  return ArchitectureOf(kNeon);
#else
  return ArchitectureOf(kSse2);
#endif
}

const VectorUnit& WidestVectorUnit(Features features) {
  return *std::ranges::find_if(kVectorUnits,
                               [&](const VectorUnit& unit) { return Has(features, unit.needs); });
}

bool HasNamed(Features present, std::string_view name) {
  const auto* found = std::ranges::find(kFeatures, name, &FeatureInfo::name);
  return found != kFeatures.end() && Has(present, found->bits);
}

int IndexOf(const VectorUnit& unit) { return static_cast<int>(&unit - kVectorUnits.data()); }

std::string FeatureNames(Features features) { return Join(features, &FeatureInfo::name, ' '); }
std::string LlvmFeatures(Features features) { return Join(features, &FeatureInfo::llvm, ','); }

std::span<const Target> Targets() { return kTargets; }

const Target* FindTarget(std::string_view name) {
  const auto* found = std::ranges::find(kTargets, name, &Target::name);
  return found == kTargets.end() ? nullptr : found;
}

const Target& BestTarget(Features features) {
  const auto last =
      std::ranges::find_if(kTargets.rbegin(), kTargets.rend(),
                           [&](const Target& target) { return Has(features, target.features); });
  return *std::ranges::find(kTargets, last->features, &Target::features);
}

Target WithUsableAmx(const Target& target, Features usable) {
  if (!Has(target.features, kAmx) || Has(usable, target.features)) return target;
  return *FindTarget(Has(usable, kAmx) ? "sapphirerapids" : "sapphirerapids-noamx");
}

std::string TargetNames(Features having) {
  std::string text;
  for (const Target& target : kTargets) {
    if (!Has(target.features, having)) continue;
    if (!text.empty()) text += ", ";
    text += target.name;
  }
  return text;
}

}  // namespace innertile
