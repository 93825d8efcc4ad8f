#include "ggml/nodes/skipped_slots.h"

#include <cstring>

namespace innertile::ggml {
namespace {

constexpr int32_t kSkip = -1;

std::byte* RowOf(const Array& array, int64_t slot, int64_t token) {
  return array.data + slot * array.strides[1] + token * array.strides[2];
}

template <typename Visit>
void ForEachSlot(const Array& ids, const Visit& visit) {
  for (int64_t token = 0; token < ids.sizes[1]; ++token) {
    for (int64_t slot = 0; slot < ids.sizes[0]; ++slot) {
      int32_t id = 0;
      std::memcpy(&id, ids.data + slot * ids.strides[0] + token * ids.strides[1], sizeof id);
      visit(slot, token, id);
    }
  }
}

}  // namespace

bool SkipsSlots(const Product& product) {
  bool skips = false;
  ForEachSlot(product.ids, [&](int64_t, int64_t, int32_t id) { skips |= id == kSkip; });
  return skips;
}

Product LiveSlots::Gather(const Product& product) {
  const Array& x = product.x;
  rows_.clear();
  experts_.clear();
  ForEachSlot(product.ids, [&](int64_t slot, int64_t token, int32_t id) {
    if (id == kSkip) return;
    const std::byte* row = RowOf(x, slot % x.sizes[1], token);
    rows_.insert(rows_.end(), row, row + x.sizes[0] * x.strides[0]);
    experts_.push_back(id);
  });
  const int64_t count = std::ssize(experts_);
  const int64_t n = product.d.sizes[0];
  results_.resize(count * n);
  Product live = product;
  live.x = Array::Contiguous(x.type, {x.sizes[0], 1, count, 1}, rows_.data());
  live.ids = Array::Contiguous(product.ids.type, {1, count, 1, 1}, experts_.data());
  live.d = Array::Contiguous(product.d.type, {n, 1, count, 1}, results_.data());
  return live;
}

void LiveSlots::Scatter(const Product& product) const {
  const int64_t n = product.d.sizes[0];
  const float* result = results_.data();
  ForEachSlot(product.ids, [&](int64_t slot, int64_t token, int32_t id) {
    if (id == kSkip) {
      std::memset(RowOf(product.d, slot, token), 0, n * sizeof(float));
    } else {
      std::memcpy(RowOf(product.d, slot, token), result, n * sizeof(float));
      result += n;
    }
  });
}

}  // namespace innertile::ggml
