#include "api/checked_problem.h"

#include <algorithm>
#include <cstddef>

#include "api/checked_output.h"
#include "api/current.h"
#include "api/error.h"
#include "api/library.h"
#include "api/weights.h"
#include "model/public_types.h"

namespace innertile {
namespace {

using enum Element;

Element CheckedElement(innertile_type type, std::string_view operand) {
  if (IsBlockFormat(type)) {
    Fail(INNERTILE_UNSUPPORTED, operand, ".type is ", innertile_type_name(type),
         "; a block format serves only as weights, from innertile_pack() or "
         "innertile_weights_in_place()");
  }
  Require(ElementOf(type) != kNone, operand, ".type is ", type, ", which is no type");
  return ElementOf(type);
}

void CheckTypes(const innertile_problem& problem, Element a, Element b, Element c) {
  if (a == kF8 || c == kF8) {
    Fail(INNERTILE_UNSUPPORTED, a == kF8 ? "a" : "c", ".type is f8_e4m3, which only B can be");
  }
  const bool quantized = problem.weights != nullptr && b == kNone;
  const bool serves = Accumulator(a) == kF32 ? quantized || Accumulator(b) == kF32
                                             : (a == kU8 ? b == kI8 : a == b && a != kI32);
  if (!serves) {
    const bool packed = problem.weights != nullptr;
    Fail(INNERTILE_UNSUPPORTED, "a.type is ", Name(a), ", which cannot be multiplied by ",
         packed ? "weights of " : "a b.type of ", packed && problem.weights->scale ? "scaled " : "",
         innertile_type_name(packed ? problem.weights->type : problem.b.type));
  }
  const Element acc = Accumulator(a);
  if (c != acc && (acc == kF64 || IsComplex(acc) || Accumulator(c) != kF32)) {
    Fail(INNERTILE_UNSUPPORTED, "c.type is ", Name(c), ", which cannot hold sums of ", Name(acc));
  }
}

int64_t BatchStride(const int64_t* strides, int dimension) {
  return strides == nullptr ? 0 : strides[dimension];
}

int64_t CheckedBatchCount(const innertile_problem& problem) {
  Require(problem.batch_rank >= 0 && problem.batch_rank <= kMostBatchRank, "batch_rank is ",
          problem.batch_rank, "; it must be from 0 to ", kMostBatchRank);
  Require(problem.batch_rank == 0 || problem.batch_shape != nullptr, "batch_shape is NULL");
  double count = 1;
  for (int dimension = 0; dimension < problem.batch_rank; ++dimension) {
    CheckSize(problem.batch_shape[dimension], "batch_shape");
    count *= static_cast<double>(problem.batch_shape[dimension]);
  }
  Require(count <= kLargestSize, "batch_shape is too large");
  return static_cast<int64_t>(count);
}

template <typename Operand>
Footprint FootprintOf(const innertile_problem& problem, const Operand& operand,
                      std::string_view name, int64_t rows, int64_t columns) {
  Footprint footprint(rows == 0 || columns == 0 ? 0 : Bytes(ElementOf(operand.type)));
  for (int dimension = 0; dimension < problem.batch_rank; ++dimension) {
    footprint.AddDimension(problem.batch_shape[dimension],
                           BatchStride(operand.batch_strides, dimension), name, "batch_strides");
  }
  footprint.AddDimension(rows, operand.row_stride, name, "row_stride");
  footprint.AddDimension(columns, operand.column_stride, name, "column_stride");
  return footprint;
}

bool LiesAsC(const innertile_problem& problem, const innertile_input& matrix) {
  const innertile_output& c = problem.c;
  bool is_same = (problem.m <= 1 || matrix.row_stride == c.row_stride) &&
                 (problem.n <= 1 || matrix.column_stride == c.column_stride);
  for (int dimension = 0; dimension < problem.batch_rank; ++dimension) {
    is_same &=
        problem.batch_shape[dimension] <= 1 ||
        BatchStride(matrix.batch_strides, dimension) == BatchStride(c.batch_strides, dimension);
  }
  return is_same;
}

void CheckWeights(const innertile_problem& problem, int64_t batches) {
  const StoredWeights& stored = problem.weights->stored;
  Require(problem.k == stored.layout.k, "k is ", problem.k, ", but the weights have ",
          stored.layout.k);
  Require(problem.n == stored.layout.n, "n is ", problem.n, ", but the weights have ",
          stored.layout.n);
  double last = 0;
  for (int dimension = 0; dimension < problem.batch_rank && batches > 0; ++dimension) {
    const double reach = static_cast<double>(BatchStride(problem.b.batch_strides, dimension)) *
                         static_cast<double>(problem.batch_shape[dimension] - 1);
    Require(reach >= 0, "b.batch_strides reach before the first matrix of the weights");
    last += reach;
  }
  Require(last < static_cast<double>(stored.matrices) || batches == 0 || problem.m == 0,
          "b.batch_strides reach beyond the ", stored.matrices, " matrices of the weights");
}

Offsets MatrixStride(const innertile_weights& weights, int64_t matrices) {
  return {.b = matrices * weights.stored.matrix_stride,
          .weight_scale = matrices * weights.ScaleStride()};
}

void CheckRouting(const innertile_problem& problem, CheckedProblem& checked) {
  const Current current(problem.routing, "routing");
  const innertile_routing& routing = *current;
  Require(problem.weights != nullptr, "routing needs weights, but weights is NULL");
  Require(problem.batch_rank == 0, "routing takes no batch, but batch_rank is ",
          problem.batch_rank);
  CheckSize(routing.used, "routing.used");
  Require(routing.a_slots >= 1, "routing.a_slots is ", routing.a_slots, "; it must be at least 1");
  Require(static_cast<double>(problem.m) * static_cast<double>(routing.used) <= kLargestSize,
          "m and routing.used are too large together");
  checked.a.AddDimension(std::min(routing.a_slots, routing.used), routing.a_slot_stride, "routing",
                         "a_slot_stride");
  checked.c.AddDimension(routing.used, routing.c_slot_stride, "routing", "c_slot_stride");
  const int64_t experts = problem.weights->stored.matrices;
  if (problem.scale != nullptr || problem.bias != nullptr) {
    checked.column_values.AddDimension(experts, routing.epilogue_stride, "routing",
                                       "epilogue_stride");
  }
  Footprint ids(sizeof(int32_t));
  ids.AddDimension(problem.m, routing.id_token_stride, "routing", "id_token_stride");
  ids.AddDimension(routing.used, routing.id_slot_stride, "routing", "id_slot_stride");

  Problem& planned = checked.prepared.problem;
  // The product is unsigned, since the stride of a single element may be anything.
  const auto bytes = [](int64_t stride, Element type) {
    return static_cast<int64_t>(static_cast<uint64_t>(stride) * Bytes(type));
  };
  checked.prepared.routing = {
      .tokens = problem.m,
      .used = routing.used,
      .experts = experts,
      .id_token_stride = routing.id_token_stride,
      .id_slot_stride = routing.id_slot_stride,
      .a_slots = routing.a_slots,
      .a = {bytes(problem.a.row_stride, planned.a.type),
            bytes(routing.a_slot_stride, planned.a.type)},
      .c = {bytes(problem.c.row_stride, planned.c.type),
            bytes(routing.c_slot_stride, planned.c.type)},
      .epilogue_stride = bytes(routing.epilogue_stride, EpilogueType(planned.c.type)),
      .expert_stride = MatrixStride(*problem.weights, 1)};
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    const int64_t slot_stride = routing.*kMatrixFields[step].slot_stride;
    checked.matrices[step].AddDimension(routing.used, slot_stride, "routing",
                                        kMatrixFields[step].slot_stride_name);
    checked.lies_as_c[step] &= routing.used <= 1 || slot_stride == routing.c_slot_stride;
    checked.prepared.routing.matrices[step] = {
        bytes(MatrixOf(problem, step).row_stride, planned.c.type),
        bytes(slot_stride, planned.c.type)};
  }
  planned.routed = true;
  planned.m *= routing.used;
}

// Batches that share B, and whose rows follow on from each other, are one taller product.
void SetBatch(const innertile_problem& problem, PreparedProblem& prepared) {
  Problem& planned = prepared.problem;
  Batch& batch = prepared.batch;
  batch.rank = 0;
  const bool reads = planned.k > 0;
  for (int dimension = problem.batch_rank - 1; dimension >= 0; --dimension) {
    const int64_t size = problem.batch_shape[dimension];
    if (size == 1) continue;
    const int64_t a = reads ? BatchStride(problem.a.batch_strides, dimension) : 0;
    const int64_t b =
        reads || planned.weights ? BatchStride(problem.b.batch_strides, dimension) : 0;
    const int64_t c = BatchStride(problem.c.batch_strides, dimension);
    ForMatrixSteps<int64_t> matrices = {};
    for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
      const innertile_input& matrix = MatrixOf(problem, step);
      if (matrix.data != nullptr) matrices[step] = BatchStride(matrix.batch_strides, dimension);
    }
    bool stacks = b == 0 && planned.triangle == Triangle::kWhole;
    const auto require_following = [&](View& view, int64_t stride) {
      if (stacks && planned.m == 1) view.row_stride = stride;
      stacks = stacks && stride == planned.m * view.row_stride;
    };
    require_following(planned.a, a);
    require_following(planned.c, c);
    for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
      require_following(planned.steps.matrices[step], matrices[step]);
    }
    if (stacks) {
      planned.m *= size;
      continue;
    }
    planned.batches *= size;
    batch.shape[batch.rank] = size;
    Offsets& stride = batch.strides[batch.rank++];
    stride = problem.weights == nullptr ? Offsets{.b = b * Bytes(planned.b.type)}
                                        : MatrixStride(*problem.weights, b);
    stride.a = a * Bytes(planned.a.type);
    stride.c = c * Bytes(planned.c.type);
    for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
      stride.matrices[step] = matrices[step] * Bytes(planned.c.type);
    }
  }
  std::reverse(batch.shape.begin(), batch.shape.begin() + batch.rank);
  std::reverse(batch.strides.begin(), batch.strides.begin() + batch.rank);
}

