// CPUs, as far as kernels and plans care. Kernels depend on features alone, so CPUs share them;
// plans also weigh a CPU's caches and issue rates.
#ifndef INNERTILE_MODEL_TARGET_H_
#define INNERTILE_MODEL_TARGET_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace innertile {

// A set of the bits below. The empty set is the architecture's baseline.
using Features = uint8_t;

inline constexpr Features kBaseline = 0;
inline constexpr Features kAvx2 = 1;            // with FMA and F16C
inline constexpr Features kAvx512 = kAvx2 | 2;  // F, CD, BW, DQ and VL
inline constexpr Features kAvx512Vnni = kAvx512 | 4;
inline constexpr Features kAvx512Bf16 = kAvx512 | 8;

constexpr bool Has(Features present, Features needed) { return (present & needed) == needed; }

// The vector unit that a set of features brings. Kernels that use no intrinsic need only this.
struct VectorUnit {
  std::string_view name;
  Features needs;
  int bytes;
  int registers;
  int smallest_masked_element;  // in bytes; 0 if loads and stores cannot be masked
  bool has_fma;
  bool converts_f16;
  std::string_view byte_lookup;  // LLVM's name for a 16-entry table look-up; empty if there is none
};

const VectorUnit& WidestVectorUnit(Features features);

std::string FeatureNames(Features features);
std::string LlvmFeatures(Features features);

struct Caches {
  int64_t l1;
  int64_t l2;
};

struct Target {
  std::string_view name;  // LLVM's
  Features features;
  Caches caches;
  float vector_rate;  // widest-vector instructions a cycle, over those of a two-multiplier core
};

std::span<const Target> Targets();
const Target* FindTarget(std::string_view name);
std::string TargetNames();

}  // namespace innertile

#endif  // INNERTILE_MODEL_TARGET_H_
