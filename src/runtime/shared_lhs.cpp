#include "runtime/shared_lhs.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/block_loop.h"
#include "runtime/memory.h"

namespace innertile {
namespace {

// What the cached rows were made from, and for which kernels. All zeros is an empty cache.
using CacheLabel = std::array<int64_t, 8 + 2 * kMostBatchRank>;

}  // namespace

void PackSharedRow(const Routine& routine, const std::byte* row, std::byte* packed) {
  const Plan& plan = routine.plan;
  if (!plan.IsQuantized()) {
    PackLhsRows(routine, row, 1, plan.depth, packed, plan.lhs_pitch);
    return;
  }
  BlockArgs args = {.from = row, .to = packed, .zero_point = plan.weights->ZeroPoint()};
  if (plan.lhs.type == Element::kF32 && plan.lhs.column_stride == 1 &&
      plan.depth % plan.unit_depth == 0) {
    args.blocks = plan.Units(plan.depth);
    routine.quantize(&args);
    return;
  }
  // Other rows first become whole blocks of f32, a piece at a time.
  constexpr int64_t kPiece = 1024;
  alignas(kCacheLine) std::array<float, kPiece> floats;
  auto* piece = reinterpret_cast<std::byte*>(floats.data());
  for (int64_t k = 0; k < plan.depth; k += kPiece) {
    const int64_t count = std::min(kPiece, plan.depth - k);
    PackLhsRows(routine, row + k * plan.lhs.column_stride * Bytes(plan.lhs.type), 1, count, piece,
                0);
    args.from = piece;
    args.blocks = plan.Units(count);
    std::fill(floats.begin() + count, floats.begin() + args.blocks * plan.unit_depth, 0.0F);
    routine.quantize(&args);
    args.to += args.blocks * plan.lhs_unit_bytes;
  }
}

int64_t ActivationCache::BytesFor(int64_t packed_bytes) {
  return static_cast<int64_t>(sizeof(CacheLabel)) + kCacheLine + packed_bytes;
}

void ActivationCache::Clear(void* memory) { std::memset(memory, 0, sizeof(CacheLabel)); }

bool ActivationCache::HasRoomFor(const Plan& plan) const {
  return static_cast<size_t>(BytesFor(plan.shared_scratch_bytes)) <= bytes_;
}

std::byte* ActivationCache::Rows() const {
  return AlignToCacheLine(static_cast<std::byte*>(memory_) + sizeof(CacheLabel));
}

bool ActivationCache::Claim(const Plan& plan, const Batch& batch, const std::byte* lhs) const {
  CacheLabel label = {static_cast<int64_t>(Code(QuantizeKey{plan.weights->scheme})),
                      plan.weights->ZeroPoint(),
                      reinterpret_cast<intptr_t>(lhs),
                      static_cast<int64_t>(plan.lhs.type),
                      plan.lhs.row_stride,
                      plan.lhs.column_stride,

                      plan.rows,
                      plan.depth};
  for (int dimension = 0; dimension < batch.rank; ++dimension) {
    label[8 + 2 * dimension] = batch.shape[dimension];
    label[9 + 2 * dimension] = batch.strides[dimension][0];
  }
  if (std::memcmp(memory_, label.data(), sizeof label) == 0) return true;
  std::memcpy(memory_, label.data(), sizeof label);
  return false;
}

}  // namespace innertile
