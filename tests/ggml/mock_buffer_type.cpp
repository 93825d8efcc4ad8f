// Preloaded into conda-forge's llama.cpp, which has neither AMX kernels nor a repack, this stands
// in for them: a buffer type named by MOCK_BUFFER_TYPE that copies the Q4_K weights of products.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "abi.h"

namespace innertile::ggml {
namespace {

constexpr int kQ4K = 12;

class MockHooks final : public BufferTypeHooks {
 public:
  bool Supports(Device* /*device*/, const Tensor* node) override {
    const bool multiplies_floats = node->sources[1] != nullptr && node->sources[1]->type == 0;
    return multiplies_floats && node->sources[0]->type == kQ4K;
  }
  NodeHooks* HooksFor(const Tensor* /*node*/) override { return nullptr; }
};

template <typename Result>
Result Call(const char* name) {
  return reinterpret_cast<Result (*)()>(dlsym(RTLD_DEFAULT, name))();
}

const char* Name(BufferType* /*type*/) { return std::getenv("MOCK_BUFFER_TYPE"); }

[[gnu::constructor]] void AddBufferType() {
  static BufferType type;
  const Release& release = kReleases.front();
  std::copy_n(Call<BufferType*>("ggml_backend_cpu_buffer_type")->slots.begin(),
              release.device_slot + 1, type.slots.begin());
  type.slots[kNameSlot] = reinterpret_cast<void*>(Name);
  SetHooks(type, release, *new MockHooks);
  Call<BufferTypes&>(kBufferTypesSymbol).push_back(&type);
}

}  // namespace
}  // namespace innertile::ggml
