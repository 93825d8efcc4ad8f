// Preloaded into conda-forge's llama.cpp, this stands in for what that build lacks.
//
//   MOCK_BUFFER_TYPE=NAME  an extra buffer type that copies Q4_K weights, as AMX and the repack do
//   MOCK_GPU=1             the BLAS device becomes one that asks for large batches, as a GPU does
//
// The layouts are those of that build's ggml, which bench/llama/install pins.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace innertile::ggml_mocks {

struct Tensor {
  int32_t type;
  void* buffer;
  std::array<int64_t, 4> sizes;
  std::array<int64_t, 4> strides;
  std::array<int32_t, 18> op_with_params_and_flags;
  std::array<Tensor*, 10> sources;
};

// Not in an unnamed namespace, where the compiler could drop functions that only ggml calls.
class Hooks {
 public:
  virtual ~Hooks() = default;
  virtual bool Supports(void* /*device*/, const Tensor* node) {
    constexpr int kQ4K = 12;
    const bool multiplies_floats = node->sources[1] != nullptr && node->sources[1]->type == 0;
    return multiplies_floats && node->sources[0]->type == kQ4K;
  }
  virtual void* HooksFor(const Tensor* /*node*/) { return nullptr; }
};

namespace {

template <typename Result, typename... Arguments>
Result Call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

template <typename Function>
void* Slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

void AddBufferType() {
  static std::array<void*, 8> type;
  std::copy_n(Call<void**>("ggml_backend_cpu_buffer_type"), type.size(), type.begin());
  type.front() = Slot(+[] { return std::getenv("MOCK_BUFFER_TYPE"); });
  type.back() = new Hooks;
  auto& types = Call<std::vector<void*>&>("_Z39ggml_backend_cpu_get_extra_buffer_typesv");
  types.insert(types.begin(), &type);
}

void MakeBlasAGpu() {
  constexpr int kOffloadSlot = 11;
  void** device = Call<void**>("ggml_backend_dev_by_name", "BLAS");
  device[0] = Slot(+[] { return "MOCK0"; });
  device[kOffloadSlot] =
      Slot(+[](void* /*device*/, const Tensor* node) { return node->sizes[1] >= 32; });
}

[[gnu::constructor]] void AddMocks() {
  if (std::getenv("MOCK_BUFFER_TYPE") != nullptr) AddBufferType();
  if (std::getenv("MOCK_GPU") != nullptr) MakeBlasAGpu();
}

}  // namespace
}  // namespace innertile::ggml_mocks
