#include "skipped_slots.h"

#include <cstring>

namespace innertile::ggml {
namespace {

constexpr int32_t kSkip = -1;

std::byte* RowOf(const Tensor& tensor, int64_t slot, int64_t token) {
  return static_cast<std::byte*>(tensor.data) + slot * tensor.strides[1] +
         token * tensor.strides[2];
}

template <typename Visit>
void ForEachSlot(const Tensor& node, const Visit& visit) {
  const Tensor& ids = *node.sources[2];
  const auto* data = static_cast<const std::byte*>(ids.data);
  for (int64_t token = 0; token < ids.sizes[1]; ++token) {
    for (int64_t slot = 0; slot < ids.sizes[0]; ++slot) {
      int32_t id = 0;
      std::memcpy(&id, data + slot * ids.strides[0] + token * ids.strides[1], sizeof id);
      visit(slot, token, id);
    }
  }
}

Tensor Contiguous(int32_t type, int64_t element_bytes, std::array<int64_t, 4> sizes, void* data) {
  Tensor tensor = {.type = type, .sizes = sizes, .strides = {element_bytes}, .data = data};
  for (int i = 1; i < 4; ++i) tensor.strides[i] = tensor.strides[i - 1] * sizes[i - 1];
  return tensor;
}

}  // namespace

bool SkipsSlots(const Tensor& node) {
  bool skips = false;
  ForEachSlot(node, [&](int64_t, int64_t, int32_t id) { skips |= id == kSkip; });
  return skips;
}

const Tensor& LiveSlots::Gather(const Tensor& node) {
  const Tensor& x = *node.sources[1];
  rows_.clear();
  experts_.clear();
  ForEachSlot(node, [&](int64_t slot, int64_t token, int32_t id) {
    if (id == kSkip) return;
    const std::byte* row = RowOf(x, slot % x.sizes[1], token);
    rows_.insert(rows_.end(), row, row + x.sizes[0] * x.strides[0]);
    experts_.push_back(id);
  });
  const int64_t live = std::ssize(experts_);
  results_.resize(live * node.sizes[0]);
  x_ = Contiguous(x.type, x.strides[0], {x.sizes[0], 1, live, 1}, rows_.data());
  ids_ = Contiguous(node.sources[2]->type, sizeof(int32_t), {1, live, 1, 1}, experts_.data());
  node_ = Contiguous(node.type, sizeof(float), {node.sizes[0], 1, live, 1}, results_.data());
  node_.op = node.op;
  node_.sources = {node.sources[0], &x_, &ids_};
  return node_;
}

void LiveSlots::Scatter(const Tensor& node) const {
  const size_t bytes = node.sizes[0] * sizeof(float);
  int64_t live = 0;
  ForEachSlot(node, [&](int64_t slot, int64_t token, int32_t id) {
    if (id == kSkip) {
      std::memset(RowOf(node, slot, token), 0, bytes);
    } else {
      std::memcpy(RowOf(node, slot, token), RowOf(node_, 0, live++), bytes);
    }
  });
}

}  // namespace innertile::ggml
