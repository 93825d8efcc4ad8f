#include "runtime/operands/activation_cache.h"

#include <array>
#include <cstring>

#include "runtime/memory.h"

namespace innertile {
namespace {

// What the cached rows were made from, and for which kernels. All zeros is an empty cache.
using CacheLabel = std::array<int64_t, 8 + 2 * kMostBatchRank>;

CacheLabel LabelOf(const Tiling& tiling, const Batch& batch, const std::byte* lhs) {
  const Source& source = tiling.lhs.source;
  const WeightsLayout& weights = *tiling.lhs.layout.blocks;
  CacheLabel label = {static_cast<int64_t>(Code(QuantizeKey{weights.scheme})),
                      weights.ZeroPoint(),
                      reinterpret_cast<intptr_t>(lhs),
                      static_cast<int64_t>(source.type),
                      source.width_stride,
                      source.depth_stride,
                      tiling.rows,
                      tiling.depth};
  for (int dimension = 0; dimension < batch.rank; ++dimension) {
    label[8 + 2 * dimension] = batch.shape[dimension];
    label[9 + 2 * dimension] = batch.strides[dimension].a;
  }
  return label;
}

}  // namespace

int64_t ActivationCache::BytesFor(int64_t quantized_bytes) {
  return static_cast<int64_t>(sizeof(CacheLabel)) + kCacheLine + quantized_bytes;
}

void ActivationCache::Clear(void* memory) { std::memset(memory, 0, sizeof(CacheLabel)); }

std::byte* ActivationCache::Rows() const {
  return AlignToCacheLine(static_cast<std::byte*>(memory_) + sizeof(CacheLabel));
}

bool ActivationCache::Holds(const Tiling& tiling, const Batch& batch, const std::byte* lhs) const {
  return std::memcmp(memory_, LabelOf(tiling, batch, lhs).data(), sizeof(CacheLabel)) == 0;
}

void ActivationCache::MarkAs(const Tiling& tiling, const Batch& batch, const std::byte* lhs) const {
  std::memcpy(memory_, LabelOf(tiling, batch, lhs).data(), sizeof(CacheLabel));
}

}  // namespace innertile
