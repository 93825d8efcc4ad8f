#include <algorithm>
#include <initializer_list>
#include <span>
#include <vector>

#include "comparison.h"
#include "measure/operands.h"
#include "measure/table.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

using measure::Billions;
using measure::Product;

constexpr double kLeastLead = 0.97;
constexpr auto kLargest = std::span(kDenseShapes).first<1>();

// Of MiniLM and BERT-base, and of narrower networks.
constexpr auto kLayerShapes = std::to_array<tools::Shape>({{200, 1536, 384},
                                                           {1536, 384, 384},
                                                           {1536, 1536, 384},
                                                           {1536, 384, 1536},
                                                           {512, 3072, 768},
                                                           {4096, 768, 768},
                                                           {4096, 256, 64},
                                                           {1000, 1024, 64},
                                                           {3136, 384, 96},
                                                           {784, 768, 192}});

// What NumPy, SciPy and scikit-learn ask of a BLAS, beyond the standing shapes.
std::vector<Product> ProgramsProducts(innertile_type type) {
  std::vector<Product> products;
  const auto add = [&](const tools::Shape& shape, bool a_by_columns,
                       bool b_by_columns) -> Product& {
    const auto [m, n, k] = shape;
    return products.emplace_back(Product{.a = type,
                                         .b = type,
                                         .m = m,
                                         .n = n,
                                         .k = k,
                                         .a_by_columns = a_by_columns,
                                         .b_by_columns = b_by_columns,
                                         .lda = a_by_columns ? m : k,
                                         .ldb = b_by_columns ? k : n,
                                         .ldc = n});
  };
  for (const int64_t rows : {2, 4, 8, 32}) {
    for (const bool by_columns : {false, true}) add({rows, 4096, 2048}, false, by_columns);
  }
  for (const tools::Shape& narrow : std::initializer_list<tools::Shape>{
           {10000, 3, 3}, {10000, 10, 64}, {256, 8, 16}, {2000, 2000, 2}, {3, 3, 3}, {8, 8, 8}}) {
    add(narrow, false, false);
  }
  add({256, 10, 64}, false, true);
  add({16, 16, 20000}, true, false);
  add({1024, 1024, 1024}, true, false);
  add({1024, 1024, 1024}, false, true);
  add({2048, 64, 1024}, true, true);
  for (const int64_t depth : {32, 64, 256})
    add({3000, 3000, depth}, false, true).accumulates = true;
  return products;
}

bool HostHasVnni() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512vnni") || __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

}  // namespace

std::vector<Product> DenseProducts(const Context& context,
                                   std::initializer_list<const char*> type_names,
                                   std::span<const tools::Shape> shapes) {
  std::vector<tools::OperandTypes> types = context.types;
  if (types.empty()) {
    for (const char* name : type_names) types.push_back(tools::ParseTypes(name));
  }
  if (context.shape) shapes = {&*context.shape, 1};
  std::vector<Product> products;
  for (const tools::OperandTypes& type : types) {
    if (measure::IsBlockFormat(type.b)) continue;
    for (const tools::Shape& shape : shapes) {
      products.push_back({.a = type.a, .b = type.b, .m = shape.m, .n = shape.n, .k = shape.k});
    }
  }
  return products;
}

void RunD1(const Context& context) {
  const Target target = {.id = "D1",
                         .subject = "large products against the peak, Gop/s",
                         .condition = "at least 90% of the peak",
                         .columns = {"Innertile", "peak", "of peak"}};
  const auto products =
      DenseProducts(context, {"f32", "f64", "f16", "bf16", "i16", "i8"}, kLargest);
  Score(context, target, products, [&](const Product& product) -> Outcome {
    const Comparison result = Compare(context, product, {}, Limit::kPeak);
    const measure::Summary share = measure::Ratio(result.ours, result.limit);
    return {.cells = {Billions(result.ours), Billions(result.limit), measure::Percent(share)},
            .verdict = AtLeast(share, 0.9),
            .plan = result.plan};
  });
}

