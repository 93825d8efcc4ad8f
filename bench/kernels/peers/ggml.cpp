// ggml's nodes on its own persistent pool. Built only where its headers are found.
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>
#include <ggml.h>

#include <cmath>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "measure/operands.h"
#include "peers/copies.h"
#include "peers/peer.h"

namespace innertile::bench {
namespace {

using measure::Call;
using measure::Product;
using measure::Workload;

ggml_type GgmlType(innertile_type type) {
  if (measure::IsBlockFormat(type)) return static_cast<ggml_type>(type - 256);
  if (type == INNERTILE_F8_E4M3) return GGML_TYPE_F8_E4M3;
  if (type == INNERTILE_F16) return GGML_TYPE_F16;
  return type == INNERTILE_BF16 ? GGML_TYPE_BF16 : GGML_TYPE_F32;
}

// A graph of a few nodes. Its tensors own no memory: each call points them at the operands.
class Graph {
 public:
  // The pool would poll for a tenth of a second. The next call resumes it.
  void Pause() { ggml_threadpool_pause(pool_.get()); }

  void Compute() {
    if (ggml_graph_compute(graph_, &plan_) != GGML_STATUS_SUCCESS) {
      throw std::runtime_error("ggml's graph failed");
    }
  }

 protected:
  [[nodiscard]] ggml_context* context() const { return context_.get(); }

  void Plan(ggml_tensor* node, int threads) {
    graph_ = ggml_new_graph(context());
    ggml_build_forward_expand(graph_, node);
    ggml_threadpool_params parameters = ggml_threadpool_params_default(threads);
    pool_.reset(ggml_threadpool_new(&parameters));
    Pause();
    plan_ = ggml_graph_plan(graph_, threads, pool_.get());
    scratch_ = measure::Buffer(plan_.work_size);
    plan_.work_data = reinterpret_cast<uint8_t*>(scratch_.data());
  }

  ggml_tensor* Floats(const void* data, int64_t columns, int64_t rows, int64_t matrices = 1) {
    ggml_tensor* tensor = ggml_new_tensor_3d(context(), GGML_TYPE_F32, columns, rows, matrices);
    tensor->data = const_cast<void*>(data);
    return tensor;
  }

 private:
  ggml_context_ptr context_{ggml_init(
      {.mem_size = (16 * ggml_tensor_overhead()) + ggml_graph_overhead(), .no_alloc = true})};
  ggml_cgraph* graph_ = nullptr;
  measure::Buffer scratch_;
  ggml_cplan plan_ = {};
  std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> pool_{nullptr, ggml_threadpool_free};
};

class AttentionGraph : public Graph {
 public:
  AttentionGraph(const innertile_attention_problem& p, int threads)
      : k_(Heads(p.k, p.depth, p.keys, p.kv_heads)), v_(Heads(p.v, p.depth, p.keys, p.kv_heads)) {
    ggml_tensor* mask = ggml_new_tensor_2d(context(), GGML_TYPE_F16, p.keys, p.queries);
    mask->data = const_cast<void*>(p.mask.data);
    ggml_tensor* node = ggml_flash_attn_ext(context(), Heads(p.q, p.depth, p.queries, p.heads), k_,
                                            v_, mask, p.scale, 0, 0);
    ggml_prec_set_acc(node, GGML_PREC_F32);  // as llama.cpp does
    node->data = p.out.data;
    Plan(node, threads);
  }

  void Run(const innertile_attention_problem& problem) {
    k_->data = const_cast<void*>(problem.k.data);
    v_->data = const_cast<void*>(problem.v.data);
    Compute();
  }

 private:
  ggml_tensor* Heads(const innertile_heads_input& input, int64_t depth, int64_t rows,
                     int64_t heads) {
    ggml_tensor* tensor = ggml_new_tensor_3d(context(), GgmlType(input.type), depth, rows, heads);
    const size_t unit = measure::IsBlockFormat(input.type) ? 1 : tensor->nb[0];
    tensor->nb[1] = input.row_stride * unit;
    tensor->nb[2] = input.head_stride * unit;
    tensor->data = const_cast<void*>(input.data);
    return tensor;
  }

