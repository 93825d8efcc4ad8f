#include "other_types.h"

#include "host.h"

namespace innertile::ggml {
namespace {

class RestrainedHooks final : public BufferTypeHooks {
 public:
  RestrainedHooks(BufferTypeHooks& original, bool (*declines)(const Tensor&))
      : original_(original), declines_(declines) {}

  bool Supports(Device* device, const Tensor* node) override {
    return !declines_(*node) && original_.Supports(device, node);
  }
  NodeHooks* HooksFor(const Tensor* node) override { return original_.HooksFor(node); }

 private:
  BufferTypeHooks& original_;
  bool (*declines_)(const Tensor&);
};

}  // namespace

void Restrain(BufferType& type, bool (*declines)(const Tensor& node)) {
  const Release& release = *TheHost().release;
  if (BufferTypeHooks* original = HooksOf(type, release)) {
    // Never destroyed: ggml calls it until the process ends.
    SetHooks(type, release, *new RestrainedHooks(*original, declines));
  }
}

}  // namespace innertile::ggml
