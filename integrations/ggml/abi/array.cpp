#include "ggml/abi/array.h"

#include <algorithm>
#include <utility>

namespace innertile::ggml {
namespace {

constexpr int kDimensions = std::tuple_size_v<Extents>;

int64_t StepBytes(const Array& array) {
  return array.IsBlockFormat() ? 1 : std::max<int64_t>(innertile_type_block_bytes(array.type), 1);
}

int64_t BlocksInARow(const Array& array) {
  return array.sizes[0] / std::max<int64_t>(innertile_type_block_values(array.type), 1);
}

}  // namespace

Array Array::Contiguous(innertile_type type, const Extents& sizes, void* data) {
  Array array = {type, sizes, {innertile_type_block_bytes(type)}, static_cast<std::byte*>(data)};
  for (int i = 1; i < kDimensions; ++i) array.strides[i] = array.strides[i - 1] * sizes[i - 1];
  return array;
}

bool Array::HasTheElementsOf(const Array& other) const {
  if (type != other.type || data != other.data || sizes != other.sizes) return false;
  for (int i = 0; i < kDimensions; ++i) {
    if (sizes[i] > 1 && strides[i] != other.strides[i]) return false;
  }
  return true;
}

int64_t Array::Bytes() const {
  int64_t bytes = innertile_type_block_bytes(type) * (strides[0] == 0 ? 1 : BlocksInARow(*this));
  for (int i = 1; i < kDimensions; ++i) bytes *= strides[i] == 0 ? 1 : sizes[i];
  return bytes;
}

Reach Array::reach() const {
  if (Count() == 0) return {};
  int64_t bytes = innertile_type_block_bytes(type) + (BlocksInARow(*this) - 1) * strides[0];
  for (int i = 1; i < kDimensions; ++i) bytes += (sizes[i] - 1) * strides[i];
  return {data, data + bytes};
}

bool Array::IsWalkable() const {
  const int64_t step = StepBytes(*this);
  return Exists() && Count() > 0 && std::ranges::all_of(strides, [&](int64_t stride) {
           return stride >= 0 && stride % step == 0;
         });
}

bool Array::IsRegular() const {
  return IsWalkable() && strides[0] == innertile_type_block_bytes(type);
}

Extents Array::Steps() const {
  const int64_t step = StepBytes(*this);
  Extents steps = strides;
  for (int64_t& each : steps) each /= step;
  return steps;
}

Array Array::Slice(int dimension, int64_t first, int64_t count) const {
  Array slice = *this;
  slice.data += first * strides[dimension];
  slice.sizes[dimension] = count;
  return slice;
}

Array Array::Swapped(int first_dimension, int second_dimension) const {
  Array swapped = *this;
  std::swap(swapped.sizes[first_dimension], swapped.sizes[second_dimension]);
  std::swap(swapped.strides[first_dimension], swapped.strides[second_dimension]);
  return swapped;
}

std::optional<Array> Array::Reshaped(const Extents& shape) const {
  Array reshaped = {type, shape, {}, data};
  if (Count() == 0 || reshaped.Count() != Count()) return std::nullopt;
  // The elements that no new dimension has taken yet begin with a run of even steps.
  int64_t run = 1;
  int64_t stride = strides[0];
  int next = 0;
  for (int i = 0; i < kDimensions; ++i) {
    for (; run % shape[i] != 0; ++next) {
      if (sizes[next] == 1) continue;
      if (run == 1) stride = strides[next];
      if (strides[next] != stride * run) return std::nullopt;
      run *= sizes[next];
    }
    reshaped.strides[i] = stride;
    stride *= shape[i];
    run /= shape[i];
  }
  return reshaped;
}

std::optional<Array> Array::BroadcastTo(const Extents& shape) const {
  Array wide = {type, shape, strides, data};
  for (int i = 0; i < kDimensions; ++i) {
    if (sizes[i] == shape[i]) continue;
    if (sizes[i] != 1) return std::nullopt;
    wide.strides[i] = 0;
  }
  return wide;
}

innertile_heads_input Array::Input() const {
  if (!Exists()) return {};
  const Extents steps = Steps();
  return {data, type, steps[3], steps[2], steps[1], steps[0]};
}

innertile_heads_output Array::Output() const {
  const innertile_heads_input in = Input();
  return {data, type, in.batch_stride, in.head_stride, in.row_stride, in.column_stride};
}

}  // namespace innertile::ggml
