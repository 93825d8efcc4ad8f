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
    {kBaseline, "sse2", "+sse2"},
    {kAvx2, "avx2", "+avx2,+fma,+f16c"},
    {kAvx512, "avx512", "+avx512f,+avx512cd,+avx512bw,+avx512dq,+avx512vl"},
    {kAvx512Vnni, "avx512vnni", "+avx512vnni"},
    {kAvx512Bf16, "avx512bf16", "+avx512bf16"},
});

// Widest first.
constexpr auto kVectorUnits = std::to_array<VectorUnit>({
    {"avx512", kAvx512, 64, 32, 1, true, true, "llvm.x86.avx512.pshuf.b.512"},
    {"avx2", kAvx2, 32, 16, 4, true, true, "llvm.x86.avx2.pshuf.b"},
    {"sse2", kBaseline, 16, 16, 0, false, false, ""},
});

constexpr Features kAvx512All = kAvx512Vnni | kAvx512Bf16;

// The first row with a given set of features stands for unknown CPUs that have that set.
constexpr auto kTargets = std::to_array<Target>({
    {"x86-64", kBaseline, {32 * kKiB, 256 * kKiB}, 1},
    {"x86-64-v2", kBaseline, {32 * kKiB, 256 * kKiB}, 1},
    {"haswell", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"x86-64-v3", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"broadwell", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"skylake", kAvx2, {32 * kKiB, 256 * kKiB}, 1},
    {"alderlake", kAvx2, {48 * kKiB, 1280 * kKiB}, 1},
    {"znver1", kAvx2, {32 * kKiB, 512 * kKiB}, 0.5},
    {"znver2", kAvx2, {32 * kKiB, 512 * kKiB}, 1},
    {"znver3", kAvx2, {32 * kKiB, 512 * kKiB}, 1},
    {"skylake-avx512", kAvx512, {32 * kKiB, kMiB}, 1},
    {"x86-64-v4", kAvx512, {32 * kKiB, kMiB}, 1},
    {"cascadelake", kAvx512Vnni, {32 * kKiB, kMiB}, 1},
    {"icelake-client", kAvx512Vnni, {48 * kKiB, 512 * kKiB}, 0.5},
    {"icelake-server", kAvx512Vnni, {48 * kKiB, 1280 * kKiB}, 1},
    {"tigerlake", kAvx512Vnni, {48 * kKiB, 1280 * kKiB}, 0.5},
    {"cooperlake", kAvx512All, {32 * kKiB, kMiB}, 1},
    {"sapphirerapids", kAvx512All, {48 * kKiB, 2 * kMiB}, 1},
    {"znver4", kAvx512All, {32 * kKiB, kMiB}, 0.5},
    {"znver5", kAvx512All, {48 * kKiB, kMiB}, 1},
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

const VectorUnit& WidestVectorUnit(Features features) {
  return *std::ranges::find_if(kVectorUnits,
                               [&](const VectorUnit& unit) { return Has(features, unit.needs); });
}

std::string FeatureNames(Features features) { return Join(features, &FeatureInfo::name, ' '); }
std::string LlvmFeatures(Features features) { return Join(features, &FeatureInfo::llvm, ','); }

std::span<const Target> Targets() { return kTargets; }

const Target* FindTarget(std::string_view name) {
  const auto* found = std::ranges::find(kTargets, name, &Target::name);
  return found == kTargets.end() ? nullptr : found;
}

std::string TargetNames() {
  std::string text;
  for (const Target& target : kTargets) {
    if (!text.empty()) text += ", ";
    text += target.name;
  }
  return text;
}

}  // namespace innertile
