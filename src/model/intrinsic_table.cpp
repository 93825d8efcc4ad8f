#include <array>

#include "model/intrinsic.h"

namespace innertile {
namespace {

using enum Element;
using enum Model;
using enum Repeats;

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
constexpr std::string_view kVpdpwssd256 = R"(
  %result = call $acc @llvm.x86.avx512.vpdpwssd.256($acc %acc, $in %rhs, $in %lhs))";
constexpr std::string_view kVpdpwssd512 = R"(
  %result = call $acc @llvm.x86.avx512.vpdpwssd.512($acc %acc, $in %rhs, $in %lhs))";
// The first source is the unsigned one, and only the second can come from memory.
constexpr std::string_view kVpdpbusdLhs256 = R"(
  %result = call $acc @llvm.x86.avx512.vpdpbusd.256($acc %acc, $in %rhs, $in %lhs))";
constexpr std::string_view kVpdpbusdRhs256 = R"(
  %result = call $acc @llvm.x86.avx512.vpdpbusd.256($acc %acc, $in %lhs, $in %rhs))";
constexpr std::string_view kVpdpbusdLhs512 = R"(
  %result = call $acc @llvm.x86.avx512.vpdpbusd.512($acc %acc, $in %rhs, $in %lhs))";
constexpr std::string_view kVpdpbusdRhs512 = R"(
  %result = call $acc @llvm.x86.avx512.vpdpbusd.512($acc %acc, $in %lhs, $in %rhs))";
constexpr std::string_view kVdpbf16ps = R"(
  %l = bitcast $in %lhs to <32 x bfloat>
  %r = bitcast $in %rhs to <32 x bfloat>
  %result = call $acc @llvm.x86.avx512bf16.dpbf16ps.512($acc %acc, <32 x bfloat> %r, <32 x bfloat> %l))";
constexpr std::string_view kTdpbf16ps = "llvm.x86.tdpbf16ps";
constexpr std::string_view kTdpfp16ps = "llvm.x86.tdpfp16ps";
constexpr std::string_view kTdpbssd = "llvm.x86.tdpbssd";
constexpr std::string_view kTdpbusd = "llvm.x86.tdpbusd";
constexpr std::string_view kTdpbsud = "llvm.x86.tdpbsud";

constexpr std::string_view kSmlal = R"(
  %product = call $acc @llvm.aarch64.neon.smull($in %rhs, $in %lhs)
  %result = add $acc %acc, %product)";
// Cores that have no sdot take smull, smull2, addp and sadalp.
constexpr std::string_view kSmullPairs = R"(
  %l = sext $in %lhs to <16 x i16>
  %r = sext $in %rhs to <16 x i16>
  %products = mul <16 x i16> %l, %r
  %low = call <8 x i16> @llvm.vector.extract(<16 x i16> %products, i64 0)
  %high = call <8 x i16> @llvm.vector.extract(<16 x i16> %products, i64 8)
  %pairs = call <8 x i16> @llvm.aarch64.neon.addp(<8 x i16> %low, <8 x i16> %high)
  %fours = call $acc @llvm.aarch64.neon.saddlp(<8 x i16> %pairs)
  %result = add $acc %acc, %fours)";
// fmlal reads the lower half of each operand.
constexpr std::string_view kFmlal = R"(
  %l = bitcast $in %lhs to <4 x half>
  %r = bitcast $in %rhs to <4 x half>
  %wide_l = shufflevector <4 x half> %l, <4 x half> poison,
      <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 0, i32 1, i32 2, i32 3>
  %wide_r = call <8 x half> @llvm.vector.insert(<8 x half> poison, <4 x half> %r, i64 0)
  %result = call $acc @llvm.aarch64.neon.fmlal($acc %acc, <8 x half> %wide_r, <8 x half> %wide_l))";
constexpr std::string_view kSdot = R"(
  %result = call $acc @llvm.aarch64.neon.sdot($acc %acc, $in %rhs, $in %lhs))";
constexpr std::string_view kUdot = R"(
  %result = call $acc @llvm.aarch64.neon.udot($acc %acc, $in %rhs, $in %lhs))";
constexpr std::string_view kBfdot = R"(
  %l = bitcast $in %lhs to <8 x bfloat>
  %r = bitcast $in %rhs to <8 x bfloat>
  %result = call $acc @llvm.aarch64.neon.bfdot($acc %acc, <8 x bfloat> %r, <8 x bfloat> %l))";