void CheckIds(const Routing& routing, const int32_t* ids) {
  Require(ids != nullptr, "routing.ids is NULL");
  for (int64_t token = 0; token < routing.tokens; ++token) {
    for (int64_t slot = 0; slot < routing.used; ++slot) {
      const int32_t id = ids[token * routing.id_token_stride + slot * routing.id_slot_stride];
      Require(id >= 0 && id < routing.experts, "routing.ids names expert ", id, " for token ",
              token, ", slot ", slot, ", but the weights hold ", routing.experts, " experts");
    }
  }
}

const std::byte* AddressOfB(const innertile_problem& problem) {
  return problem.weights == nullptr ? static_cast<const std::byte*>(problem.b.data)
                                    : problem.weights->stored.data;
}

void RequireApartFromMatrices(const CheckedProblem& checked, const innertile_problem& problem,
                              const Footprint& written, const void* data, std::string_view name) {
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    const void* matrix = MatrixOf(problem, step).data;
    // Each element is read just before it is written, so C may be its own gate or residual.
    const bool is_c = &written == &checked.c && matrix == data && checked.lies_as_c[step];
    Require(is_c || !written.Overlaps(data, checked.matrices[step], matrix), name, " overlaps ",
            kMatrixSteps[step].name, ".data");
  }
}

