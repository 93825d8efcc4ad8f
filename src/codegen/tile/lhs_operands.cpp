#include "codegen/tile/lhs_operands.h"

#include <algorithm>
#include <bit>

#include "codegen/tile/accumulate.h"
#include "model/arithmetic.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kRegisterBytes = 16;

// LLVM finds an instruction's by-lane form only behind a shuffle of its own type.
Type TrueType(Element element) {
  if (element == Element::kBF16) return kBF16;
  return element == Element::kF16 ? kF16 : TypeOf(element);
}

}  // namespace

LhsOperands::LhsOperands(const Intrinsic& intrinsic, const Streams& streams, int64_t offset,
                         int steps)
    : intrinsic_(intrinsic), streams_(streams), offset_(offset), steps_(steps) {}

Value LhsOperands::At(int stream, int step) {
  const Type type = LhsType(intrinsic_);
  const int k = intrinsic_.k;
  // A 16-bit accumulator has two lanes to a column.
  const int step_bytes =
      intrinsic_.acc == Element::kI16 ? 4 : intrinsic_.Rows() * k * type.bits / 8;
  const auto address = [&] { return streams_.At(stream, offset_ + int64_t{step} * step_bytes); };
  if (intrinsic_.Rows() > 1) return Load(type, address());
  Loaded& loaded = loaded_[stream];
  if (step >= loaded.first_step + loaded.count) {
    const int count = std::min(static_cast<int>(std::bit_floor<unsigned>(steps_ - step)),
                               kRegisterBytes / step_bytes);
    if (intrinsic_.repeats != Repeats::kFromLane || count == 1) {
      const Kind kind = IsFloat(intrinsic_.acc) ? Kind::kFloat : Kind::kInteger;
      return Broadcast({kind, 8 * step_bytes, type.Bytes() / step_bytes}, address());
    }
    // A plain load would take on the type of the shuffle's lanes.
    loaded = {step, count, LoadInPlace(TrueType(intrinsic_.lhs).Times(count * k), address())};
  }
  return RepeatStep(intrinsic_, loaded.values, step - loaded.first_step);
}

Value RepeatStep(const Intrinsic& intrinsic, Value steps, int step) {
  Value typed = Reinterpret(steps, TrueType(intrinsic.lhs));
  // For bfdot the type must also survive LLVM's folding of casts into loads.
  if (intrinsic.lhs == Element::kBF16) {
    typed = CallLlvmIntrinsic("llvm.arithmetic.fence", typed.GetType(), Values{typed});
  }
  return Shuffle(typed, LhsType(intrinsic).lanes,
                 [&](int lane) { return step * intrinsic.k + lane % intrinsic.k; });
}

LhsRows PairActivations(const BlockScheme& scheme, const LhsRows& from, int rows, Value blocks) {
  const ActivationPlaces places = PlacesOf(scheme, *scheme.expanded_intrinsic);
  // An odd line keeps the pairs in different cache sets.
  const int64_t pitch = kDeepestPairedRows / scheme.block * places.bytes + kCacheLine;
  const Value buffer = LocalBuffer(CeilDiv(rows, 2) * pitch);
  For(0, Index(rows), 2, [&](Value row) {
    const Value first_row = from.first + row * from.stride;
    const Value to_second_row = Select(row + 1 < rows, from.stride, 0);
    const Value first_to = buffer + row * (pitch / 2);
    const Streams source(first_row, to_second_row, 2);
    const Variable to(first_to);
    const auto interleave = [&](Type type, int offset) {
      return Interleave({Load(type, source.At(0, offset)), Load(type, source.At(1, offset))});
    };
    const auto spread = [&](int offset) {
      return Shuffle(interleave(kI32.Times(1), offset), 4, [](int lane) { return lane / 2; });
    };
    Repeat(blocks, [&] {
      for (int offset = 0; offset < scheme.block; offset += kRegisterBytes) {
        const Value first = Load(kI64.Times(2), source.At(0, offset));
        const Value second = Load(kI64.Times(2), source.At(1, offset));
        for (int step = 0; step < 2; ++step) {
          Store(Shuffle(first, second, 2, [&](int lane) { return 2 * lane + step; }),
                *to + (2 * offset + step * kRegisterBytes));
        }
      }
      Store(spread(scheme.ActivationScaleOffset()), *to + places.scale);
      if (scheme.minimums == Minimums::kPerBlock) {
        Store(spread(scheme.ActivationSumsOffset()), *to + places.sum);
      }
      source.Advance(scheme.ActivationBytes());
      to.Add(places.bytes);
    });
  });
  return {buffer, Index(pitch)};
}

ActivationPlaces PlacesOf(const BlockScheme& scheme, const Intrinsic& intrinsic) {
  if (intrinsic.Rows() == 1) {
    return {scheme.ActivationScaleOffset(), scheme.ActivationSumsOffset(),
            scheme.ActivationBytes()};
  }
  const int sum = 2 * scheme.block + kRegisterBytes;
  return {2 * scheme.block, sum,
          sum + (scheme.minimums == Minimums::kPerBlock ? kRegisterBytes : 0)};
}

}  // namespace innertile
