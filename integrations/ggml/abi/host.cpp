#include "ggml/abi/host.h"

namespace innertile::ggml {
namespace {

// It is never destroyed, since graphs may run during exit.
Host& host = *new Host();

constexpr std::array kBuilders = {"add",          "argsort",
                                  "clamp",        "concat",
                                  "cont",         "cpy",
                                  "div",          "dup",
                                  "exp",          "gated_delta_net",
                                  "geglu",        "geglu_erf",
                                  "gelu",         "gelu_erf",
                                  "get_rows",     "l2_norm",
                                  "mul",          "norm",
                                  "reglu",        "relu",
                                  "rms_norm",     "rope_ext",
                                  "rope_multi",   "scale",
                                  "scale_bias",   "set_rows",
                                  "sigmoid",      "silu",
                                  "soft_max_ext", "softplus",
                                  "sqr",          "ssm_conv",
                                  "ssm_scan",     "swiglu",
                                  "swiglu_split", "swiglu_swapped",
                                  "tanh"};

void BindTensorFunctions(const Library& ggml) {
  ggml.Bind(host.init, "ggml_init");
  ggml.Bind(host.free, "ggml_free");
  ggml.Bind(host.set_no_alloc, "ggml_set_no_alloc");
  ggml.Bind(host.new_tensor_4d, "ggml_new_tensor_4d");
  ggml.Bind(host.tensor_overhead, "ggml_tensor_overhead");
  ggml.Bind(host.nbytes, "ggml_nbytes");
  ggml.Bind(host.nelements, "ggml_nelements");
  ggml.Bind(host.get_data, "ggml_get_data");
  ggml.Bind(host.get_name, "ggml_get_name");
  ggml.Bind(host.set_name, "ggml_set_name");
  ggml.Bind(host.set_output, "ggml_set_output");
  ggml.Bind(host.op_desc, "ggml_op_desc");
  ggml.Bind(host.type_name, "ggml_type_name");
  ggml.Bind(host.type_size, "ggml_type_size");
  ggml.Bind(host.blck_size, "ggml_blck_size");
  ggml.Bind(host.quantize_chunk, "ggml_quantize_chunk");
}

void BindOperations(const Library& ggml) {
  ggml.Bind(host.add, "ggml_add");
  ggml.Bind(host.mul, "ggml_mul");
  ggml.Bind(host.mul_mat, "ggml_mul_mat");
  ggml.Bind(host.reshape, "ggml_reshape");
  ggml.Bind(host.transpose, "ggml_transpose");
  ggml.Bind(host.view_1d, "ggml_view_1d");
  ggml.Bind(host.permute, "ggml_permute");
  ggml.Bind(host.scale, "ggml_scale");
  ggml.Bind(host.mul_mat_id, "ggml_mul_mat_id");
  ggml.BindOptional(host.flash_attn_ext, "ggml_flash_attn_ext");
  ggml.BindOptional(host.flash_attn_ext_rows, "ggml_flash_attn_ext_rows");
  ggml.BindOptional(host.flash_attn_ext_add_sinks, "ggml_flash_attn_ext_add_sinks");
  ggml.BindOptional(host.flash_attn_ext_set_prec, "ggml_flash_attn_ext_set_prec");
  ggml.BindOptional(host.flash_attn_ext_set_n_kv_max, "ggml_flash_attn_ext_set_n_kv_max");
  ggml.BindOptional(host.mul_mat_set_prec, "ggml_mul_mat_set_prec");
  ggml.BindOptional(host.mul_mat_set_hint, "ggml_mul_mat_set_hint");
  ggml.BindOptional(host.prec_set_acc, "ggml_prec_set_acc");
  ggml.BindOptional(host.prec_set_src, "ggml_prec_set_src");
  ggml.Bind(host.new_graph_custom, "ggml_new_graph_custom");
  ggml.Bind(host.graph_n_nodes, "ggml_graph_n_nodes");
  ggml.Bind(host.build_forward_expand, "ggml_build_forward_expand");
  for (const char* name : kBuilders) {
    if (void* builder = ggml.Find((std::string("ggml_") + name).c_str()))
      host.builders[name] = builder;
  }
}

void BindGraphFunctions(const Library& ggml) {
  ggml.BindOptional(host.graph_nodes, "ggml_graph_nodes");
  ggml.BindOptional(host.graph_overhead_custom, "ggml_graph_overhead_custom");
  ggml.BindOptional(host.graph_clear, "ggml_graph_clear");
  ggml.BindOptional(host.graph_add_node, "ggml_graph_add_node");
  ggml.BindOptional(host.map_custom1, "ggml_map_custom1");
  ggml.BindOptional(host.graph_compute_async, "ggml_backend_graph_compute_async");
  ggml.BindOptional(host.backend_guid, "ggml_backend_guid");
  ggml.BindOptional(host.threadpool_params_init, "ggml_threadpool_params_init");
  ggml.BindOptional(host.threadpool_params_match, "ggml_threadpool_params_match");
}

void BindBackendFunctions(const Library& ggml) {
  ggml.Bind(host.graph_compute, "ggml_backend_graph_compute");
  ggml.Bind(host.dev_init, "ggml_backend_dev_init");
  ggml.Bind(host.backend_free, "ggml_backend_free");
  ggml.Bind(host.dev_name, "ggml_backend_dev_name");
  ggml.Bind(host.dev_supports_op, "ggml_backend_dev_supports_op");
  ggml.BindOptional(host.dev_supports_buft, "ggml_backend_dev_supports_buft");
  ggml.Bind(host.dev_offload_op, "ggml_backend_dev_offload_op");
  ggml.Bind(host.dev_backend_reg, "ggml_backend_dev_backend_reg");
  ggml.Bind(host.dev_buffer_type, "ggml_backend_dev_buffer_type");
  ggml.Bind(host.dev_buffer_from_host_ptr, "ggml_backend_dev_buffer_from_host_ptr");
  ggml.Bind(host.buft_name, "ggml_backend_buft_name");
  ggml.Bind(host.buft_get_device, "ggml_backend_buft_get_device");
  ggml.Bind(host.buft_alloc_buffer, "ggml_backend_buft_alloc_buffer");
  ggml.Bind(host.buft_get_alignment, "ggml_backend_buft_get_alignment");
  ggml.Bind(host.buft_get_alloc_size, "ggml_backend_buft_get_alloc_size");
  ggml.Bind(host.cpu_buffer_from_ptr, "ggml_backend_cpu_buffer_from_ptr");
  ggml.Bind(host.buffer_free, "ggml_backend_buffer_free");
  ggml.Bind(host.buffer_get_type, "ggml_backend_buffer_get_type");
  ggml.Bind(host.buffer_get_base, "ggml_backend_buffer_get_base");
  ggml.Bind(host.buffer_get_size, "ggml_backend_buffer_get_size");
  ggml.Bind(host.buffer_get_usage, "ggml_backend_buffer_get_usage");
  ggml.Bind(host.buffer_is_host, "ggml_backend_buffer_is_host");
  ggml.Bind(host.buffer_clear, "ggml_backend_buffer_clear");
  ggml.Bind(host.buffer_init_tensor, "ggml_backend_buffer_init_tensor");
  ggml.Bind(host.tensor_alloc, "ggml_backend_tensor_alloc");
  ggml.Bind(host.tensor_set, "ggml_backend_tensor_set");
  ggml.Bind(host.tensor_get, "ggml_backend_tensor_get");
  ggml.Bind(host.tensor_memset, "ggml_backend_tensor_memset");
}

void BindCpuBackend(const Library& ggml) {
  Device* (*device_of)(Registry*, size_t) = nullptr;
  ggml.Bind(device_of, "ggml_backend_reg_dev_get");
  host.cpu = device_of(host.cpu_registry, 0);
  ggml.Bind(host.get_proc_address, kGetProcAddress);
  const auto bind = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(host.get_proc_address(host.cpu_registry, name));
    return function != nullptr;
  };
  bind(host.set_use_ref, "ggml_backend_cpu_set_use_ref");
  bind(host.set_threadpool, "ggml_backend_cpu_set_threadpool");
  bind(host.set_abort_callback, "ggml_backend_set_abort_callback");
  bind(host.is_numa, "ggml_backend_cpu_is_numa");
  if (!bind(host.set_n_threads, kSetThreads) ||
      !bind(host.dev_get_extra_bufts, kGetExtraBufferTypes)) {
    throw std::runtime_error("this ggml's CPU backend has no extra buffer types");
  }
}

}  // namespace

void ConnectToHost(Registry* cpu_registry, const Library& caller) {
  host.cpu_registry = cpu_registry;
  // Of several builds of the CPU backend, ggml has loaded the one that holds this registry.
  const Library ggml(cpu_registry);
  BindTensorFunctions(ggml);
  BindOperations(ggml);
  BindGraphFunctions(ggml);
  BindBackendFunctions(ggml);
  BindCpuBackend(ggml);
  const Library program(nullptr);
  const Library& runtime = program.Find("_Znwm") != nullptr ? program : ggml;
  runtime.BindOptional(host.operator_new, "_Znwm");
  runtime.BindOptional(host.operator_delete, "_ZdlPv");
  caller.BindOptional(host.dev_count, "ggml_backend_dev_count");
  caller.BindOptional(host.dev_get, "ggml_backend_dev_get");
}

const Host& TheHost() { return host; }

}  // namespace innertile::ggml
