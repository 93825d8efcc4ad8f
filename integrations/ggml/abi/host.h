// The public functions of the ggml that loaded the plug-in. Its structs are opaque here: where
// their fields lie differs among releases, and is learnt through these functions.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_HOST_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_HOST_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

#include "ggml/abi/library.h"

namespace innertile::ggml {

class Tensor;
struct Backend;
struct Buffer;
struct BufferType;
struct Context;
struct Device;
struct Graph;
struct Registry;
struct ThreadPool;

// Numbers from ggml's public headers. The GGUF format fixes those of the types.
inline constexpr int kCpuDevice = 0;
inline constexpr int kWeightsUsage = 1;
enum GgufType { kF32 = 0, kF16 = 1, kQ4 = 2, kQ8 = 8, kI32 = 26, kI64 = 27 };
enum Status { kOutOfMemory = -2, kSuccess = 0, kAborted = 1 };

struct ContextOptions {
  size_t bytes;
  void* memory;
  bool allocates_no_data;
  std::array<void*, 8> later_options;
};

using Unary = Tensor*(Context*, Tensor*);
using Binary = Tensor*(Context*, Tensor*, Tensor*);
using Setter = void(Tensor*, int);
using AbortCallback = bool(void* data);
using CustomOperation = void(Tensor*, const Tensor*, int thread, int threads, void* data);

// Members are named as in ggml, less their prefixes. Those marked optional may be null.
struct Host {
  Registry* cpu_registry;
  void* (*get_proc_address)(Registry*, const char* name);
  Device* cpu;
  // Optional. The program may have replaced these, and the plug-in's own are private.
  void* (*operator_new)(size_t);
  void (*operator_delete)(void*);

  Context* (*init)(ContextOptions);
  void (*free)(Context*);
  void (*set_no_alloc)(Context*, bool);
  Tensor* (*new_tensor_4d)(Context*, int type, int64_t, int64_t, int64_t, int64_t);
  size_t (*tensor_overhead)();
  size_t (*nbytes)(const Tensor*);
  int64_t (*nelements)(const Tensor*);
  void* (*get_data)(const Tensor*);
  const char* (*get_name)(const Tensor*);
  Tensor* (*set_name)(Tensor*, const char*);
  void (*set_output)(Tensor*);
  const char* (*op_desc)(const Tensor*);
  const char* (*type_name)(int);
  size_t (*type_size)(int);
  int64_t (*blck_size)(int);
  size_t (*quantize_chunk)(int type, const float*, void*, int64_t first, int64_t rows,
                           int64_t row_length, const float* importance);

  Binary *add, *mul, *mul_mat, *reshape;
  Unary* transpose;
  Tensor* (*view_1d)(Context*, Tensor*, int64_t, size_t offset);
  Tensor* (*permute)(Context*, Tensor*, int, int, int, int);
  Tensor* (*scale)(Context*, Tensor*, float);
  Tensor* (*mul_mat_id)(Context*, Tensor* w, Tensor* x, Tensor* ids);
  // Optional.
  Tensor* (*flash_attn_ext)(Context*, Tensor* q, Tensor* k, Tensor* v, Tensor* mask, float scale,
                            float max_bias, float softcap);
  Tensor* (*flash_attn_ext_rows)(Context*, Tensor* q, Tensor* k, Tensor* v, Tensor* mask,
                                 Tensor* rows, float scale, float max_bias, float softcap);
  void (*flash_attn_ext_add_sinks)(Tensor*, Tensor*);
  Setter *prec_set_acc, *mul_mat_set_prec, *mul_mat_set_hint;
  Setter *flash_attn_ext_set_prec, *flash_attn_ext_set_n_kv_max;
  void (*prec_set_src)(Tensor*, int precision, int source);

