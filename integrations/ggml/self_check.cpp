#include "ggml/self_check.h"

#include <cmath>
#include <utility>

#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/copies.h"

namespace innertile::ggml {
namespace {

// Of the squared error over the squared result. Two ways of rounding activations give about 1e-5.
constexpr double kMostError = 1e-3;

std::span<float> ValuesOf(Tensor* node) {
  return {reinterpret_cast<float*>(node->data()), TheHost().nbytes(node) / sizeof(float)};
}

// Computes `theirs` without the plug-in and `ours` with it. They may be the same node.
void Compare(Trial& trial, const Operation& operation, Tensor* theirs, Tensor* ours) {
  Service& service = TheService();
  const auto served = std::exchange(service.operations, {});
  trial.Compute(theirs);
  const std::vector<float> expected(ValuesOf(theirs).begin(), ValuesOf(theirs).end());
  std::ranges::fill(ValuesOf(ours), NAN);
  service.operations = {&operation};
  service.nodes_checked = 0;
  trial.Compute(ours);
  service.operations = served;

  const std::string subject = std::string("this ggml's ") + operation.name;
  if (!operation.Understands(*ours)) {
    throw std::runtime_error(subject + " has a source or parameter which is new to the plug-in");
  }
  if (service.nodes_checked != 1) throw std::runtime_error(subject + " cannot be served");
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(ValuesOf(ours)[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  if (!(error < kMostError * size)) throw std::runtime_error(subject + " gives other results");
}

void Compare(Trial& trial, const Operation& operation, Tensor* node) {
  Compare(trial, operation, node, node);
}

Tensor* Integers(Trial& trial, const Extents& sizes, std::initializer_list<int32_t> values) {
  Tensor* tensor = trial.New(kI32, sizes);
  std::ranges::copy(values, reinterpret_cast<int32_t*>(tensor->data()));
  return tensor;
}

Tensor* SwapMiddle(Trial& trial, Tensor* tensor) {
  return TheHost().permute(trial.context(), tensor, 0, 2, 1, 3);
}

void CheckProducts(Trial& trial, const Operation& operation) {
  const auto check = [&](Tensor* w, Tensor* x) {
    Compare(trial, operation, TheHost().mul_mat(trial.context(), w, x));
  };
  check(trial.Random(kQ8, {64, 5, 1, 1}), trial.Random(kF32, {64, 3, 1, 1}));
  check(SwapMiddle(trial, trial.Random(kF16, {32, 2, 5, 2})),
        SwapMiddle(trial, trial.Random(kF32, {32, 4, 3, 4})));
}

void CheckExperts(Trial& trial, const Operation& operation) {
  Tensor* w = trial.Random(kQ4, {64, 5, 4, 1});
  Tensor* ids = Integers(trial, {2, 3, 1, 1}, {3, 0, 1, 2, 0, 3});
  for (const int64_t rows : {1, 2}) {
    Tensor* x = trial.Random(kF32, {64, rows, 3, 1});
    Compare(trial, operation, TheHost().mul_mat_id(trial.context(), w, x, ids));
  }
}

// Each parameter and source is strong enough that another meaning for it would show.
void CheckAttention(Trial& trial, const Operation& operation) {
  const Host& host = TheHost();
  constexpr int64_t kDepth = 32;
  constexpr int64_t kKeys = 4;
  constexpr int64_t kHeads = 6;
  Tensor* q = SwapMiddle(trial, trial.Random(kF32, {kDepth, kHeads, 3, 1}));
  Tensor* k = trial.Random(kF16, {kDepth, kKeys, 2, 1});
  Tensor* v = trial.Random(kF16, {kDepth, kKeys, 2, 1});
  Tensor* mask = trial.Random(kF16, {kKeys, kMaskRows, 1, 1});
  Compare(trial, operation, host.flash_attn_ext(trial.context(), q, k, v, mask, 0.5F, 0, 0));
  Tensor* node = host.flash_attn_ext(trial.context(), q, k, v, mask, 0.5F, 2, 1.5F);
  if (operation.sinks) host.flash_attn_ext_add_sinks(node, trial.Random(kF32, {kHeads, 1, 1, 1}));
  Compare(trial, operation, node);
  if (!operation.rows) return;
  Tensor* rows = Integers(trial, {kKeys, 1, 1, 1}, {2, 0, -1, 3});
  Compare(trial, operation,
          host.flash_attn_ext_rows(trial.context(), q, k, v, mask, rows, 0.5F, 0, 0));
}

void CheckCopies() {
  const Host& host = TheHost();
  LearnBuffers();
  Trial trial;
  constexpr Extents kSizes = {64, 5, 1, 1};
  Tensor* plain = trial.Random(kQ4, kSizes);
  Tensor* packed = trial.WithoutData(kQ4, kSizes);
  Buffer* buffer = trial.Own(host.buft_alloc_buffer(OwnBufferType(), RoomFor(*packed)));
  host.tensor_alloc(buffer, packed, host.buffer_get_base(buffer));
  host.tensor_set(packed, plain->data(), 0, host.nbytes(plain));
  Tensor* x = trial.Random(kF32, {64, 3, 1, 1});
  Compare(trial, TheOperations().mul_mat, host.mul_mat(trial.context(), plain, x),
          host.mul_mat(trial.context(), packed, x));
}

void Admit(const Operation& operation, void (*check)(Trial&, const Operation&)) {
  Trial trial;
  check(trial, operation);
  TheService().operations.push_back(&operation);
}

void AdmitOrSayWhyNot(const Operation& operation, void (*check)(Trial&, const Operation&)) {
  try {
    if (operation.number) Admit(operation, check);
  } catch (const std::runtime_error& error) {
    Notice(std::string("leaving ") + operation.name + " to ggml: " + error.what());
  }
}

}  // namespace

void CheckAgainstGgml() {
  const Operations& operations = TheOperations();
  Admit(operations.mul_mat, CheckProducts);
  AdmitOrSayWhyNot(operations.mul_mat_id, CheckExperts);
  AdmitOrSayWhyNot(operations.attention, CheckAttention);
  try {
    CheckCopies();
    TakeMappedWeights();
  } catch (const std::runtime_error& error) {
    TheService().reason_for_no_copies = error.what();
  }
}

}  // namespace innertile::ggml
