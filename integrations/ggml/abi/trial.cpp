#include "ggml/abi/trial.h"

#include <algorithm>
#include <new>

namespace innertile::ggml {
namespace {

constexpr size_t kContextBytes = size_t{1} << 20;
constexpr size_t kMostNodes = 16;
constexpr size_t kAlignment = 256;

}  // namespace

Trial::Trial()
    : context_(TheHost().init({.bytes = kContextBytes})),
      backend_(TheHost().dev_init(TheHost().cpu, nullptr)) {
  if (context_ == nullptr || backend_ == nullptr) throw std::bad_alloc();
}

Trial::~Trial() {
  for (Buffer* buffer : buffers_) TheHost().buffer_free(buffer);
  TheHost().backend_free(backend_);
  TheHost().free(context_);
}

Tensor* Trial::New(int type, const Extents& sizes) {
  const auto [n0, n1, n2, n3] = sizes;
  return TheHost().set_name(TheHost().new_tensor_4d(context_, type, n0, n1, n2, n3), kTrialName);
}

Tensor* Trial::Random(int type, const Extents& sizes) {
  Tensor* tensor = New(type, sizes);
  const int64_t rows = sizes[1] * sizes[2] * sizes[3];
  std::vector<float> values(rows * sizes[0]);
  for (float& value : values) {
    seed_ = seed_ * 1664525 + 1013904223;
    value = static_cast<float>(static_cast<int32_t>(seed_)) * 0x1p-31F;
  }
  TheHost().quantize_chunk(type, values.data(), TheHost().get_data(tensor), 0, rows, sizes[0],
                           nullptr);
  return tensor;
}

Tensor* Trial::Integers(const Extents& sizes, std::initializer_list<int32_t> values) {
  Tensor* tensor = New(kI32, sizes);
  std::ranges::copy(values, static_cast<int32_t*>(TheHost().get_data(tensor)));
  return tensor;
}

Tensor* Trial::WithoutData(int type, const Extents& sizes) {
  TheHost().set_no_alloc(context_, true);
  Tensor* tensor = New(type, sizes);
  TheHost().set_no_alloc(context_, false);
  return tensor;
}

Buffer* Trial::Own(Buffer* buffer) {
  if (buffer == nullptr) throw std::bad_alloc();
  return buffers_.emplace_back(buffer);
}

std::byte* Trial::AlignedBytes(size_t bytes) {
  const auto floats = static_cast<int64_t>((bytes + kAlignment) / sizeof(float)) + 1;
  auto* data = static_cast<std::byte*>(TheHost().get_data(New(kF32, {floats, 1, 1, 1})));
  return data + -reinterpret_cast<uintptr_t>(data) % kAlignment;
}

Graph* Trial::GraphOf(Tensor* node) {
  Graph* graph = TheHost().new_graph_custom(context_, kMostNodes, false);
  TheHost().build_forward_expand(graph, node);
  return graph;
}

void Trial::Compute(Tensor* node, int threads) {
  TheHost().set_n_threads(backend_, threads);
  if (TheHost().graph_compute(backend_, GraphOf(node)) != 0) {
    throw std::runtime_error("ggml cannot compute a tiny graph");
  }
}

}  // namespace innertile::ggml