  Graph* (*new_graph_custom)(Context*, size_t nodes, bool has_gradients);
  void (*build_forward_expand)(Graph*, Tensor*);
  int (*graph_n_nodes)(Graph*);
  // Optional, up to the next gap. Without them, the plug-in takes no whole graphs.
  Tensor** (*graph_nodes)(Graph*);
  size_t (*graph_overhead_custom)(size_t nodes, bool has_gradients);
  void (*graph_clear)(Graph*);
  void (*graph_add_node)(Graph*, Tensor*);
  Tensor* (*map_custom1)(Context*, Tensor*, CustomOperation*, int threads, void* data);
  int (*graph_compute_async)(Backend*, Graph*);
  void* (*backend_guid)(Backend*);
  void (*set_threadpool)(Backend*, ThreadPool*);
  void (*set_abort_callback)(Backend*, AbortCallback*, void* data);
  void (*threadpool_params_init)(void*, int threads);
  bool (*threadpool_params_match)(const void*, const void*);
  bool (*is_numa)();

  // These make the other kinds of node that are served. Trial::Make() calls them.
  std::map<std::string_view, void*> builders;

  int (*graph_compute)(Backend*, Graph*);
  Backend* (*dev_init)(Device*, const char*);
  void (*backend_free)(Backend*);
  void (*set_n_threads)(Backend*, int);
  void (*set_use_ref)(Backend*, bool);  // optional

  const char* (*dev_name)(Device*);
  bool (*dev_supports_op)(Device*, const Tensor*);
  bool (*dev_supports_buft)(Device*, BufferType*);  // optional
  bool (*dev_offload_op)(Device*, const Tensor*);
  Registry* (*dev_backend_reg)(Device*);
  BufferType* (*dev_buffer_type)(Device*);
  Buffer* (*dev_buffer_from_host_ptr)(Device*, void*, size_t bytes, size_t largest_tensor);
  BufferType** (*dev_get_extra_bufts)(Device*);
  // Optional: a program may link the CPU backend without ggml's list of devices.
  size_t (*dev_count)();
  Device* (*dev_get)(size_t);

  const char* (*buft_name)(BufferType*);
  Device* (*buft_get_device)(BufferType*);
  Buffer* (*buft_alloc_buffer)(BufferType*, size_t bytes);
  size_t (*buft_get_alignment)(BufferType*);
  size_t (*buft_get_alloc_size)(BufferType*, const Tensor*);

  Buffer* (*cpu_buffer_from_ptr)(void*, size_t bytes);
  void (*buffer_free)(Buffer*);
  BufferType* (*buffer_get_type)(Buffer*);
  void* (*buffer_get_base)(Buffer*);
  size_t (*buffer_get_size)(Buffer*);
  int (*buffer_get_usage)(Buffer*);
  bool (*buffer_is_host)(Buffer*);
  void (*buffer_clear)(Buffer*, uint8_t value);
  int (*buffer_init_tensor)(Buffer*, Tensor*);
  int (*tensor_alloc)(Buffer*, Tensor*, void* address);
  void (*tensor_set)(Tensor*, const void* data, size_t offset, size_t bytes);
  void (*tensor_get)(const Tensor*, void* data, size_t offset, size_t bytes);
  void (*tensor_memset)(Tensor*, uint8_t value, size_t offset, size_t bytes);
};

// Asks a backend's registry for a function by name.
using GetProcAddress = void*(Registry*, const char* name);
inline constexpr const char* kGetProcAddress = "ggml_backend_reg_get_proc_address";
inline constexpr const char* kGetExtraBufferTypes = "ggml_backend_dev_get_extra_bufts";
inline constexpr const char* kSetThreads = "ggml_backend_set_n_threads";
inline constexpr const char* kNewPool = "ggml_threadpool_new";
inline constexpr const char* kFreePool = "ggml_threadpool_free";

// `caller` is in a program or library that links ggml. Throws the reason if a function is missing.
void ConnectToHost(Registry* cpu_registry, const Library& caller);
const Host& TheHost();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_HOST_H_
