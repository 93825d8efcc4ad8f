// D6. A relayout has no entry point of its own, so this suite calls the generated kernels.
#include <algorithm>
#include <cstring>

#include "internals.h"
#include "measure/operands.h"
#include "model/public_types.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

constexpr int64_t kSide = 4096;
// A block of B is deep, and one of A is wide; both run along K for 512 values.
constexpr int64_t kLong = 512;
constexpr int64_t kShort = 128;

// Takes a whole operand through one block of scratch, as a product does.
measure::Contender Relayout(const RelayoutKey& key, bool is_lhs, const measure::Buffer& operand,
                            const measure::Buffer& scratch) {
  RelayoutFunction* kernel = TheKernels().Find<RelayoutFunction>(key);
  const int64_t bytes = Bytes(key.source);
  const bool along_width = key.order == SourceOrder::kAlongWidth;
  const int64_t step_bytes = key.layout.StepBytes();
  const RelayoutArgs first = {
      .source = operand.data(),
      .source_width_stride = along_width ? bytes : kSide * bytes,
      .source_depth_stride = along_width ? kSide * bytes : bytes,
      .packed = scratch.data(),
      .step_stride = is_lhs ? kLong * Bytes(key.layout.type) + kCacheLine : step_bytes,
      .panel_stride = is_lhs ? kCacheLine : kLong / key.layout.group * step_bytes + kCacheLine,
      .width = is_lhs ? kLong : kShort,
      .depth = is_lhs ? kShort : kLong};
  const auto run = [first, kernel](int64_t calls) {
    RelayoutArgs args = first;
    for (int64_t call = 0; call < calls; ++call) {
      for (int64_t column = 0; column < kSide; column += args.width) {
        for (int64_t k = 0; k < kSide; k += args.depth) {
          args.source =
              first.source + column * args.source_width_stride + k * args.source_depth_stride;
          kernel(&args);
        }
      }
    }
  };
  return {.name = SymbolName(key),
          .work = static_cast<double>(kSide * kSide * (bytes + Bytes(key.layout.type))),
          .run = run};
}

measure::Contender Memcpy(const measure::Buffer& operand, const measure::Buffer& scratch) {
  const size_t block = operand.size() / (kSide * kSide) * kLong * kShort;
  const auto run = [operand, scratch, block](int64_t calls) {
    for (int64_t call = 0; call < calls; ++call) {
      for (size_t at = 0; at < operand.size(); at += block) {
        std::memcpy(scratch.data(), operand.data() + at, block);
      }
    }
  };
  return {.name = "memcpy", .work = 2 * static_cast<double>(operand.size()), .run = run};
}

Outcome MeasureRelayouts(const Context& context, const measure::Product& product) {
  const Features features = TheHost().target.features;
  const Element a = ElementOf(product.a);
  const Element b = ElementOf(product.b);
  const Intrinsic& intrinsic = *FastestIntrinsic(features, a, b);
  const measure::Buffer operand(kSide * kSide * Bytes(a));
  const measure::Buffer scratch(2 * kMiB, measure::Buffer::Pages::kHuge);
  measure::FillRandom(product.a, operand.data(), kSide * kSide, 1);

  std::vector<measure::Contender> contenders = {Memcpy(operand, scratch)};
  for (const bool is_lhs : {true, false}) {
    const PanelLayout layout =
        is_lhs ? RowLayout(features, intrinsic.lhs) : RhsLayout(intrinsic, intrinsic.rhs);
    for (const SourceOrder order : {SourceOrder::kAlongWidth, SourceOrder::kAlongDepth}) {
      const RelayoutKey key = {WidestVectorUnit(features).needs, is_lhs ? a : b, order, layout};
      contenders.push_back(Relayout(key, is_lhs, operand, scratch));
    }
  }
  const std::vector<measure::Samples> rates = measure::Alternate(contenders, context.rounds);
  Outcome outcome = {.cells = {measure::Billions(rates[0])}, .verdict = kMet};
  for (size_t i = 1; i < rates.size(); ++i) {
    const measure::Summary ratio = measure::Ratio(rates[i], rates[0]);
    outcome.cells.push_back(measure::Percent(ratio));
    outcome.verdict = std::max(outcome.verdict, AtLeast(ratio, 0.7));
  }
  return outcome;
}

}  // namespace

void RunD6(const Context& context) {
  const Target target = {.id = "D6",
                         .subject = "one thread's relayouts against memcpy, GB/s read and written",
                         .condition = "at least 70% of memcpy",
                         .columns = {"memcpy", "A", "A transposed", "B", "B transposed"}};
  Context square = context;
  square.shape.reset();
  Score(
      context, target,
      DenseProducts(square, {"f32", "f64", "f16", "bf16", "i16", "i8"}, {{{kSide, kSide, kSide}}}),
      [&](const measure::Product& product) { return MeasureRelayouts(context, product); });
}

}  // namespace innertile::bench
