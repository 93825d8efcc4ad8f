#include "ggml/abi/operations.h"

#include <algorithm>

namespace innertile::ggml {
namespace {

Operations operations;

template <typename Value>
Position PositionOf(std::span<const Value> values, std::type_identity_t<Value> value) {
  const auto found = std::ranges::find(values, value);
  return found == values.end() ? std::nullopt : Position(found - values.begin());
}

// Where a setter puts its value. The node is left as it was.
template <typename... Rest>
Position ParamSetBy(void (*set)(Tensor*, int, Rest...), Tensor* node, Rest... rest) {
  if (set == nullptr) return std::nullopt;
  set(node, kF32Precision, rest...);
  const Position position = PositionOf(node->params(), kF32Precision);
  set(node, 0, rest...);
  return position;
}

void LearnProduct(Operation& operation, Tensor* node, Setter* older_setter) {
  const Host& host = TheHost();
  operation.number = node->op();
  operation.sum_precision =
      ParamSetBy(host.prec_set_acc != nullptr ? host.prec_set_acc : older_setter, node);
  operation.source_precision = ParamSetBy(host.prec_set_src, node, 1);
}

void LearnAttention(Operation& operation, Trial& trial) {
  const Host& host = TheHost();
  constexpr int64_t kDepth = 32;
  Tensor* q = trial.New(kF32, {kDepth, 1, 1, 1});
  Tensor* kv = trial.New(kF16, {kDepth, 1, 1, 1});
  Tensor* mask = trial.New(kF16, {1, kMaskRows, 1, 1});
  Tensor* node = host.flash_attn_ext(trial.context(), q, kv, kv, mask, 1, 0, 0);
  operation.number = node->op();
  operation.sum_precision = ParamSetBy(
      host.prec_set_acc != nullptr ? host.prec_set_acc : host.flash_attn_ext_set_prec, node);
  operation.most_keys = ParamSetBy(host.flash_attn_ext_set_n_kv_max, node);
  if (host.flash_attn_ext_add_sinks != nullptr) {
    Tensor* sinks = trial.New(kF32, {1, 1, 1, 1});
    host.flash_attn_ext_add_sinks(node, sinks);
    operation.sinks = PositionOf(node->sources(), sinks);
  }
  if (host.flash_attn_ext_rows != nullptr) {
    Tensor* rows = trial.New(kI32, {1, 1, 1, 1});
    node = host.flash_attn_ext_rows(trial.context(), q, kv, kv, mask, rows, 1, 0, 0);
    operation.rows = PositionOf(node->sources(), rows);
  }
}

// Every release that has one of these takes sources of a single value.
void LearnRecurrentLayers(Trial& trial) {
  const auto& builders = TheHost().builders;
  Tensor* x = trial.New(kF32, {1, 1, 1, 1});
  if (builders.contains("ssm_conv"))
    operations.convolution.number = trial.Make("ssm_conv", x, x)->op();
  if (builders.contains("gated_delta_net")) {
    operations.delta_rule.number =
        trial.Make("gated_delta_net", x, x, x, x, x, x, int64_t{1})->op();
  }
  // Before ggml_scale_bias came, the scan was Mamba-1's alone, and took other sources.
  if (builders.contains("ssm_scan") && builders.contains("scale_bias")) {
    Tensor* ids = trial.New(kI32, {1, 1, 1, 1});
    operations.scan.number = trial.Make("ssm_scan", x, x, x, x, x, x, ids, int64_t{1})->op();
  }
}

}  // namespace

bool Operation::Understands(const Tensor& node) const {
  const auto sources = node.sources();
  for (size_t i = first_sources; i < sources.size(); ++i) {
    if (sources[i] != nullptr && i != sinks && i != rows) return false;
  }
  const auto params = node.params();
  for (size_t i = first_params; i < params.size(); ++i) {
    const bool is_known =
        i == sum_precision || i == source_precision || i == hint || i == most_keys;
    if (params[i] != 0 && !is_known) return false;
  }
  // The oldest releases number f32 as 1.
  const int32_t precision = ParamAt(node, sum_precision);
  if (precision > 1 && precision < kF32Precision) return false;
  // A release may add a dimension.
  const auto [n0, n1, n2, n3] = node.sizes();
  return TheHost().nelements(&node) == n0 * n1 * n2 * n3;
}

const Operation* Operations::Of(const Tensor& node) const {
  for (const Operation* operation :
       {&mul_mat, &mul_mat_id, &attention, &delta_rule, &scan, &convolution}) {
    if (node.op() == operation->number) return operation;
  }
  return nullptr;
}

bool Operations::IsView(const Tensor& node) const {
  return std::ranges::count(views, node.op()) > 0;
}

void LearnOperations() {
  const Host& host = TheHost();
  Trial trial;
  Context* context = trial.context();
  Tensor* x = trial.New(kF32, {4, 1, 1, 1});
  operations.views = {x->op(), host.reshape(context, x, x)->op(),
                      host.view_1d(context, x, 1, 0)->op(),
                      host.permute(context, x, 1, 0, 2, 3)->op(), host.transpose(context, x)->op()};
  LearnProduct(operations.mul_mat, host.mul_mat(context, x, x), host.mul_mat_set_prec);
  operations.mul_mat.hint = ParamSetBy(host.mul_mat_set_hint, host.mul_mat(context, x, x));
  Tensor* ids = trial.New(kI32, {1, 1, 1, 1});
  LearnProduct(operations.mul_mat_id, host.mul_mat_id(context, x, x, ids), nullptr);
  if (host.flash_attn_ext != nullptr) LearnAttention(operations.attention, trial);
  LearnRecurrentLayers(trial);
}

const Operations& TheOperations() { return operations; }

}  // namespace innertile::ggml