constexpr std::string_view kSmmla = R"(
  %result = call $acc @llvm.aarch64.neon.smmla($acc %acc, $in %lhs, $in %rhs))";
constexpr std::string_view kUsmmla = R"(
  %result = call $acc @llvm.aarch64.neon.usmmla($acc %acc, $in %lhs, $in %rhs))";
constexpr std::string_view kBfmmla = R"(
  %l = bitcast $in %lhs to <8 x bfloat>
  %r = bitcast $in %rhs to <8 x bfloat>
  %result = call $acc @llvm.aarch64.neon.bfmmla($acc %acc, <8 x bfloat> %l, <8 x bfloat> %r))";

// Arm's mmla instructions go in pairs of 2×2 products, so that a row of C is a whole vector.
constexpr Swizzle kTwoSquares = {.rows = 2,
                                 .stored = kNone,
                                 .views = 1,
                                 .row = [](int, int lane) { return lane / 2 % 2; },
                                 .column = [](int, int lane) { return lane / 4 * 2 + lane % 2; }};

// The lhs's views are shuffles within 128 bits, and the rhs's are broadcasts of 128 bits.
constexpr Swizzle kBytes16x16 = {.rows = 16,
                                 .stored = kI8,
                                 .views = 4,
                                 .row = [](int view, int lane) { return lane / 4 * 4 + view; },
                                 .column = [](int view, int lane) { return 4 * view + lane % 4; }};

constexpr MatrixUnit kTiles = {.rows = 16, .steps = 16, .registers = 8};

