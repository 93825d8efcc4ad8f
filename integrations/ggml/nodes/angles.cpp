#include "ggml/nodes/angles.h"

#include <algorithm>

namespace innertile::ggml {
namespace {

// A model has a table for each kind of layer.
constexpr size_t kMostTables = 4;

// These are ggml.h's GGML_ROPE_TYPE_*.
enum Mode { kNormal = 0, kNeox = 2, kMulti = 8, kVision = 24, kInterleavedMulti = 40 };

std::vector<float> Compute(const Tensor& rope, const Extents& sizes) {
  const auto [operation, columns] = PairingOf(rope).value_or(Pairing());
  std::vector<float> values(sizes[0] * sizes[2]);
  const int64_t step = operation == INNERTILE_ROW_ROTATE_PAIRS ? 2 : 1;
  for (int64_t token = 0; token < sizes[2]; ++token) {
    for (int64_t pair = 0; pair < columns / 2; ++pair) values[token * sizes[0] + pair * step] = 1;
  }
  Trial trial;
  const auto leaf = [&](int type, const Extents& shape, const void* data) {
    Tensor* tensor = trial.WithoutData(type, shape);
    tensor->SetData(data);
    return tensor;
  };
  Tensor* node = leaf(kF32, sizes, values.data());
  node->Imitate(rope);
  node->SetSource(0, leaf(kF32, sizes, values.data()));
  for (const size_t i : {1, 2}) {
    if (const Tensor* source = rope.sources()[i])
      node->SetSource(i, leaf(source->type(), source->sizes(), source->data()));
  }
  trial.Compute(node);
  return values;
}

}  // namespace

std::optional<Pairing> PairingOf(const Tensor& rope) {
  const int64_t dimensions = rope.params()[1];
  switch (rope.params()[2]) {
    case kNormal:
      return Pairing{INNERTILE_ROW_ROTATE_PAIRS, dimensions};
    case kNeox:
    case kMulti:
    case kInterleavedMulti:
      return Pairing{INNERTILE_ROW_ROTATE_HALVES, dimensions};
    case kVision:
      return Pairing{INNERTILE_ROW_ROTATE_HALVES, 2 * dimensions};
    default:
      return std::nullopt;
  }
}

Array Angles::Of(const Tensor& rope) {
  const Extents sizes = {rope.sizes()[0], 1, rope.sizes()[2], 1};
  key_.clear();
  const auto add = [&](std::span<const std::byte> bytes) {
    key_.insert(key_.end(), bytes.begin(), bytes.end());
  };
  add(std::as_bytes(std::span(sizes)));
  add(std::as_bytes(rope.params()));
  for (const Tensor* source : rope.sources().subspan(1, 2)) {
    if (source != nullptr) add({source->data(), TheHost().nbytes(source)});
  }
  if (const auto found = std::ranges::find(tables_, key_, &Table::key); found != tables_.end()) {
    tables_.splice(tables_.begin(), tables_, found);
  } else {
    if (tables_.size() == kMostTables) tables_.pop_back();
    tables_.push_front({key_, Compute(rope, sizes)});
  }
  Array angles = Array::Contiguous(INNERTILE_F32, sizes, tables_.front().values.data());
  angles.sizes = rope.sizes();
  angles.strides[1] = angles.strides[3] = 0;
  return angles;
}

}  // namespace innertile::ggml
