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
      .columns = {"Innertile", "oneDNN", "OpenBLAS", "MKL", "to fastest"},
      .geometric_mean = 1.2};
  const auto products =
      DenseProducts(context, {"f32", "f64", "f16", "bf16", "i16", "i8", "u8i8"}, kDenseShapes);
  Score(context, target, products, [&](const Product& product) {
    return AgainstFastest(context, product, {&OneDnn(), &OpenBlas(), &Mkl()}, kLeastLead);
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

}  // namespace innertile::bench