  ggml_tensor* k_;
  ggml_tensor* v_;
};

// The node writes the new state behind the result, and nothing copies it back.
class RecurrenceGraph : public Graph {
 public:
  RecurrenceGraph(const innertile_linear_attention_problem& p, int threads) {
    const auto of_tokens = [&](const innertile_heads_input& array, int64_t heads) {
      return Floats(array.data, array.head_stride, heads, p.tokens);
    };
    ggml_tensor* q = of_tokens(p.q, p.key_heads);
    ggml_tensor* k = of_tokens(p.k, p.key_heads);
    ggml_tensor* v = of_tokens(p.v, p.heads);
    ggml_tensor* state = Floats(p.state.data, p.depth, p.value_depth, p.heads);
    ggml_tensor* node =
        p.beta.data == nullptr
            ? Scan(p, q, k, v, state)
            : ggml_gated_delta_net(context(), q, k, v, of_tokens(p.log_decay, p.heads),
                                   of_tokens(p.beta, p.heads), state, 1);
    node->data = p.out.data;
    Plan(node, threads);
  }

 private:
  // The scan takes the step before its softplus, and the log_decay as a multiple of the step.
  ggml_tensor* Scan(const innertile_linear_attention_problem& p, ggml_tensor* q, ggml_tensor* k,
                    ggml_tensor* v, ggml_tensor* state) {
    const std::span steps(static_cast<const float*>(p.step.data), p.tokens * p.heads);
    for (const float step : steps) dt_.push_back(std::log(std::expm1(step)));
    for (int64_t head = 0; head < p.heads; ++head)
      a_.push_back(static_cast<const float*>(p.log_decay.data)[head] / steps[head]);
    ggml_tensor* ids = ggml_new_tensor_1d(context(), GGML_TYPE_I32, 1);
    ids->data = &sequence_;
    return ggml_ssm_scan(context(), state, v, Floats(dt_.data(), p.heads, p.tokens),
                         Floats(a_.data(), 1, p.heads), k, q, ids, 1);
  }

  std::vector<float> dt_;
  std::vector<float> a_;
  int32_t sequence_ = 0;
};

// These are llama.cpp's nodes, without the one that copies the new state.
class ConvolutionGraph : public Graph {
 public:
  ConvolutionGraph(const innertile_causal_conv_problem& p, int threads)
      : window_((p.tokens + p.taps - 1) * p.channels * sizeof(float)) {
    ggml_tensor* window =
        ggml_concat(context(), Floats(p.state.data, p.taps - 1, p.channels),
                    ggml_transpose(context(), Floats(p.x.data, p.channels, p.tokens)), 0);
    window->data = window_.data();
    ggml_tensor* sums = ggml_ssm_conv(context(), window, Floats(p.w.data, p.taps, p.channels));
    ggml_tensor* activated = ggml_silu(context(), sums);
    sums->data = activated->data = p.out.data;  // as ggml's allocator places them
    Plan(activated, threads);
  }

 private:
  measure::Buffer window_;
};

measure::Contender Repeating(const std::shared_ptr<Graph>& graph) {
  return {.name = "ggml",
          .run =
              [graph](int64_t calls) {
                for (int64_t i = 0; i < calls; ++i) graph->Compute();
              },
          .after = [graph] { graph->Pause(); }};
}

class ProductGraph : public Graph {
 public:
  explicit ProductGraph(const Workload& workload) {
    const Product& p = workload.product();
    b_ = ggml_new_tensor_3d(context(), GgmlType(p.b), p.k, p.n, p.experts);
    if (p.experts > 1) {
      a_ = ggml_new_tensor_3d(context(), GGML_TYPE_F32, p.k, p.a_slots, p.m);
      ids_ = ggml_new_tensor_2d(context(), GGML_TYPE_I32, p.used, p.m);
      c_ = ggml_mul_mat_id(context(), b_, a_, ids_);
    } else {
      a_ = ggml_new_tensor_2d(context(), GGML_TYPE_F32, p.k, p.m);
      c_ = ggml_mul_mat(context(), b_, a_);
    }
    c_->data = workload.c();
  }

