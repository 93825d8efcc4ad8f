#include "ggml/checks/row_checks.h"

#include <algorithm>
#include <map>
#include <string>

#include "ggml/checks/comparison.h"
#include "ggml/nodes/moves.h"
#include "ggml/nodes/ranking.h"

namespace innertile::ggml {
namespace {

constexpr Extents kSizes = {8, 3, 2, 1};

Tensor* Values(Trial& trial) { return trial.Random(kF32, kSizes); }

// Most builders have their operation's name.
std::string BuilderOf(const Comparison& trial) {
  std::string name = trial.operation().name;
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  return name;
}

// This serves the builders that take one tensor and up to two numbers.
void CheckUnary(Comparison& trial) {
  trial.Compare(trial.Make(BuilderOf(trial), Values(trial), 0.25F, 0.5F));
}

void CheckBinary(Comparison& trial) {
  trial.Compare(trial.Make(BuilderOf(trial), Values(trial), trial.Random(kF32, {8, 1, 2, 1})));
}

void CheckScale(Comparison& trial) {
  const bool has_bias = TheHost().builders.contains("scale_bias");
  trial.Compare(trial.Make(has_bias ? "scale_bias" : "scale", Values(trial), 0.25F, 0.5F));
}

void CheckSwiglu(Comparison& trial) {
  CheckUnary(trial);
  trial.Compare(trial.Make("swiglu_swapped", Values(trial)));
  trial.Compare(trial.Make("swiglu_split", Values(trial), Values(trial)));
}

void CheckSoftmax(Comparison& trial) {
  trial.Compare(trial.Make("soft_max_ext", Values(trial), trial.Random(kF16, {8, kMaskRows, 1, 1}),
                           2.0F, 0.0F));
}

void CheckRope(Comparison& trial) {
  constexpr Tensor* kNoFactors = nullptr;
  const auto compare = [&](const char* builder, Tensor* positions, auto... dimensions_and_mode) {
    trial.Compare(trial.Make(builder, Values(trial), positions, kNoFactors, dimensions_and_mode...,
                             0, 10.0F, 1.0F, 0.0F, 1.0F, 0.0F, 0.0F));
  };
  for (const int mode : {0, 2}) compare("rope_ext", trial.Integers({2, 1, 1, 1}, {3, 5}), 6, mode);
  std::array sections = {1, 1, 0, 0};
  for (const int mode : {8, 24}) {
    compare("rope_multi", trial.Integers({8, 1, 1, 1}, {1, 2, 3, 4, 5, 6, 7, 8}), 4,
            sections.data(), mode);
  }
}

void CheckCopy(Comparison& trial) {
  Tensor* turned = TheHost().transpose(trial.context(), Values(trial));
  trial.Compare(trial.Make(BuilderOf(trial), turned, trial.New(kF32, {24, 2, 1, 1})));
}

void CheckConcat(Comparison& trial) {
  trial.Compare(trial.Make("concat", Values(trial), Values(trial), 1));
}

void CheckGetRows(Comparison& trial) {
  trial.Compare(trial.Make("get_rows", trial.Random(kF16, {128, 3, 1, 1}),
                           trial.Integers({3, 1, 1, 1}, {1, 2, 0})));
}

void CheckSetRows(Comparison& trial) {
  Tensor* indices = trial.New(kI64, {2, 1, 1, 1});
  std::ranges::copy(std::array{2, 0}, reinterpret_cast<int64_t*>(indices->data()));
  trial.Compare(trial.Make("set_rows", trial.New(kF32, {128, 3, 1, 1}),
                           trial.Random(kF32, {128, 2, 1, 1}), indices));
}

void CheckArgsort(Comparison& trial) { trial.Compare(trial.Make("argsort", Values(trial), 1)); }

Check* CheckOf(std::string_view name) {
  const std::map<std::string_view, Check*> special = {
      {"ADD", CheckBinary},  {"MUL", CheckBinary},    {"DIV", CheckBinary},
      {"SCALE", CheckScale}, {"SWIGLU", CheckSwiglu}, {"SOFT_MAX", CheckSoftmax},
      {"ROPE", CheckRope},   {"CPY", CheckCopy},      {"CONT", CheckCopy}};
  const auto found = special.find(name);
  return found == special.end() ? CheckUnary : found->second;
}

}  // namespace

void AdmitRowOperations() {
  for (const ChainKind& kind : ChainKinds())
    AdmitOrSayWhyNot(kind.operation, CheckOf(kind.operation.name));
  AdmitOrSayWhyNot(kConcat, CheckConcat);
  AdmitOrSayWhyNot(kGetRows, CheckGetRows);
  AdmitOrSayWhyNot(kSetRows, CheckSetRows);
  AdmitOrSayWhyNot(kArgsort, CheckArgsort);
}

}  // namespace innertile::ggml
