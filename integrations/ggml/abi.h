// All that the plug-in knows of ggml's private binary interface, which ggml's packages do not
// install and its releases change. The layouts follow ggml.h, ggml-backend-impl.h,
// ggml-cpu/ggml-cpu-impl.h and ggml-cpu/traits.h. To admit a release, compare those files with this
// one, run tests/ggml against it, and widen or add a row of kReleases.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace innertile::ggml {

using Version = std::array<int, 3>;

struct Release {
  Version first;
  Version last;
  int api_version;
  // Positions in a buffer type, whose functions are followed by its device and its context.
  int alignment_slot;
  int alloc_size_slot;
  int device_slot;
  // The position in a buffer's table of functions.
  int clear_slot;
};

// The tested ranges of ggml_version(), oldest first.
inline constexpr std::array kReleases = {
    Release{{0, 12, 0}, {0, 25, 3}, 2, 2, 4, 6, 9},
    Release{{1, 0, 0}, {1, 0, 0}, 3, 3, 5, 8, 9},
};

// Positions that no tested release has moved.
enum BufferTypeSlot { kNameSlot, kAllocateSlot };
enum BufferSlot { kFreeSlot, kBaseSlot, kInitTensorSlot, kFillSlot, kSetSlot, kGetSlot };

// Longer than any release's. ggml reads the slots that it knows, and takes null for a default.
struct BufferType {
  std::array<void*, 24> slots;
};
struct BufferFunctions {
  std::array<void*, 24> slots;
};

struct Buffer;
struct Device;
struct ThreadPool;

struct Registry {
  int api_version;
  const char* (*name)(Registry*);
  size_t (*device_count)(Registry*);
  Device* (*device)(Registry*, size_t);
  void* (*function)(Registry*, const char*);
  void* context;
};

// Dimensions go from the innermost outward, and strides count bytes.
struct Tensor {
  int32_t type;
  Buffer* buffer;
  std::array<int64_t, 4> sizes;
  std::array<int64_t, 4> strides;
  int32_t op;
  std::array<int32_t, 16> op_params;
  int32_t flags;
  std::array<Tensor*, 10> sources;
  Tensor* viewed;
  size_t view_offset;
  void* data;
  std::array<char, 64> name;
  mutable void* extra;  // for the use of whichever backend has the tensor
  std::array<char, 8> padding;
};

// Of a MUL_MAT's op_params: not 0 where its weight is special, such as a Hadamard matrix.
inline constexpr int kHintParam = 1;

struct ComputeParams {
  int thread;
  int threads;
  size_t work_bytes;
  void* work;
  ThreadPool* pool;
};

// ggml calls these two by the order of their virtual functions.
class NodeHooks {
 public:
  virtual ~NodeHooks() = default;
  // Each says whether it has dealt with the node. If not, ggml does.
  virtual bool Plan(int threads, const Tensor* node, size_t& work_bytes) = 0;
  virtual bool Compute(ComputeParams* params, Tensor* node) = 0;
};

class BufferTypeHooks {
 public:
  virtual ~BufferTypeHooks() = default;
  virtual bool Supports(Device* device, const Tensor* node) = 0;
  virtual NodeHooks* HooksFor(const Tensor* node) = 0;
};

inline BufferTypeHooks* HooksOf(const BufferType& type, const Release& release) {
  return static_cast<BufferTypeHooks*>(type.slots[release.device_slot + 1]);
}

inline void SetHooks(BufferType& type, const Release& release, BufferTypeHooks& hooks) {
  type.slots[release.device_slot + 1] = &hooks;
}

// The CPU backend's extra buffer types, most preferred first.
using BufferTypes = std::vector<BufferType*>;
inline constexpr const char* kBufferTypesSymbol = "_Z39ggml_backend_cpu_get_extra_buffer_typesv";

// Numbers from the public headers.
inline constexpr int kCpuDevice = 0;
inline constexpr int kWeightsUsage = 1;
enum class LogLevel { kInfo = 2, kWarning = 3 };

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_H_