// Where two rows are equally fast, the later one wins.
// clang-format off
constexpr auto kIntrinsics = std::to_array<Intrinsic>({
  // family    lanes k  lhs    rhs    acc   needs        repeats    temp issue latency
  {"sse2",        4, 1, kF32,  kF32,  kF32, kSse2,       kNothing,    2, 1.0,  4, kMultiplyAdd,    kMultiplyThenAdd},
  {"sse2",        2, 1, kF64,  kF64,  kF64, kSse2,       kNothing,    2, 1.0,  4, kMultiplyAdd,    kMultiplyThenAdd},
  {"sse2",        4, 2, kI16,  kI16,  kI32, kSse2,       kNothing,    2, 0.75, 1, kPmaddwd128,     kMultiplyThenAdd},
  {"avx2",        8, 1, kF32,  kF32,  kF32, kAvx2,       kNothing,    0, 0.5,  4, kFma,            kFused},
  {"avx2",        4, 1, kF64,  kF64,  kF64, kAvx2,       kNothing,    0, 0.5,  4, kFma,            kFused},
  {"avx2",        8, 2, kI16,  kI16,  kI32, kAvx2,       kNothing,    1, 0.6,  1, kPmaddwd256,     kMultiplyThenAdd},
  {"avx2",       16, 2, kI8,   kU8,   kI16, kAvx2,       kNothing,    1, 0.6,  1, kPmaddubsw256,   kSaturatePairs},
  {"avxvnni",     8, 2, kI16,  kI16,  kI32, kAvxVnni,    kNothing,    0, 0.5,  5, kVpdpwssd256,    kMultiplyThenAdd},
  {"avxvnni",     8, 4, kI8,   kU8,   kI32, kAvxVnni,    kNothing,    0, 0.5,  5, kVpdpbusdLhs256, kMultiplyThenAdd},
  {"avxvnni",     8, 4, kU8,   kI8,   kI32, kAvxVnni,    kNothing,    0, 0.5,  5, kVpdpbusdRhs256, kMultiplyThenAdd},
  {"avx512",     16, 1, kF32,  kF32,  kF32, kAvx512,     kFromMemory, 0, 0.5,  4, kFma,            kFused},
  {"avx512",      8, 1, kF64,  kF64,  kF64, kAvx512,     kFromMemory, 0, 0.5,  4, kFma,            kFused},
  {"avx512",     16, 2, kI16,  kI16,  kI32, kAvx512,     kNothing,    1, 1.0,  1, kPmaddwd512,     kMultiplyThenAdd},
  {"avx512",     32, 2, kI8,   kU8,   kI16, kAvx512,     kNothing,    1, 1.0,  1, kPmaddubsw512,   kSaturatePairs},
  {"avx512vnni", 16, 2, kI16,  kI16,  kI32, kAvx512Vnni, kFromMemory, 0, 0.5,  4, kVpdpwssd512,    kMultiplyThenAdd},
  {"avx512vnni", 16, 2, kI16,  kI16,  kI32, kAvx512Vnni, kNothing,    0, 0.5,  4, kVpdpwssd512,    kMultiplyThenAdd, &kBytes16x16},
  {"avx512vnni", 16, 4, kI8,   kU8,   kI32, kAvx512Vnni, kFromMemory, 0, 0.5,  4, kVpdpbusdLhs512, kMultiplyThenAdd},
  {"avx512vnni", 16, 4, kU8,   kI8,   kI32, kAvx512Vnni, kNothing,    0, 0.5,  4, kVpdpbusdRhs512, kMultiplyThenAdd},
  {"avx512bf16", 16, 2, kBF16, kBF16, kF32, kAvx512Bf16, kFromMemory, 0, 0.5,  6, kVdpbf16ps,      kFusedFlushToZero},
  {"amx",        16, 2, kBF16, kBF16, kF32, kAmx,        kNothing,    0, 16,  16, kTdpbf16ps,      kEvenAndOddSums,  nullptr, &kTiles},
  {"amx",        16, 2, kF16,  kF16,  kF32, kAmxFp16,    kNothing,    0, 16,  16, kTdpfp16ps,      kEvenAndOddSums,  nullptr, &kTiles},
  {"amx",        16, 4, kI8,   kI8,   kI32, kAmx,        kNothing,    0, 16,  16, kTdpbssd,        kMultiplyThenAdd, nullptr, &kTiles},
  {"amx",        16, 4, kU8,   kI8,   kI32, kAmx,        kNothing,    0, 16,  16, kTdpbusd,        kMultiplyThenAdd, nullptr, &kTiles},
  {"amx",        16, 4, kI8,   kU8,   kI32, kAmx,        kNothing,    0, 16,  16, kTdpbsud,        kMultiplyThenAdd, nullptr, &kTiles},

  {"neon",        4, 1, kF32,  kF32,  kF32, kNeon,       kFromLane,   0, 0.5,  2, kFma,            kFused},
  {"neon",        2, 1, kF64,  kF64,  kF64, kNeon,       kFromLane,   0, 0.5,  2, kFma,            kFused},
  {"neon",        4, 1, kI16,  kI16,  kI32, kNeon,       kFromLane,   0, 1.0,  1, kSmlal,          kMultiplyThenAdd},
  {"neon",        4, 4, kI8,   kI8,   kI32, kNeon,       kNothing,    2, 2.0,  1, kSmullPairs,     kWrapPairs},
  {"fp16fml",     4, 1, kF16,  kF16,  kF32, kFp16Fml,    kFromLane,   0, 0.5,  2, kFmlal,          kFused},
  {"dotprod",     4, 4, kI8,   kI8,   kI32, kDotProd,    kFromLane,   0, 0.5,  1, kSdot,           kMultiplyThenAdd},
  {"dotprod",     4, 4, kU8,   kU8,   kI32, kDotProd,    kFromLane,   0, 0.5,  1, kUdot,           kMultiplyThenAdd},
  {"i8mm",        4, 8, kI8,   kI8,   kI32, kI8mm,       kNothing,    0, 1.0,  1, kSmmla,          kMultiplyThenAdd, &kTwoSquares},
  {"i8mm",        4, 8, kU8,   kI8,   kI32, kI8mm,       kNothing,    0, 1.0,  1, kUsmmla,         kMultiplyThenAdd, &kTwoSquares},
  {"bf16",        4, 2, kBF16, kBF16, kF32, kArmBf16,    kFromLane,   0, 0.5,  3, kBfdot,          kPairsRoundedToOdd},
  {"bf16",        4, 4, kBF16, kBF16, kF32, kArmBf16,    kNothing,    0, 1.0,  4, kBfmmla,         kPairsRoundedToOdd, &kTwoSquares},
});
// clang-format on

}  // namespace

std::span<const Intrinsic> Intrinsics() { return kIntrinsics; }

}  // namespace innertile
