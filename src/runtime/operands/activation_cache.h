// The caller's memory, in which one product leaves its quantized rows for the next.
#ifndef INNERTILE_RUNTIME_ACTIVATION_CACHE_H_
#define INNERTILE_RUNTIME_ACTIVATION_CACHE_H_

#include <cstddef>
#include <cstdint>

#include "runtime/matmul/prepared_problem.h"

namespace innertile {

class ActivationCache {
 public:
  ActivationCache(void* memory, size_t bytes) : memory_(memory), bytes_(bytes) {}

  static int64_t BytesFor(int64_t quantized_bytes);
  static int64_t BytesFor(const Plan& plan) { return BytesFor(plan.scratch.shared_bytes); }
  static void Clear(void* memory);

  [[nodiscard]] bool Serves(const Plan& plan) const {
    return memory_ != nullptr && plan.tiling.lhs.staging == Staging::kQuantize;
  }
  [[nodiscard]] bool HasRoomFor(const Plan& plan) const {
    return static_cast<size_t>(BytesFor(plan)) <= bytes_;
  }
  [[nodiscard]] std::byte* Rows() const;

  // Whether the rows are this operand's.
  [[nodiscard]] bool Holds(const Tiling& tiling, const Batch& batch, const std::byte* lhs) const;
  // Call this only once the rows are whole. A job that is prepared may never run.
  void MarkAs(const Tiling& tiling, const Batch& batch, const std::byte* lhs) const;

 private:
  void* memory_;
  size_t bytes_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ACTIVATION_CACHE_H_