[[gnu::always_inline]] inline void RequireApartFromInputs(const CheckedProblem& checked,
                                                          const innertile_problem& problem,
                                                          const Footprint& written,
                                                          const void* data, std::string_view name) {
  const auto require = [&](const Footprint& read, const void* input, const char* input_name) {
    Require(input == nullptr || !written.Overlaps(data, read, input), name, " overlaps ",
            input_name);
  };
  require(checked.a, problem.a.data, "a.data");
  require(checked.b, AddressOfB(problem), problem.weights == nullptr ? "b.data" : "weights");
  if (const innertile_weights* weights = problem.weights; weights != nullptr && weights->scale) {
    require(Footprint(weights->stored.matrices * weights->ScaleStride()), weights->scale,
            "weights");
  }
  if (checked.has_matrices) [[unlikely]] {
    RequireApartFromMatrices(checked, problem, written, data, name);
  }
  if (problem.scale == nullptr && problem.bias == nullptr) return;
  require(checked.column_values, problem.scale, "scale");
  require(checked.column_values, problem.bias, "bias");
}

}  // namespace

void CheckProblem(const innertile_problem& problem, CheckedProblem& checked) {
  const Library& library = TheLibrary();
  const innertile_weights* weights = problem.weights;
  PreparedProblem& prepared = checked.prepared;
  const bool is_narrow = weights != nullptr || Bytes(ElementOf(problem.b.type)) < 4;
  prepared.target = &library.CheckedTarget(is_narrow);
  CheckSize(problem.m, "m");
  CheckSize(problem.n, "n");
  CheckSize(problem.k, "k");
  const int threads = library.ThreadCount(problem.threads);
  const int64_t batches = CheckedBatchCount(problem);
  const Element a = CheckedElement(problem.a.type, "a");
  const Element b =
      weights == nullptr ? CheckedElement(problem.b.type, "b") : weights->stored.layout.element;
  const Element c = CheckedElement(problem.c.type, "c");
  CheckTypes(problem, a, b, c);
  if (weights != nullptr) CheckWeights(problem, batches);

  const bool writes = problem.m > 0 && problem.n > 0 && batches > 0;
  const Complex alpha = {problem.alpha, problem.alpha_imaginary};
  const Complex beta = {problem.beta, problem.beta_imaginary};
  const int64_t k = alpha == Complex{} || !writes ? 0 : problem.k;
  checked.a = FootprintOf(problem, problem.a, "a", problem.m, k);
  checked.b =
      weights == nullptr ? FootprintOf(problem, problem.b, "b", k, problem.n) : weights->footprint;
  checked.c = FootprintOf(problem, problem.c, "c", problem.m, problem.n);
  checked.column_values = Footprint(Bytes(EpilogueType(c)));
  checked.column_values.AddDimension(problem.n, 1, "problem", "n");
  const auto read_view = [&](Element type, const innertile_input& input, const Footprint& read) {
    return read.IsEmpty() ? View{type, 0, 0} : View{type, input.row_stride, input.column_stride};
  };
  prepared.problem = {.m = problem.m,
                      .n = problem.n,
                      .k = k,
                      .a = read_view(a, problem.a, checked.a),
                      .b = weights == nullptr ? read_view(b, problem.b, checked.b) : View{b, 0, 0},
                      .c = {c, problem.c.row_stride, problem.c.column_stride},
                      .weights = weights == nullptr ? nullptr : &weights->stored.layout,
                      .conjugates = {problem.conjugate_a != 0, problem.conjugate_b != 0}};
  CheckOutput(problem, prepared.problem);
  checked.has_matrices = HasMatrices(problem);
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    const innertile_input& matrix = MatrixOf(problem, step);
    checked.matrices[step] = Footprint();
    checked.lies_as_c[step] = matrix.data != nullptr && LiesAsC(problem, matrix);
    if (matrix.data == nullptr) continue;
    checked.matrices[step] =
        FootprintOf(problem, matrix, kMatrixSteps[step].name, problem.m, problem.n);
  }
  if (problem.routing != nullptr) CheckRouting(problem, checked);
  checked.c.RequireDistinctElements("c");

  checked.changes_nothing =
      checked.c.IsEmpty() ||
      (k == 0 && beta == Complex{1, 0} && problem.bias == nullptr &&
       problem.activation == INNERTILE_ACTIVATION_NONE && !checked.has_matrices);
  if (checked.changes_nothing) return;
  SetBatch(problem, prepared);
  const Problem& planned = prepared.problem;
  Require(static_cast<double>(planned.m) * static_cast<double>(planned.batches) *
                      static_cast<double>(k) <
                  0x1p56 &&
              static_cast<double>(planned.n) * static_cast<double>(k) < 0x1p56,
          "m, n and k are too large together");
  Prepare(prepared, library.kernels, threads, {alpha, beta});
}

