// The ggml that loaded the plug-in. Its functions are looked up by name, so that one binary links
// against no release.
#ifndef INNERTILE_INTEGRATIONS_GGML_HOST_H_
#define INNERTILE_INTEGRATIONS_GGML_HOST_H_

#include <string>

#include "abi.h"
#include "innertile/innertile.h"

namespace innertile::ggml {

struct Host {
  const Release* release;
  Device* cpu;
  int mul_mat;
  int mul_mat_id;
  // Operations that compute nothing.
  std::array<int, 5> view_ops;

  void (*log)(LogLevel, const char* format, ...);
  void (*abort)(const char* file, int line, const char* format, ...);
  const char* (*type_name)(int);
  size_t (*tensor_bytes)(const Tensor*);
  Buffer* (*buffer_init)(BufferType*, BufferFunctions, void* context, size_t bytes);
  Buffer* (*buffer_allocate)(BufferType*, size_t bytes);
  void (*buffer_free)(Buffer*);
  BufferType* (*buffer_type)(Buffer*);
  size_t (*buffer_bytes)(Buffer*);
  int (*buffer_usage)(Buffer*);
  const char* (*buffer_type_name)(BufferType*);
  void (*barrier)(ThreadPool*);
  BufferTypes& (*buffer_types)();
  // The null-ended copy of that list which llama.cpp reads. The first call makes it.
  BufferType** (*offered_buffer_types)(Device*);
};

// `caller` is an address in ggml, or in a library that links it. Throws the reason if this ggml
// cannot be served.
void ConnectToHost(const void* caller);
const Host& TheHost();

// The function that `caller` would have reached, were the plug-in not preloaded. Null if none.
void* FindOverridden(const char* name, const void* caller);

// One line in ggml's log.
void Log(LogLevel level, const std::string& text);
// For failures that ggml's interface has no way to return.
[[noreturn]] void Abort(const std::string& text);

// 0 where Innertile lacks the tensor's type.
innertile_type TypeOf(const Tensor& tensor);

// The tensor that owns the bytes.
inline const Tensor& RootOf(const Tensor& tensor) {
  return *(tensor.viewed == nullptr ? &tensor : tensor.viewed);
}

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_HOST_H_
