#include "model/intrinsic.h"

#include <array>

namespace innertile {
namespace {

using enum Element;
using enum Model;

constexpr std::string_view kMultiplyAdd = R"(
  %product = fmul $acc %lhs, %rhs
  %result = fadd $acc %acc, %product)";
constexpr std::string_view kFma = R"(
  %result = call $acc @llvm.fma($acc %lhs, $acc %rhs, $acc %acc))";
constexpr std::string_view kPmaddwd128 = R"(
  %pairs = call $acc @llvm.x86.sse2.pmadd.wd($in %rhs, $in %lhs)
  %result = add $acc %acc, %pairs)";
constexpr std::string_view kPmaddwd256 = R"(
  %pairs = call $acc @llvm.x86.avx2.pmadd.wd($in %rhs, $in %lhs)
  %result = add $acc %acc, %pairs)";
constexpr std::string_view kPmaddwd512 = R"(
  %pairs = call $acc @llvm.x86.avx512.pmaddw.d.512($in %rhs, $in %lhs)
  %result = add $acc %acc, %pairs)";
constexpr std::string_view kPmaddubsw256 = R"(
  %pairs = call $acc @llvm.x86.avx2.pmadd.ub.sw($in %rhs, $in %lhs)
  %result = add $acc %acc, %pairs)";
constexpr std::string_view kPmaddubsw512 = R"(
  %pairs = call $acc @llvm.x86.avx512.pmaddubs.w.512($in %rhs, $in %lhs)
  %result = add $acc %acc, %pairs)";
constexpr std::string_view kVpdpwssd = R"(
  %result = call $acc @llvm.x86.avx512.vpdpwssd.512($acc %acc, $in %rhs, $in %lhs))";
// The first source is the unsigned one, and only the second can come from memory.
constexpr std::string_view kVpdpbusdSignedLhs = R"(
  %result = call $acc @llvm.x86.avx512.vpdpbusd.512($acc %acc, $in %rhs, $in %lhs))";
constexpr std::string_view kVpdpbusdSignedRhs = R"(
  %result = call $acc @llvm.x86.avx512.vpdpbusd.512($acc %acc, $in %lhs, $in %rhs))";
constexpr std::string_view kVdpbf16ps = R"(
  %l = bitcast $in %lhs to <32 x bfloat>
  %r = bitcast $in %rhs to <32 x bfloat>
  %result = call $acc @llvm.x86.avx512bf16.dpbf16ps.512($acc %acc, <32 x bfloat> %r, <32 x bfloat> %l))";

// Shuffles within 128 bits for the lhs, and broadcasts of 128 bits for the rhs.
constexpr Swizzle kBytes16x16 = {.rows = 16,
                                 .stored = kI8,
                                 .views = 4,
                                 .row = [](int view, int lane) { return lane / 4 * 4 + view; },
                                 .column = [](int view, int lane) { return 4 * view + lane % 4; }};

