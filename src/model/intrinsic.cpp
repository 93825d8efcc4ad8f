#include "model/intrinsic.h"

namespace innertile {
namespace {

template <typename RateOf>
const Intrinsic* Fastest(Features features, Element lhs, Element rhs, bool flat, RateOf rate) {
  const Intrinsic* best = nullptr;
  for (const Intrinsic& row : Intrinsics()) {
    const bool serves =
        Has(features, row.needs) && Multiplies(row, lhs, rhs) && (!flat || row.IsFlat());
    if (serves && (best == nullptr || rate(row) >= rate(*best))) best = &row;
  }
  return best;
}

// Whether every value of `stored` survives conversion to `operand`.
bool Widens(Element stored, Element operand) {
  // A 16-bit intrinsic would hold them too, but would round the activations of such weights.
  if (stored == Element::kF8) return operand == Element::kF32;
  return stored == operand || (IsFloat(stored) == IsFloat(operand) &&
                               Bytes(stored) < Bytes(operand) && operand != Element::kF64);
}

float TableRate(const Intrinsic& row) { return Rate(row); }

}  // namespace

float IssueCycles(const Intrinsic& intrinsic, const Target& target) {
  if (intrinsic.matrix != nullptr) return intrinsic.issue_cycles;
  float rate = target.vector_rate;
  if (intrinsic.lhs == Element::kBF16) rate *= target.rates.bf16;
  if (!IsFloat(intrinsic.lhs)) rate *= target.rates.integer;
  if (intrinsic.Rows() > 1) rate *= target.rates.tall;
  return intrinsic.issue_cycles / rate;
}

int IndexOf(const Intrinsic& intrinsic) {
  return static_cast<int>(&intrinsic - Intrinsics().data());
}

std::string Name(const Intrinsic& intrinsic, bool swapped) {
  const std::string lanes = std::to_string(intrinsic.lanes);
  std::string name(intrinsic.family);
  const std::string rows = std::to_string(intrinsic.Height());
  name += swapped ? "_" + lanes + "x" + rows + "x" : "_" + rows + "x" + lanes + "x";
  name += std::to_string(intrinsic.Depth()) + "_";
  name += Name(intrinsic.acc);
  name += "_";
  name += Name(swapped ? intrinsic.StoredRhs() : intrinsic.StoredLhs());
  if (intrinsic.lhs != intrinsic.rhs) name += Name(swapped ? intrinsic.lhs : intrinsic.rhs);
  return name;
}

bool Multiplies(const Intrinsic& row, Element lhs, Element rhs) {
  const bool is_exact = row.acc == Accumulator(lhs) && row.model != Model::kWrapPairs;
  return row.Views() == 1 && is_exact && Widens(lhs, row.lhs) &&
         (Widens(rhs, row.rhs) || (AddsBias(rhs, row.rhs) && row.IsFlat()));
}

const Intrinsic* FastestIntrinsic(Features features, Element lhs, Element rhs) {
  return Fastest(features, lhs, rhs, false, TableRate);
}

const Intrinsic* FastestFlatIntrinsic(Features features, Element lhs, Element rhs) {
  return Fastest(features, lhs, rhs, true, TableRate);
}

const Intrinsic* CheapestFlatIntrinsic(const Target& target, Element lhs, Element rhs) {
  return Fastest(target.features, lhs, rhs, true,
                 [&](const Intrinsic& row) { return Rate(row, target); });
}

}  // namespace innertile
