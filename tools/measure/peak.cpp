#include "measure/peak.h"

#include <string>

#include "model/public_types.h"
#include "runtime/kernel_table.h"
#include "runtime/self_check.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-identifier-naming): the build emits it.
extern "C" const innertile::CatalogueEntry innertile_bare_catalogue[];

namespace innertile::measure {
namespace {

std::vector<std::string> IntrinsicNames() {
  std::vector<std::string> names;
  for (const Intrinsic& row : Intrinsics()) names.push_back(Name(row));
  return names;
}

bool Serves(const Intrinsic& row, Features features, Element a, innertile_type b_type) {
  const Element b = ElementOf(b_type);
  if (IsFloat(a) && !IsFloat(b)) {
    // The fastest that are exact for the format's range.
    const BlockScheme scheme = ChooseScheme(features, *FindBlockFormat(b_type));
    return &row == scheme.intrinsic || &row == scheme.expanded_intrinsic;
  }
  // For packed bf16 weights, a matrix unit rounds any activations to bf16.
  return Multiplies(row, row.matrix != nullptr && b == Element::kBF16 ? b : a, b);
}

const KernelTable& BareKernels() {
  static const KernelTable kernels(innertile_bare_catalogue);
  return kernels;
}

PeakLoop LoopOf(const Intrinsic& row) {
  static const std::vector<std::string> names = IntrinsicNames();
  return {names[IndexOf(row)], 2.0 * row.Products() * kPeakIntrinsicsPerIteration,
          BareKernels().Find<PeakFunction>(PeakKey{&row})};
}

}  // namespace

std::vector<CheckedIntrinsic> CheckIntrinsics() {
  constexpr int kProducts = 200;
  const Features features = DetectHostWithAmx().cpu_features;
  std::vector<CheckedIntrinsic> checked;
  for (const Intrinsic& row : Intrinsics()) {
    if (!Has(features, row.needs)) continue;
    auto* step = BareKernels().Find<StepFunction>(StepKey{&row});
    checked.push_back({LoopOf(row), AgreesWithModel(row, step, kProducts)});
  }
  return checked;
}

std::vector<PeakLoop> PeakLoops(innertile_type a, innertile_type b) {
  const char* target = innertile_target();
  if (target == nullptr) throw std::runtime_error(innertile_last_error());
  const Features features = FindTarget(target)->features;
  std::vector<PeakLoop> loops;
  for (const Intrinsic& row : Intrinsics()) {
    const bool is_widest = WidestVectorUnit(row.needs).bytes == WidestVectorUnit(features).bytes;
    if (Has(features, row.needs) && is_widest && Serves(row, features, ElementOf(a), b)) {
      loops.push_back(LoopOf(row));
    }
  }
  return loops;
}

}  // namespace innertile::measure