void RunD2(const Context& context) {
  const Target target = {
      .id = "D2",
      .subject = "plain operands, Gop/s",
      .condition = "no cell under 0.97× its fastest exact peer, geometric mean at least 1.2×",
      .columns = {"Innertile", "oneDNN", "OpenBLAS", "MKL", "to fastest", "peak"},
      .geometric_mean = 1.2};
  const auto products =
      DenseProducts(context, {"f32", "f64", "f16", "bf16", "i16", "i8", "u8i8"}, kDenseShapes);
  Score(context, target, products, [&](const Product& product) {
    return AgainstFastest(context, product, {&OneDnn(), &OpenBlas(), &Mkl()}, kLeastLead,
                          Limit::kPeak);
  });
}

void RunD3(const Context& context) {
  const Target target = {.id = "D3",
                         .subject = "prepacked B, Gop/s",
                         .condition = "no cell under 0.97× prepacked oneDNN",
                         .columns = {"Innertile", "oneDNN", "to oneDNN"}};
  // oneDNN has no f64 or i16 on CPUs.
  auto products = DenseProducts(context, {"f32", "f16", "bf16", "i8", "u8i8"}, kDenseShapes);
  for (Product& product : products) product.prepacked = true;
  Score(context, target, products, [&](const Product& product) {
    return AgainstFastest(context, product, {&OneDnn()}, kLeastLead);
  });
}

void RunD4(const Context& context) {
  const Target target = {
      .id = "D4",
      .subject = "C += A·B against IREE, Gop/s",
      .condition = "at least 1.1× mmt4d with ukernels, and for i8 with VNNI 1.8×",
      .columns = {"Innertile", "mmt4d", "inner_tiled", "to mmt4d", "to inner_tiled"}};
  auto products = DenseProducts(context, {"f32", "f16", "bf16", "i16", "i8"}, kLargest);
  std::erase_if(products,
                [](const Product& p) { return p.a == INNERTILE_F64 || p.a == INNERTILE_U8; });
  for (Product& product : products) {
    product.accumulates = true;
    product.may_cycle = false;  // IREE's process holds one set of operands
  }
  Score(context, target, products, [&](const Product& product) -> Outcome {
    const Comparison result =
        Compare(context, product, {&IreeMmt4d(), &IreeInnerTiled()}, Limit::kNone);
    const PeerResult& mmt4d = result.peers[0];
    const PeerResult& tiled = result.peers[1];
    return {.cells = {Billions(result.ours), mmt4d.rate, tiled.rate, mmt4d.lead.ToCell(),
                      tiled.lead.ToCell()},
            .verdict = mmt4d.lead.AtLeast(product.a == INNERTILE_I8 && HostHasVnni() ? 1.8 : 1.1),
            .plan = result.plan};
  });
}

void RunD8(const Context& context) {
  const Target target = {.id = "D8",
                         .subject = "a model's layers: packed, with bias and GELU, Gop/s",
                         .condition = "at least 1.15× oneDNN doing the same",
                         .columns = {"Innertile", "oneDNN", "to oneDNN", "peak"}};
  auto products = DenseProducts(context, {"f32"}, kLayerShapes);
  std::erase_if(products, [](const Product& p) { return measure::ResultType(p) != INNERTILE_F32; });
  for (Product& product : products) product.prepacked = product.has_bias_and_gelu = true;
  Score(context, target, products, [&](const Product& product) {
    return AgainstFastest(context, product, {&OneDnn()}, 1.15, Limit::kPeak);
  });
}

void RunD9(const Context& context) {
  const Target target = {
      .id = "D9",
      .subject = "few rows, narrow sides, transposes and updates, Gop/s",
      .condition = "no cell under 0.95× its fastest peer, geometric mean at least 1.15×",
      .columns = {"Innertile", "oneDNN", "OpenBLAS", "MKL", "to fastest", "peak"},
      .geometric_mean = 1.15};
  std::vector<Product> products;
  for (const Product& typed : DenseProducts(context, {"f32", "f64"}, kLargest)) {
    for (const Product& p : ProgramsProducts(typed.a)) {
      const bool is_chosen = !context.shape || (p.m == typed.m && p.n == typed.n && p.k == typed.k);
      if (is_chosen && !measure::IsInteger(p.a)) products.push_back(p);
    }
  }
  Score(context, target, products, [&](const Product& product) {
    return AgainstFastest(context, product, {&OneDnn(), &OpenBlas(), &Mkl()}, 0.95, Limit::kPeak);
  });
}

}  // namespace innertile::bench
