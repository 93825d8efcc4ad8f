#include "ggml/nodes/product.h"

#include "ggml/service.h"

namespace innertile::ggml {
namespace {

// A node may forbid rounding its activations as Innertile would.
bool AllowsRounding(int32_t precision, const Array& w) {
  const int32_t ours = w.IsBlockFormat()          ? kQ8Precision
                       : w.type == INNERTILE_BF16 ? kBf16Precision
                                                  : kF32Precision;
  return precision == kAnyPrecision || precision >= ours;
}

}  // namespace

std::optional<Product> ProductOf(const Tensor& node) {
  const Operation* operation = TheOperations().Of(node);
  const bool is_routed = operation == &TheOperations().mul_mat_id;
  if (!TheOperations().IsProduct(operation) || !TheService().Takes(*operation, node))
    return std::nullopt;
  if (ParamAt(node, operation->hint) != 0) return std::nullopt;

  const auto sources = node.sources();
  const Array w = ArrayOf(sources[0]);
  const Array x = ArrayOf(sources[1]);
  const Array ids = ArrayOf(is_routed ? sources[2] : nullptr);
  const Array d = ArrayOf(&node);
  const std::optional<Matrices> matrices = MatricesOf(w);
  if (!matrices || !AllowsRounding(ParamAt(node, operation->source_precision), w))
    return std::nullopt;
  if (!x.IsFloat() || !x.IsRegular() || d.type != INNERTILE_F32 || !d.IsRegular())
    return std::nullopt;
  if (is_routed && (ids.type != INNERTILE_I32 || !ids.IsRegular() ||
                    matrices->count != w.sizes[2] || x.sizes[3] != 1)) {
    return std::nullopt;
  }
  return Product{w, x, ids, d, *matrices, sources[0]};
}

Problem::Problem(const Product& product) {
  const auto& [w, x, ids, d, matrices, weight] = product;
  const Extents a = x.Steps();
  const Extents c = d.Steps();
  problem.n = matrices.n;
  problem.k = matrices.k;
  problem.name = product.Name();
  const auto set_rows = [&](int dimension, int64_t count) {
    problem.m = count;
    problem.a = {.type = product.x.type, .row_stride = a[dimension], .column_stride = 1};
    problem.c = {.type = INNERTILE_F32, .row_stride = c[dimension], .column_stride = 1};
  };

  if (product.IsRouted()) {
    set_rows(2, x.sizes[2]);
    routing = {.size = sizeof routing,
               .ids = reinterpret_cast<const int32_t*>(ids.data),
               .used = ids.sizes[0],
               .id_token_stride = ids.Steps()[1],
               .id_slot_stride = 1,
               .a_slots = x.sizes[1],
               .a_slot_stride = a[1],
               .c_slot_stride = c[1]};
    problem.routing = &routing;
    return;
  }

  // Each outer dimension splits into W's planes and the planes of X that share one.
  const int64_t m = x.sizes[1];
  const int64_t repeats2 = x.sizes[2] / w.sizes[2];
  const int64_t repeats3 = x.sizes[3] / w.sizes[3];
  batch_shape = {w.sizes[3], repeats3, w.sizes[2], repeats2};
  a_batch = {repeats3 * a[3], a[3], repeats2 * a[2], a[2]};
  b_batch = {matrices.Spacing(w, 3), 0, matrices.Spacing(w, 2), 0};
  c_batch = {repeats3 * c[3], c[3], repeats2 * c[2], c[2]};
  // Where one stride reaches them, the heads that share a plane of the cache are rows of one
  // product, which reads that plane once.
  const bool planes_are_rows = m == 1 || (a[2] == m * a[1] && c[2] == m * c[1]);
  set_rows(m == 1 && repeats2 > 1 ? 2 : 1, planes_are_rows ? m * repeats2 : m);
  if (planes_are_rows) batch_shape.back() = 1;
  problem.batch_rank = batch_shape.size();
  problem.batch_shape = batch_shape.data();
  problem.a.batch_strides = a_batch.data();
  problem.b.batch_strides = b_batch.data();
  problem.c.batch_strides = c_batch.data();
}

}  // namespace innertile::ggml
