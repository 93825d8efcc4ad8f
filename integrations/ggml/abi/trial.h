// A tiny graph on ggml's CPU backend, from which the plug-in learns or by which it is checked.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_TRIAL_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_TRIAL_H_

#include <initializer_list>
#include <vector>

#include "ggml/abi/array.h"
#include "ggml/abi/host.h"

namespace innertile::ggml {

// The name that a trial's products have in INNERTILE_TRACE and INNERTILE_VERBOSE.
inline constexpr const char* kTrialName = "self-check";

// A trial throws this where the host's release has no such kind of node.
struct LackedBuilder {};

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
  Tensor* Integers(const Extents& sizes, std::initializer_list<int32_t> values);
  Tensor* WithoutData(int type, const Extents& sizes);
  // Calls one of Host::builders, by its name without "ggml_". The arguments must have its types.
  template <typename... Arguments>
  Tensor* Make(std::string_view builder, Arguments... arguments) {
    const auto found = TheHost().builders.find(builder);
    if (found == TheHost().builders.end()) throw LackedBuilder();
    return reinterpret_cast<Tensor* (*)(Context*, Arguments...)>(found->second)(context_,
                                                                                arguments...);
  }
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
