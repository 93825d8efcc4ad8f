// Rows of the lhs that all threads pack together before any multiplies: activations for quantized
// weights, and the rows gathered for experts.
#ifndef INNERTILE_RUNTIME_SHARED_LHS_H_
#define INNERTILE_RUNTIME_SHARED_LHS_H_

#include <cstddef>
#include <cstdint>

#include "runtime/product.h"
#include "runtime/routine.h"

namespace innertile {

void PackSharedRow(const Routine& routine, const std::byte* row, std::byte* packed);

// The caller's memory, in which one product leaves its quantized rows for the next.
class ActivationCache {
 public:
  ActivationCache(void* memory, size_t bytes) : memory_(memory), bytes_(bytes) {}

  static int64_t BytesFor(int64_t packed_bytes);
  static void Clear(void* memory);

  [[nodiscard]] bool Exists() const { return memory_ != nullptr; }
  [[nodiscard]] bool HasRoomFor(const Plan& plan) const;
  [[nodiscard]] std::byte* Rows() const;

  // Says whether the rows are already there. If not, the caller must put them there.
  [[nodiscard]] bool Claim(const Plan& plan, const Batch& batch, const std::byte* lhs) const;

 private:
  void* memory_;
  size_t bytes_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_SHARED_LHS_H_
