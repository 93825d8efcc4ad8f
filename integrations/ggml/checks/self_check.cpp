#include "ggml/checks/self_check.h"

#include "ggml/abi/backend.h"
#include "ggml/checks/comparison.h"
#include "ggml/checks/row_checks.h"
#include "ggml/graph/walker.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/copies.h"

namespace innertile::ggml {
namespace {

Tensor* SwapMiddle(Trial& trial, Tensor* tensor) {
  return TheHost().permute(trial.context(), tensor, 0, 2, 1, 3);
}

void CheckProducts(Comparison& trial) {
  const auto check = [&](Tensor* w, Tensor* x) {
    trial.Compare(TheHost().mul_mat(trial.context(), w, x));
  };
  check(trial.Random(kQ8, {64, 5, 1, 1}), trial.Random(kF32, {64, 3, 1, 1}));
  check(SwapMiddle(trial, trial.Random(kF16, {32, 2, 5, 2})),
        SwapMiddle(trial, trial.Random(kF32, {32, 4, 3, 4})));
}

void CheckExperts(Comparison& trial) {
  Tensor* w = trial.Random(kQ4, {64, 5, 4, 1});
  Tensor* ids = trial.Integers({2, 3, 1, 1}, {3, 0, 1, 2, 0, 3});
  for (const int64_t rows : {1, 2}) {
    Tensor* x = trial.Random(kF32, {64, rows, 3, 1});
    trial.Compare(TheHost().mul_mat_id(trial.context(), w, x, ids));
  }
}

void CheckAttention(Comparison& trial) {
  const Host& host = TheHost();
  constexpr int64_t kDepth = 32;
  constexpr int64_t kKeys = 4;
  constexpr int64_t kHeads = 6;
  Tensor* q = SwapMiddle(trial, trial.Random(kF32, {kDepth, kHeads, 3, 1}));
  Tensor* k = trial.Random(kF16, {kDepth, kKeys, 2, 1});
  Tensor* v = trial.Random(kF16, {kDepth, kKeys, 2, 1});
  Tensor* mask = trial.Random(kF16, {kKeys, kMaskRows, 1, 1});
  trial.Compare(host.flash_attn_ext(trial.context(), q, k, v, mask, 0.5F, 0, 0));
  Tensor* node = host.flash_attn_ext(trial.context(), q, k, v, mask, 0.5F, 2, 1.5F);
  if (trial.operation().sinks)
    host.flash_attn_ext_add_sinks(node, trial.Random(kF32, {kHeads, 1, 1, 1}));
  trial.Compare(node);
  if (!trial.operation().rows) return;
  Tensor* rows = trial.Integers({kKeys, 1, 1, 1}, {2, 0, -1, 3});
  trial.Compare(host.flash_attn_ext_rows(trial.context(), q, k, v, mask, rows, 0.5F, 0, 0));
}

// There are more slots for states than tokens, and a release without snapshots ignores the count.
constexpr int64_t kSlots = 3;
constexpr int64_t kTokens = 2;

void CheckDeltaRule(Comparison& trial) {
  constexpr int64_t kDepth = 8;
  constexpr int64_t kHeads = 4;
  constexpr int64_t kState = kDepth * kDepth * kHeads;
  Tensor* one = trial.New(kF32, {1, 1, 1, 1});
  Tensor* smallest = trial.Make("gated_delta_net", one, one, one, one, one, one, kSlots);
  // Releases assert different shapes of the states, so the node is put together here. Those without
  // the parameter count the slots there, or have none.
  const bool has_parameter = smallest->params()[0] == kSlots;
  const auto compare = [&](int64_t decays, int64_t slots) {
    const std::array sources = {
        trial.Random(kF32, {kDepth, 2, kTokens, 2}),
        trial.Random(kF32, {kDepth, 2, kTokens, 2}),
        trial.Random(kF32, {kDepth, kHeads, kTokens, 2}),
        trial.Random(kF32, {decays, kHeads, kTokens, 2}),
        trial.Random(kF32, {1, kHeads, kTokens, 2}),
        trial.Random(kF32, has_parameter ? Extents{kDepth, kDepth, kHeads, 2}
                                         : Extents{kState, slots, 2, 1})};
    Tensor* node = trial.New(kF32, {kDepth * kHeads, (kTokens + slots * kDepth) * 2, 1, 1});
    node->Imitate(*smallest);
    for (size_t i = 0; i < sources.size(); ++i) node->SetSource(i, sources[i]);
    trial.Compare(node);
  };
  compare(1, has_parameter ? kSlots : 1);
  try {
    compare(kDepth, kSlots);
  } catch (const std::runtime_error&) {
    if (has_parameter) throw;
    TheService().has_slots_in_states = false;
    compare(kDepth, 1);
  }
}

void CheckScan(Comparison& trial) {
  constexpr int64_t kDepth = 8;
  constexpr int64_t kHeads = 4;
  const auto keys = [&] { return trial.Random(kF32, {kDepth, 2, kTokens, 2}); };
  trial.Compare(trial.Make("ssm_scan", trial.Random(kF32, {kDepth, 3, kHeads, 3}),
                           trial.Random(kF32, {3, kHeads, kTokens, 2}),
                           trial.Random(kF32, {kHeads, kTokens, 2, 1}),
                           trial.Random(kF32, {1, kHeads, 1, 1}), keys(), keys(),
                           trial.Integers({2, 1, 1, 1}, {2, 0}), kSlots));
}

void CheckConvolution(Comparison& trial) {
  trial.Compare(
      trial.Make("ssm_conv", trial.Random(kF32, {6, 5, 2, 1}), trial.Random(kF32, {4, 5, 1, 1})));
}

void CheckCopies() {
  const Host& host = TheHost();
  LearnBuffers();
  Comparison trial(TheOperations().mul_mat);
  constexpr Extents kSizes = {64, 5, 1, 1};
  Tensor* plain = trial.Random(kQ4, kSizes);
  Tensor* packed = trial.WithoutData(kQ4, kSizes);
  Buffer* buffer = trial.Own(host.buft_alloc_buffer(OwnBufferType(), RoomFor(*packed)));
  host.tensor_alloc(buffer, packed, host.buffer_get_base(buffer));
  host.tensor_set(packed, plain->data(), 0, host.nbytes(plain));
  Tensor* x = trial.Random(kF32, {64, 3, 1, 1});
  trial.Compare(host.mul_mat(trial.context(), plain, x), host.mul_mat(trial.context(), packed, x));
}

// No row step is served yet, so ggml gets the sum back, and the plug-in computes between its nodes.
void CheckWholeGraphs() {
  const Host& host = TheHost();
  LearnBackends({ComputeGraph, ForgetBackend});
  Trial trial;
  Tensor* w = trial.Random(kF32, {4, 4, 1, 1});
  Tensor* square = host.mul_mat(trial.context(), w, w);
  Tensor* node = host.mul_mat(trial.context(), w, host.add(trial.context(), square, w));
  trial.Compute(node);
  const size_t bytes = host.nbytes(node);
  const std::vector<std::byte> expected(node->data(), node->data() + bytes);
  std::memset(node->data(), 0, bytes);
  std::memset(node->sources()[1]->data(), 0, bytes);
  Adopt(trial.backend());
  trial.Compute(node);
  if (!std::equal(expected.begin(), expected.end(), node->data())) {
    throw std::runtime_error("a whole graph gives other results in this ggml");
  }
}

}  // namespace

void CheckAgainstGgml() {
  const Operations& operations = TheOperations();
  Admit(operations.mul_mat, CheckProducts);
  for (const auto& [operation, check] : std::initializer_list<std::pair<const Operation&, Check*>>{
           {operations.mul_mat_id, CheckExperts},
           {operations.attention, CheckAttention},
           {operations.delta_rule, CheckDeltaRule},
           {operations.scan, CheckScan},
           {operations.convolution, CheckConvolution}}) {
    if (operation.number) AdmitOrSayWhyNot(operation, check);
  }
  try {
    CheckCopies();
    TakeMappedWeights();
  } catch (const std::runtime_error& error) {
    TheService().reason_for_no_copies = error.what();
  }
  try {
    CheckWholeGraphs();
    AdmitRowOperations();
    AdoptBackends();
  } catch (const std::runtime_error& error) {
    Notice(std::string("serving single nodes, and no whole graphs: ") + error.what());
  }
}

}  // namespace innertile::ggml