Call CheckCall(const CheckedProblem& checked, const innertile_problem& problem,
               const int32_t* ids) {
  void* out = problem.c.data;
  Require(problem.a.data != nullptr || checked.a.IsEmpty(), "a.data is NULL");
  Require(AddressOfB(problem) != nullptr || checked.b.IsEmpty(), "b.data is NULL");
  Require(out != nullptr || checked.c.IsEmpty(), "c.data is NULL");
  RequireApartFromInputs(checked, problem, checked.c, out, "c.data");
  const PreparedProblem& prepared = checked.prepared;
  const innertile_weights* weights = problem.weights;
  Call call = {.addresses = {.a = static_cast<const std::byte*>(problem.a.data),
                             .b = AddressOfB(problem),
                             .c = static_cast<std::byte*>(out),
                             .weight_scale = weights == nullptr ? nullptr : weights->scale,
                             .scale = static_cast<const std::byte*>(problem.scale),
                             .bias = static_cast<const std::byte*>(problem.bias),
                             .ids = ids},
               .cache = {problem.activation_cache, problem.activation_cache_size},
               .name = problem.name};
  for (size_t step = 0; checked.has_matrices && step < kMatrixSteps.size(); ++step) {
    call.addresses.matrices[step] = static_cast<const std::byte*>(MatrixOf(problem, step).data);
  }
  if (checked.changes_nothing) return call;
  if (prepared.problem.routed) {
    CheckIds(prepared.routing, ids);
  } else if (call.cache.Serves(prepared.plans[0])) {
    Require(call.cache.HasRoomFor(prepared.plans[0]), "activation_cache_size is ",
            problem.activation_cache_size, ", less than innertile_activation_cache_size() gives");
    RequireApart(checked, problem, problem.activation_cache,
                 ActivationCache::BytesFor(prepared.plans[0]), "activation_cache");
  }
  return call;
}

void RequireApart(const CheckedProblem& checked, const innertile_problem& problem,
                  const void* memory, int64_t bytes, std::string_view name) {
  const Footprint lent(bytes);
  RequireApartFromInputs(checked, problem, lent, memory, name);
  Require(!lent.Overlaps(memory, checked.c, problem.c.data), name, " overlaps c.data");
}

}  // namespace innertile
