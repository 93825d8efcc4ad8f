#include "measure/library.h"

#include <algorithm>
#include <stdexcept>

#include "measure/operands.h"

namespace innertile::measure {
namespace {

struct Range {
  int64_t begin = 0;
  int64_t size = 0;
};

// Cuts fall on whole vectors wherever the size leaves room for that.
Range PartOf(int64_t size, int part, int parts) {
  const int64_t unit = size >= int64_t{64} * parts ? 16 : 1;
  const auto cut = [&](int i) { return i == parts ? size : size * i / parts / unit * unit; };
  return {.begin = cut(part), .size = cut(part + 1) - cut(part)};
}

innertile_input InputB(const Product& p, const std::byte* b) {
  const Storage storage = StorageOfB(p);
  return {.data = b,
          .type = p.b,
          .row_stride = storage.RowStride(),
          .column_stride = IsBlockFormat(p.b) ? ByteCount(p.b, p.k) : storage.ColumnStride()};
}

}  // namespace

void Require(innertile_status status, const Build& build) {
  if (status != INNERTILE_OK) throw std::runtime_error(build.last_error());
}

Weights Pack(const innertile_packing& packing) {
  innertile_weights* weights = nullptr;
  Require(innertile_pack(&packing, &weights));
  return {weights, innertile_weights_free};
}

innertile_packing PackingOf(const Product& product, const std::byte* b) {
  innertile_packing packing = innertile_packing_init();
  packing.k = product.k;
  packing.n = product.n;
  packing.b = InputB(product, b);
  packing.matrices = product.experts;
  packing.matrix_stride = IsBlockFormat(product.b) ? MatrixBytes(product) : product.n * product.k;
  return packing;
}

void DequantizeByOneHot(innertile_type type, const std::byte* blocks, std::span<float> values) {
  // Each block is a column of its own, so that the identity stays one block wide.
  const int64_t k = innertile_type_block_values(type);
  const int64_t n = std::ssize(values) / k;
  const Weights weights = Pack(PackingOf(ModelProduct(type, k, n, k), blocks));
  std::vector<float> identity(k * k);
  for (int64_t i = 0; i < k; ++i) identity[(i * k) + i] = 1;

  innertile_problem problem = innertile_problem_init();
  problem.m = problem.k = k;
  problem.n = n;
  problem.a = {.data = identity.data(), .type = INNERTILE_F32, .row_stride = k, .column_stride = 1};
  problem.weights = weights.get();
  problem.c = {.data = values.data(), .type = INNERTILE_F32, .row_stride = 1, .column_stride = k};
  problem.threads = 1;
  Require(innertile_matmul(&problem));
}

void Multiplier::Prepare() {
  const Product& p = workload_->product();
  // Packed weights are split by columns, as inference engines split them.
  const bool by_rows = !p.prepacked && p.m >= p.n;
  const Range rows = by_rows ? PartOf(p.m, part_, parts_) : Range{.size = p.m};
  const Range columns = by_rows ? Range{.size = p.n} : PartOf(p.n, part_, parts_);
  const Storage a = StorageOfA(p);
  const Storage c = StorageOfC(p);
  a_offset_ = ByteCount(p.a, a.Index(rows.begin, 0));
  b_offset_ = ByteCount(p.b, StorageOfB(p).Index(0, columns.begin));

  problem_.m = rows.size;
  problem_.n = columns.size;
  problem_.k = p.k;
  problem_.a = {
      .type = p.a, .row_stride = p.a_slots * a.RowStride(), .column_stride = a.ColumnStride()};
  problem_.b = InputB(p, nullptr);
  problem_.c = {
      .data = workload_->c() + ByteCount(ResultType(p), c.Index(rows.begin, columns.begin)),
      .type = ResultType(p),
      .row_stride = p.used * c.stride,
      .column_stride = 1};
  problem_.beta = p.accumulates ? 1 : 0;
  if (p.has_bias_and_gelu) {
    problem_.bias = workload_->bias() + ByteCount(INNERTILE_F32, columns.begin);
    problem_.activation = INNERTILE_ACTIVATION_GELU;
  }
  // Every release takes this much of the struct.
  routing_ = {.size = offsetof(innertile_routing, gate_slot_stride),
              .used = p.used,
              .id_token_stride = p.used,
              .id_slot_stride = 1,
              .a_slots = p.a_slots,
              .a_slot_stride = p.k,
              .c_slot_stride = p.n};

  if (!p.prepacked) return;
  innertile_packing packing = PackingOf(p, workload_->first().b + b_offset_);
  packing.n = columns.size;
  while (weights_.size() < workload_->b_copies()) {
    if (in_place_) packing.b.data = workload_->BCopy(weights_.size()) + b_offset_;
    innertile_weights* weights = nullptr;
    Require((in_place_ ? build_->weights_in_place : build_->pack)(&packing, &weights), *build_);
    weights_.emplace_back(weights, build_->weights_free);
  }
}

const innertile_problem& Multiplier::Aim(const Call& call, int threads) {
  problem_.threads = threads;
  problem_.a.data = call.a + a_offset_;
  if (weights_.empty()) {
    problem_.b.data = call.b + b_offset_;
  } else {
    problem_.weights = weights_[call.b_copy].get();
  }
  routing_.ids = call.ids;
  problem_.routing = call.ids != nullptr ? &routing_ : nullptr;
  return problem_;
}

innertile_status Multiplier::Run(const Call& call, int threads) {
  return build_->matmul(&Aim(call, threads));
}

Contender Multiplier::MakeContender(int threads) {
  Prepare();
  const auto run = [this, threads](int64_t calls) {
    for (int64_t i = 0; i < calls; ++i) Require(Run(workload_->Next(), threads), *build_);
  };
  return {.name = "Innertile", .work = Operations(workload_->product()), .run = run};
}

std::string Multiplier::Explain(int threads) {
  Aim(workload_->first(), threads);
  const char* text = nullptr;
  Require(innertile_explain(&problem_, &text));
  return text;
}

}  // namespace innertile::measure