  // Moves the weights to the first extra buffer type that accepts them, as llama.cpp does.
  bool UseRepackBuffer() {
    ggml_backend_reg_t registry = ggml_backend_cpu_reg();
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(registry, 0);
    const auto extra_types = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
        ggml_backend_reg_get_proc_address(registry, "ggml_backend_dev_get_extra_bufts"));
    for (ggml_backend_buffer_type_t* type = extra_types(device); *type != nullptr; ++type) {
      const ggml_backend_buffer_ptr probe(ggml_backend_buft_alloc_buffer(*type, 0));
      b_->buffer = probe.get();
      const bool accepted = ggml_backend_dev_supports_op(device, c_);
      b_->buffer = nullptr;
      if (!accepted) continue;
      buffer_.reset(
          ggml_backend_buft_alloc_buffer(*type, ggml_backend_buft_get_alloc_size(*type, b_)));
      if (!buffer_) throw std::runtime_error("ggml cannot allocate its repack buffer");
      ggml_backend_tensor_alloc(buffer_.get(), b_, ggml_backend_buffer_get_base(buffer_.get()));
      return true;
    }
    return false;
  }

  void Load(const Workload& workload, int threads) {
    if (buffer_) {
      ggml_backend_tensor_set(b_, workload.first().b, 0, ggml_nbytes(b_));
      weights_ = Copies(b_->data, ggml_backend_buffer_get_size(buffer_.get()), workload.b_copies());
    } else {
      weights_ = Copies(workload.first().b, ggml_nbytes(b_), workload.b_copies());
    }
    Plan(c_, threads);
  }

  void Run(const Call& call) {
    a_->data = const_cast<std::byte*>(call.a);
    b_->data = weights_[call.b_copy];
    if (ids_ != nullptr) ids_->data = const_cast<int32_t*>(call.ids);
    Compute();
  }

 private:
  ggml_tensor* a_ = nullptr;
  ggml_tensor* b_ = nullptr;
  ggml_tensor* c_ = nullptr;
  ggml_tensor* ids_ = nullptr;
  ggml_backend_buffer_ptr buffer_;
  Copies weights_;
};

Variant MakeVariant(const char* name, bool repacks) {
  const auto prepare = [repacks](Workload& workload, int threads) -> MaybeContender {
    const auto graph = std::make_shared<ProductGraph>(workload);
    if (repacks && !graph->UseRepackBuffer()) return {};
    graph->Load(workload, threads);
    measure::Contender contender =
        EachCall(workload, [graph](const Call& call) { graph->Run(call); });
    contender.after = [graph] { graph->Pause(); };
    return contender;
  };
  return {.name = name, .prepare = prepare};
}

Peer Load() {
  ggml_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  ggml_cpu_init();
  // Weights in a plain buffer reach ggml's tiled kernels, which may beat the repacked ones.
  return {.name = "ggml",
          .version = ggml_version(),
          .variants = {MakeVariant("repacked", true), MakeVariant("plain", false)}};
}

}  // namespace

const Peer& Ggml() {
  static const Peer peer = Load();
  return peer;
}

measure::Dequantizer GgmlDequantizer() {
  Ggml();
  return [](innertile_type type, const std::byte* blocks, std::span<float> values) {
    ggml_get_type_traits(GgmlType(type))->to_float(blocks, values.data(), std::ssize(values));
  };
}

MaybeContender GgmlAttention(measure::AttentionWorkload& workload, int threads) {
  Ggml();
  const auto graph = std::make_shared<AttentionGraph>(workload.Next(), threads);
  return measure::Contender{.name = "ggml",
                            .work = measure::Operations(workload.attention()),
                            .run =
                                [&workload, graph](int64_t calls) {
                                  for (int64_t i = 0; i < calls; ++i) graph->Run(workload.Next());
                                },
                            .after = [graph] { graph->Pause(); }};
}

MaybeContender GgmlNodes(const measure::LinearAttentionWorkload& workload, int threads) {
  Ggml();
  return Repeating(std::make_shared<RecurrenceGraph>(workload.problem(), threads));
}

MaybeContender GgmlNodes(const measure::CausalConvWorkload& workload, int threads) {
  Ggml();
  return Repeating(std::make_shared<ConvolutionGraph>(workload.problem(), threads));
}

}  // namespace innertile::bench
