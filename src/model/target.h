// A target is a CPU, as far as kernels and plans care. Kernels depend on features alone, so CPUs
// share them; plans also weigh a CPU's caches and issue rates.
#ifndef INNERTILE_MODEL_TARGET_H_
#define INNERTILE_MODEL_TARGET_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace innertile {

// A set of the bits below. Compiled kernels store it, so a bit never changes its meaning.
using Features = uint64_t;

inline constexpr Features kSse2 = 0x20;
inline constexpr Features kAvx2 = kSse2 | 1;    // with FMA and F16C
inline constexpr Features kAvx512 = kAvx2 | 2;  // F, CD, BW, DQ and VL
inline constexpr Features kAvx512Vnni = kAvx512 | 4;
inline constexpr Features kAvx512Bf16 = kAvx512 | 8;
inline constexpr Features kAvxVnni = kAvx2 | 0x10;
inline constexpr Features kAmx = kAvx512Vnni | kAvx512Bf16 | 0x40;  // TILE, INT8 and BF16
inline constexpr Features kAmxFp16 = kAmx | 0x80;

inline constexpr Features kNeon = 0x100;
inline constexpr Features kDotProd = kNeon | 0x200;
inline constexpr Features kFp16Fml = kNeon | 0x400;
inline constexpr Features kI8mm = kNeon | 0x800;
inline constexpr Features kArmBf16 = kNeon | 0x1000;

constexpr bool Has(Features present, Features needed) { return (present & needed) == needed; }

struct Architecture {
  std::string_view name;
  Features baseline;
  std::string_view llvm_cpu;
  std::string_view vector_constraint;  // inline assembly's letter for a vector register
  int widest_vector_bytes;
  bool shifts_bytes;
  int streams_per_base;  // x86 addresses p, p + s and p + 2s, each with an offset
};

std::span<const Architecture> Architectures();
const Architecture& ArchitectureOf(Features features);
const Architecture& HostArchitecture();

// The vector unit that a set of features brings. Kernels that use no intrinsic need only this.
struct VectorUnit {
  std::string_view name;
  Features needs;
  int bytes;
  int registers;
  int smallest_masked_element;  // in bytes; 0 if loads and stores cannot be masked
  bool has_fma;
  bool converts_f16;
  bool overwrites_operands;
  bool converts_i32_slowly;      // to f32, at half the rate of an addition or less
  std::string_view byte_lookup;  // LLVM's name for a 16-entry table look-up; empty if there is none
  std::string_view f32_lookup = {};     // the same, for a table of f32 in one register
  std::string_view halves_lookup = {};  // and for one of 16-bit entries in two

  // AVX2's masked store takes 40 micro-operations on AMD, so only a full set of masks counts.
  [[nodiscard]] constexpr bool MasksFreely() const { return smallest_masked_element == 1; }
};

const VectorUnit& WidestVectorUnit(Features features);
int IndexOf(const VectorUnit& unit);

bool HasNamed(Features present, std::string_view name);
std::string FeatureNames(Features features);
std::string LlvmFeatures(Features features);

struct Caches {
  int64_t l1;
  int64_t l2;
};

// How often a core issues some kinds of vector multiply, over what its f32 FMAs would suggest.
struct MultiplyRates {
  float bf16 = 1;
  float integer = 1;
  float tall = 1;  // for instructions that span several rows; it applies beside the two above
};

struct Target {
  std::string_view name;  // LLVM's, but for a suffix of "-noamx"
  Features features;
  Caches caches;
  float vector_rate;  // widest-vector instructions a cycle, over those of a two-multiplier core
  // How many streams one core reads memory fastest from: a power of two. A Zen 3 gains a fifth
  // from four, a Zen 5 loses a quarter, and a Skylake-SP does best with two.
  int memory_streams = 4;
  bool has_spare_pipes = false;  // which shift and mask the widest vectors beside the multipliers
  MultiplyRates rates = {};
  // Packed blocks lie in no more planes than this. With two, a Zen 3 is as fast on one token, and
  // a tenth faster on four.
  int most_planes = 4;

  [[nodiscard]] std::string_view LlvmName() const { return name.substr(0, name.find("-noamx")); }
};

std::span<const Target> Targets();
const Target* FindTarget(std::string_view name);
std::string TargetNames(Features having = 0);

// The most capable target that a CPU with these features runs.
const Target& BestTarget(Features features);

// Gives the target with no more of AMX than `usable` has, since a process may be refused it.
Target WithUsableAmx(const Target& target, Features usable);

}  // namespace innertile

#endif  // INNERTILE_MODEL_TARGET_H_