// Where two rows are equally fast, the later one wins.
// clang-format off
constexpr auto kIntrinsics = std::to_array<Intrinsic>({
  // family    lanes k  lhs    rhs    acc   needs        folds  temp issue latency
  {"sse2",        4, 1, kF32,  kF32,  kF32, kBaseline,   false, 2,   1.0,  4, kMultiplyAdd,       kMultiplyThenAdd},
  {"sse2",        2, 1, kF64,  kF64,  kF64, kBaseline,   false, 2,   1.0,  4, kMultiplyAdd,       kMultiplyThenAdd},
  {"sse2",        4, 2, kI16,  kI16,  kI32, kBaseline,   false, 2,   0.75, 1, kPmaddwd128,        kMultiplyThenAdd},
  {"avx2",        8, 1, kF32,  kF32,  kF32, kAvx2,       false, 0,   0.5,  4, kFma,               kFused},
  {"avx2",        4, 1, kF64,  kF64,  kF64, kAvx2,       false, 0,   0.5,  4, kFma,               kFused},
  {"avx2",        8, 2, kI16,  kI16,  kI32, kAvx2,       false, 1,   0.6,  1, kPmaddwd256,        kMultiplyThenAdd},
  {"avx2",       16, 2, kI8,   kU8,   kI16, kAvx2,       false, 1,   0.6,  1, kPmaddubsw256,      kSaturatePairs},
  {"avx512",     16, 1, kF32,  kF32,  kF32, kAvx512,     true,  0,   0.5,  4, kFma,               kFused},
  {"avx512",      8, 1, kF64,  kF64,  kF64, kAvx512,     true,  0,   0.5,  4, kFma,               kFused},
  {"avx512",     16, 2, kI16,  kI16,  kI32, kAvx512,     false, 1,   1.0,  1, kPmaddwd512,        kMultiplyThenAdd},
  {"avx512",     32, 2, kI8,   kU8,   kI16, kAvx512,     false, 1,   1.0,  1, kPmaddubsw512,      kSaturatePairs},
  {"avx512vnni", 16, 2, kI16,  kI16,  kI32, kAvx512Vnni, true,  0,   0.5,  4, kVpdpwssd,          kMultiplyThenAdd},
  {"avx512vnni", 16, 2, kI16,  kI16,  kI32, kAvx512Vnni, false, 0,   0.5,  4, kVpdpwssd,          kMultiplyThenAdd, &kBytes16x16},
  {"avx512vnni", 16, 4, kI8,   kU8,   kI32, kAvx512Vnni, true,  0,   0.5,  4, kVpdpbusdSignedLhs, kMultiplyThenAdd},
  {"avx512vnni", 16, 4, kU8,   kI8,   kI32, kAvx512Vnni, false, 0,   0.5,  4, kVpdpbusdSignedRhs, kMultiplyThenAdd},
  {"avx512bf16", 16, 2, kBF16, kBF16, kF32, kAvx512Bf16, true,  0,   0.5,  6, kVdpbf16ps,         kFusedFlushToZero},
});
// clang-format on

}  // namespace

std::span<const Intrinsic> Intrinsics() { return kIntrinsics; }

int IndexOf(const Intrinsic& intrinsic) {
  return static_cast<int>(&intrinsic - kIntrinsics.data());
}

std::string Name(const Intrinsic& intrinsic, bool swapped) {
  const std::string lanes = std::to_string(intrinsic.lanes);
  std::string name(intrinsic.family);
  const std::string rows = std::to_string(intrinsic.Rows());
  name += swapped ? "_" + lanes + "x" + rows + "x" : "_" + rows + "x" + lanes + "x";
  name += std::to_string(intrinsic.k) + "_";
  name += Name(intrinsic.acc);
  name += "_";
  name += Name(swapped && intrinsic.swizzle == nullptr ? intrinsic.rhs : intrinsic.StoredLhs());
  if (intrinsic.lhs != intrinsic.rhs) name += Name(swapped ? intrinsic.lhs : intrinsic.rhs);
  return name;
}

bool Widens(Element stored, Element operand) {
  return stored == operand ||
         (IsFloat(stored) == IsFloat(operand) && Bytes(stored) < Bytes(operand) && operand != kF64);
}

bool Multiplies(const Intrinsic& row, Element lhs, Element rhs) {
  return row.swizzle == nullptr && row.acc == Accumulator(lhs) && Widens(lhs, row.lhs) &&
         (Widens(rhs, row.rhs) || AddsBias(rhs, row.rhs));
}

const Intrinsic* ChooseIntrinsic(Features features, Element lhs, Element rhs) {
  const Intrinsic* best = nullptr;
  for (const Intrinsic& row : kIntrinsics) {
    const bool serves = Has(features, row.needs) && Multiplies(row, lhs, rhs);
    if (serves && (best == nullptr || Rate(row) >= Rate(*best))) best = &row;
  }
  return best;
}

}  // namespace innertile
