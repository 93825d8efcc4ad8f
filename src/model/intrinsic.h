// The intrinsic table. A row is one multiply-accumulate instruction, or a short sequence that acts
// as one. Each of its n lanes adds k products to its accumulator:
//
//   acc[j] += lhs[j*k] * rhs[j*k] + ... + lhs[j*k + k-1] * rhs[j*k + k-1]
//
// Kernels fill lhs with copies of k values from one row, which makes the row a 1×n×k product. Its
// swapped twin, n×1×k, is the same row applied to Cᵀ = Bᵀ·Aᵀ, so A and B trade places.
#ifndef INNERTILE_MODEL_INTRINSIC_H_
#define INNERTILE_MODEL_INTRINSIC_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/element.h"
#include "model/target.h"

namespace innertile {

// What the portable model, in plain LLVM IR, does in the instruction's place.
enum class Model : uint8_t {
  kMultiplyThenAdd,    // each product is rounded, or wraps, and then added
  kFused,              // one rounding for each product
  kFusedFlushToZero,   // also: the last product comes first, and denormals count as zero
  kSaturatePairs,      // the sum of a lane's products saturates, and then is added
  kWrapPairs,          // the sum of each two products wraps at 16 bits, and then is added
  kPairsRoundedToOdd,  // each two products are added first; all rounds to odd, and flushes to zero
  kEvenAndOddSums,     // even and odd products are fused into two new sums; all flushes to zero
};

// Where the instruction can find the k values that it repeats in every lane.
enum class Repeats : uint8_t {
  kNothing,     // they are broadcast into a register first
  kFromMemory,  // as {1toN}
  kFromLane,    // of a register, which one load fills for several steps
};

// A swizzle makes an intrinsic taller than 1×n×k. Each operand is one vector of `rows`, or `lanes`,
// groups of k values. It is shuffled into several views, and each pair of views has an accumulator,
// in which
//
//   lane l of accumulator (i, j) is C[row(i, l)][column(j, l)]
//
// The shuffles of the operands, and those that bring the sums back to rows of C, follow from that.
// With one view, the instruction takes its operands whole and pairs rows with columns itself.
struct Swizzle {
  int rows;
  Element stored;  // both operands are widened from this as they are loaded, unless it is kNone
  int views;
  int (*row)(int view, int lane);
  int (*column)(int view, int lane);
};

// A matrix unit, such as AMX, makes an intrinsic two-dimensional, in registers of its own. One
// instruction does what the 1×n×k one would do for `rows` rows and `steps` steps. So it reads the
// flat one's layouts: plain rows of the lhs, and panels of the rhs.
struct MatrixUnit {
  int rows;
  int steps;
  int registers;
};

struct Intrinsic {
  std::string_view family;
  int lanes;
  int k;
  Element lhs;
  Element rhs;
  Element acc;
  Features needs;
  Repeats repeats;
  int temporaries;     // vector registers, beyond operands and accumulator
  float issue_cycles;  // on a core with two multipliers
  int latency;         // from accumulator to accumulator
  // LLVM IR that makes %result from %acc, %lhs and %rhs. $acc and $in stand for their types.
  // Where the accumulator spans registers, it is applied to each, with a like share of the rhs.
  // For a matrix unit it is the name of an LLVM intrinsic that takes those three registers.
  std::string_view ir;
  Model model;
  const Swizzle* swizzle = nullptr;
  const MatrixUnit* matrix = nullptr;

  // The rows that lie interleaved in one operand.
  [[nodiscard]] int Rows() const { return swizzle == nullptr ? 1 : swizzle->rows; }
  [[nodiscard]] int Views() const { return swizzle == nullptr ? 1 : swizzle->views; }
  [[nodiscard]] bool WidensOperands() const {
    return swizzle != nullptr && swizzle->stored != Element::kNone;
  }
  [[nodiscard]] Element StoredLhs() const { return WidensOperands() ? swizzle->stored : lhs; }
  [[nodiscard]] Element StoredRhs() const { return WidensOperands() ? swizzle->stored : rhs; }
  [[nodiscard]] int VectorBytes() const { return lanes * Bytes(acc); }
  // An accumulator may span several registers.
  [[nodiscard]] int AccumulatorLanes() const { return Rows() * lanes / (Views() * Views()); }
  [[nodiscard]] int AccumulatorRegisters() const { return AccumulatorLanes() / lanes; }

  // What one instruction covers: rows of C, values of K, and products in all.
  [[nodiscard]] int Height() const { return matrix == nullptr ? Rows() : matrix->rows; }
  [[nodiscard]] int Depth() const { return matrix == nullptr ? k : k * matrix->steps; }
  [[nodiscard]] int Products() const { return Height() * lanes / (Views() * Views()) * Depth(); }
  [[nodiscard]] bool IsFlat() const { return Height() == 1; }
  // How many registers there are of the kind that holds its accumulators.
  [[nodiscard]] int Registers() const {
    return matrix == nullptr ? WidestVectorUnit(needs).registers : matrix->registers;
  }
};

std::span<const Intrinsic> Intrinsics();
int IndexOf(const Intrinsic& intrinsic);

// How many products the intrinsic makes in a cycle.
inline float Rate(const Intrinsic& intrinsic) {
  return static_cast<float>(intrinsic.Products()) / intrinsic.issue_cycles;
}

// The cycles from one instruction to the next, on this target's cores.
float IssueCycles(const Intrinsic& intrinsic, const Target& target);
inline float Rate(const Intrinsic& intrinsic, const Target& target) {
  return static_cast<float>(intrinsic.Products()) / IssueCycles(intrinsic, target);
}

// Kernels exist for the multiples of this many rows. A matrix unit's are told how many are real.
inline int KernelRowStep(const Intrinsic& intrinsic) {
  return intrinsic.matrix == nullptr ? 1 : intrinsic.matrix->rows;
}

// Whether the intrinsic is one multiply into a temporary, and an add of whole numbers.
inline bool AddsApart(const Intrinsic& intrinsic) {
  return intrinsic.temporaries == 1 && !IsFloat(intrinsic.acc) && intrinsic.IsFlat();
}

// Whether a tile keeps its lhs in registers while the rhs passes, whatever its shape.
inline bool HoldsLhs(const Intrinsic& intrinsic) {
  return intrinsic.repeats == Repeats::kFromLane || intrinsic.AccumulatorRegisters() > 1;
}

// A name reads like "avx512vnni_1x16x4_i32_u8i8", or swapped, "avx512vnni_16x1x4_i32_i8u8".
std::string Name(const Intrinsic& intrinsic, bool swapped = false);

// Bytes reach an operand of the other signedness moved by 128; the kernel takes that out again.
constexpr bool AddsBias(Element stored, Element operand) {
  return stored != operand && Bytes(stored) == 1 && Bytes(operand) == 1;
}

// Whether the intrinsic needs no views, and multiplies all values of these types without loss.
bool Multiplies(const Intrinsic& row, Element lhs, Element rhs);

// These choose among the intrinsics that Multiplies() accepts. The first may be several rows tall,
// and the second is flat, which is 1×n×k.
const Intrinsic* FastestIntrinsic(Features features, Element lhs, Element rhs);
const Intrinsic* FastestFlatIntrinsic(Features features, Element lhs, Element rhs);

// The flat intrinsic that takes this target's cores the fewest cycles, though it may have to widen.
const Intrinsic* CheapestFlatIntrinsic(const Target& target, Element lhs, Element rhs);

}  // namespace innertile

#endif  // INNERTILE_MODEL_INTRINSIC_H_
