#include "innertile/matmul/matmul.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "innertile/matmul/column_values.h"
#include "innertile/matmul/operand.h"
#include "innertile/matmul/product_types.h"
#include "io/array.h"
#include "io/npy.h"
#include "io/output_file.h"

namespace innertile::tools {
namespace {

constexpr std::align_val_t kCacheLine{64};

using Weights = std::unique_ptr<innertile_weights, decltype(&innertile_weights_free)>;
using Buffer = std::unique_ptr<std::byte, void (*)(void*)>;

struct Inputs {
  Operand a;
  Operand b;
  std::optional<Operand> c;
  std::optional<Operand> scale;
  std::optional<Operand> bias;
  std::optional<Operand> ids;
};

Inputs LoadInputs(const MatmulRequest& request) {
  const auto load = [](const std::optional<std::string>& argument) {
    return argument ? std::optional(LoadPlainOperand(*argument)) : std::nullopt;
  };
  return {.a = LoadPlainOperand(request.a),
          .b = LoadOperand(request.b),
          .c = load(request.c),
          .scale = load(request.scale),
          .bias = load(request.bias),
          .ids = load(request.ids)};
}

[[noreturn]] void Fail(const Inputs& inputs, std::string_view cause) {
  throw std::runtime_error(
      fmt::format("cannot multiply {} by {}: {}", inputs.a.argument, inputs.b.argument, cause));
}

void Check(innertile_status status, const Inputs& inputs) {
  if (status != INNERTILE_OK) Fail(inputs, innertile_last_error());
}

innertile_type ChooseResultType(const MatmulRequest& request, const Inputs& inputs) {
  const std::span<const innertile_type> allowed =
      ResultTypes(inputs.a, inputs.b, inputs.scale.has_value());
  const auto allows = [&](innertile_type type) { return std::ranges::count(allowed, type) > 0; };
  const innertile_type type = request.result_type.value_or(
      inputs.c && allows(inputs.c->type) ? inputs.c->type : allowed[0]);
  if (!allows(type)) {
    std::vector<std::string_view> names;
    for (const innertile_type other : allowed) names.emplace_back(innertile_type_name(other));
    Fail(inputs, fmt::format("for {} by {}, --out-type is one of: {}", inputs.a.type_name,
                             inputs.b.type_name, fmt::join(names, ", ")));
  }
  const bool has_epilogue =
      inputs.scale || inputs.bias || request.activation != INNERTILE_ACTIVATION_NONE;
  if (inputs.a.array.element->IsComplex() && (has_epilogue || inputs.ids)) {
    Fail(inputs, "a complex product takes no --scale, --bias, --activation or --ids");
  }
  if (type == INNERTILE_I32 && !(IsInt32(request.alpha) && IsInt32(request.beta))) {
    Fail(inputs, "an i32 result needs 32-bit integers as --alpha and --beta; try --out-type f32");
  }
  if (type == INNERTILE_I32 && request.activation != INNERTILE_ACTIVATION_NONE &&
      request.activation != INNERTILE_ACTIVATION_RELU) {
    Fail(inputs, "an i32 result takes no activation but relu; try --out-type f32");
  }
  return type;
}

std::vector<int32_t> ReadIds(const Operand& ids, const Operand& experts) {
  if (const char kind = ids.array.element->kind; kind != 'i' && kind != 'u') {
    throw std::runtime_error(fmt::format(
        "cannot use {} as --ids: convert it with .astype(numpy.int32)", ids.WithType()));
  }
  const int64_t count = experts.array.shape[0];
  std::vector<int32_t> result;
  for (const double id : io::ToDoubles(ids.array)) {
    if (id < 0 || id >= static_cast<double>(count) || !IsInt32(id)) {
      throw std::runtime_error(
          fmt::format("{} sends token {} to expert {}, but {} has experts 0 to {}", ids.argument,
                      std::ssize(result) / ids.array.shape[1], id, experts.argument, count - 1));
    }
    result.push_back(static_cast<int32_t>(id));
  }
  return result;
}

// Room for the result, which starts as --c if that is given.
Buffer StartResult(const Inputs& inputs, const io::ElementType& element,
                   const std::vector<int64_t>& shape) {
  if (inputs.c && inputs.c->array.shape != shape) {
    throw std::runtime_error(fmt::format("cannot use {} as --c: the result is {}",
                                         inputs.c->WithShape(), io::FormatShape(shape)));
  }
  if (inputs.c && inputs.c->type != element.type) {
    throw std::runtime_error(
        fmt::format("cannot use {} as --c: convert it to the result's type, {}",
                    inputs.c->WithType(), element.name));
  }
  const auto bytes = static_cast<size_t>(io::CountElements(shape).value_or(0) * element.bytes);
  void* memory = operator new(bytes, kCacheLine, std::nothrow);
  if (memory == nullptr) {
    Fail(inputs,
         fmt::format("out of memory for a result of {} {} ({:.1f} GB)", io::FormatShape(shape),
                     element.name, static_cast<double>(bytes) / 1e9));
  }
  Buffer result(static_cast<std::byte*>(memory),
                [](void* data) { operator delete(data, kCacheLine); });
  if (inputs.c) io::CopyElements(inputs.c->array, result.get());
  return result;
}

// One product would not repay packing, and a mapped tensor may be larger than the memory.
Weights InPlace(const Inputs& inputs, const Matrices& b, const ColumnValues& scale) {
  innertile_packing packing = innertile_packing_init();
  packing.k = b.rows;
  packing.n = b.columns;
  packing.b = {.data = inputs.b.array.data,
               .type = inputs.b.type,
               .row_stride = b.row_stride,
               .column_stride = b.column_stride};
  packing.matrices = io::CountElements(b.batch_shape).value_or(0);
  packing.matrix_stride = b.batch_strides.empty() ? 0 : b.batch_strides.back();
  packing.scale = static_cast<const float*>(scale.data());
  if (b.batch_shape.size() > 1 &&
      inputs.b.array.strides != io::RowMajorStrides(inputs.b.array.shape) && !inputs.b.IsTensor()) {
    Fail(inputs, "a batch of 8-bit weights must be row-major; use numpy.ascontiguousarray");
  }
  innertile_weights* weights = nullptr;
  Check(innertile_weights_in_place(&packing, &weights), inputs);
  return {weights, innertile_weights_free};
}

innertile_input AsInput(const Operand& operand, const Matrices& view) {
  return {.data = operand.array.data,
          .type = operand.type,
          .row_stride = view.row_stride,
          .column_stride = view.column_stride,
          .batch_strides = view.batch_strides.data()};
}

innertile_problem DescribeProblem(const MatmulRequest& request, const Inputs& inputs,
                                  const ProductLayout& layout, innertile_type type, void* result) {
  innertile_problem problem = innertile_problem_init();
  problem.m = layout.c.rows;
  problem.n = layout.c.columns;
  problem.k = layout.a.columns;
  problem.a = AsInput(inputs.a, layout.a);
  problem.b = AsInput(inputs.b, layout.b);
  problem.c = {.data = result,
               .type = type,
               .row_stride = layout.c.row_stride,
               .column_stride = layout.c.column_stride,
               .batch_strides = layout.c.batch_strides.data()};
  problem.alpha = request.alpha;
  problem.beta = inputs.c ? request.beta : 0;
  problem.activation = request.activation;
  problem.batch_rank = static_cast<int32_t>(layout.c.batch_shape.size());
  problem.batch_shape = layout.c.batch_shape.data();
  problem.threads = request.threads;
  if (inputs.b.IsTensor()) problem.name = inputs.b.tensor_name.c_str();
  return problem;
}

void Multiply(const MatmulRequest& request, const Inputs& inputs, const Matrices& stored_b,
              bool as_weights, ProductLayout layout, innertile_type type, void* result) {
  innertile_problem problem = DescribeProblem(request, inputs, layout, type, result);

  std::vector<int32_t> ids;
  int64_t experts = 1;
  if (inputs.ids) {
    ids = ReadIds(*inputs.ids, inputs.b);
    experts = stored_b.batch_shape[0];
    layout.routing.ids = ids.data();
    layout.routing.epilogue_stride = problem.n;
    problem.routing = &layout.routing;
  }

  ColumnValues scale;
  ColumnValues bias;
  ColumnValues weights_scale;
  if (IsScaledI8(inputs.a, inputs.b)) {
    weights_scale =
        ColumnValues("--scale", *inputs.scale, io::CountElements(stored_b.batch_shape).value_or(0),
                     problem.n, INNERTILE_F32);
  } else if (inputs.scale) {
    scale = ColumnValues("--scale", *inputs.scale, experts, problem.n, type);
  }
  if (inputs.bias) bias = ColumnValues("--bias", *inputs.bias, experts, problem.n, type);
  problem.scale = scale.data();
  problem.bias = bias.data();

  const Weights weights = as_weights ? InPlace(inputs, stored_b, weights_scale)
                                     : Weights(nullptr, innertile_weights_free);
  problem.weights = weights.get();
  Check(innertile_matmul(&problem), inputs);
}

// The output is opened only once the inputs are known to fit.
void WriteProduct(const MatmulRequest& request, std::optional<io::OutputFile>& output) {
  const Inputs inputs = LoadInputs(request);
  Factors factors = ViewFactors(inputs.a, inputs.b, request.transposes);
  const innertile_type type = ChooseResultType(request, inputs);
  const io::ElementType& element = *io::FindElementType(type);

  // The batch strides of weights count matrices.
  const Matrices stored_b = factors.b;
  const bool as_weights = inputs.b.IsTensor() || inputs.ids || IsScaledI8(inputs.a, inputs.b);
  if (as_weights) factors.b.batch_strides = io::RowMajorStrides(factors.b.batch_shape);
  const ProductLayout layout = inputs.ids ? LayOutExperts(inputs.a, inputs.b, *inputs.ids, factors)
                                          : LayOutProduct(inputs.a, inputs.b, factors);

  if (output.emplace(request.output).IsTerminal()) {
    throw std::runtime_error("the output is binary and would garble the terminal; try -o C.npy");
  }
  const Buffer result = StartResult(inputs, element, layout.result_shape);
  if (io::CountElements(layout.result_shape) != 0) {
    Multiply(request, inputs, stored_b, as_weights, layout, type, result.get());
  }
  io::WriteNpy(*output, element, layout.result_shape, result.get());
}

}  // namespace

void RunMatmul(const MatmulRequest& request) {
  std::optional<io::OutputFile> output;
  WriteProduct(request, output);
  output->Commit();
}

}  // namespace innertile::tools
