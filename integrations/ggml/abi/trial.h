// A tiny graph on ggml's CPU backend, from which the plug-in learns or by which it is checked.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_TRIAL_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_TRIAL_H_

#include <vector>

#include "ggml/abi/host.h"

namespace innertile::ggml {

// Dimensions go from the innermost outward.
using Extents = std::array<int64_t, 4>;

// The name that a trial's products have in INNERTILE_TRACE and INNERTILE_VERBOSE.
inline constexpr const char* kTrialName = "self-check";

class Trial {
 public:
  Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  [[nodiscard]] Context* context() const { return context_; }
  [[nodiscard]] Backend* backend() const { return backend_; }

  // With memory that holds anything.
  Tensor* New(int type, const Extents& sizes);
  // With pseudo-random values in (-1, 1).
  Tensor* Random(int type, const Extents& sizes);
  Tensor* WithoutData(int type, const Extents& sizes);
  // The trial frees it. Throws if it is null.
  Buffer* Own(Buffer* buffer);
  // Memory for Host::cpu_buffer_from_ptr.
  std::byte* AlignedBytes(size_t bytes);

  Graph* GraphOf(Tensor* node);
  void Compute(Tensor* node, int threads = 1);

 private:
  Context* context_;
  Backend* backend_;
  std::vector<Buffer*> buffers_;
  uint32_t seed_ = 1;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_TRIAL_H_
