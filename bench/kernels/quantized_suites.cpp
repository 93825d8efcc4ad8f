#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "comparison.h"
#include "measure/library.h"
#include "measure/operands.h"
#include "measure/table.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

using measure::Billions;
using measure::Product;
using measure::Summary;

constexpr auto kFormats = std::to_array<innertile_type>(
    {INNERTILE_Q4_0,    INNERTILE_Q4_1,  INNERTILE_Q5_0,   INNERTILE_Q5_1,    INNERTILE_Q8_0,
     INNERTILE_Q2_K,    INNERTILE_Q3_K,  INNERTILE_Q4_K,   INNERTILE_Q5_K,    INNERTILE_Q6_K,
     INNERTILE_MXFP4,   INNERTILE_NVFP4, INNERTILE_IQ4_NL, INNERTILE_IQ4_XS,  INNERTILE_IQ3_S,
     INNERTILE_IQ3_XXS, INNERTILE_IQ2_S, INNERTILE_IQ2_XS, INNERTILE_IQ2_XXS, INNERTILE_IQ1_M,
     INNERTILE_IQ1_S,   INNERTILE_Q2_0,  INNERTILE_TQ2_0,  INNERTILE_TQ1_0,   INNERTILE_Q1_0});

constexpr int64_t kLargestSmallBatch = 16;
constexpr int64_t kPromptTokens = 256;

// On one token, decoding these takes longer than reading them.
bool IsNarrow(innertile_type type) {
  const auto bits = static_cast<double>(8 * innertile_type_block_bytes(type));
  return type == INNERTILE_IQ3_S ||
         bits < 3.4 * static_cast<double>(innertile_type_block_values(type));
}

// A chosen shape goes to the suites whose range of M holds it.
std::vector<Product> EveryFormat(const Context& context, const std::vector<int64_t>& rows,
                                 int64_t fewest_rows, int64_t most_rows) {
  if (context.shape && (context.shape->m < fewest_rows || context.shape->m > most_rows)) return {};
  return LayerProducts(context, {kFormats.begin(), kFormats.end()}, rows);
}

// A chosen shape gives the tokens, N and K; with no known layer's N and K it gets gpt-oss's
// routing.
std::vector<Product> ExpertProducts(const Context& context, int64_t tokens) {
  std::vector<ExpertLayer> layers(kExpertLayers.begin(), kExpertLayers.end());
  if (context.shape) {
    const auto [m, n, k] = *context.shape;
    if ((m == 1) != (tokens == 1)) return {};
    tokens = m;
    std::erase_if(layers, [&](const ExpertLayer& layer) { return layer.n != n || layer.k != k; });
    if (layers.empty()) layers = {{kExpertLayers[0].experts, kExpertLayers[0].used, n, k, 1}};
  }
  std::vector<innertile_type> types;
  for (const tools::OperandTypes& type : context.types) {
    if (type.c == INNERTILE_F32) types.push_back(type.b);
  }
  if (context.types.empty()) {
    types = {INNERTILE_MXFP4, INNERTILE_Q4_0, INNERTILE_Q8_0, INNERTILE_Q4_K, INNERTILE_Q6_K};
  }
  std::vector<Product> products;
  for (const innertile_type type : types) {
    for (const ExpertLayer& layer : layers) {
      if (layer.k % std::max<int64_t>(1, innertile_type_block_values(type)) != 0) continue;
      products.push_back(ExpertProduct(type, tokens, layer));
    }
  }
  return products;
}

Outcome AgainstGgmlAndLimit(const Context& context, const Product& product, Limit limit,
                            double of_ggml, double of_limit) {
  const Comparison result = Compare(context, product, {&Ggml()}, limit);
  const Summary share = measure::Ratio(result.ours, result.limit);
  return {.cells = {Billions(result.ours), result.peers[0].rate, Billions(result.limit),
                    result.lead.ToCell(), measure::Percent(share)},
          .verdict = std::max(result.lead.AtLeast(of_ggml), AtLeast(share, of_limit)),
          .ratio = result.lead.ratio,
          .plan = result.plan};
}

Target PromptTarget(const char* id, const char* subject, const char* condition) {
  return {.id = id,
          .subject = fmt::format("{}, Gop/s", subject),
          .condition = condition,
          .columns = {"Innertile", "ggml", "peak", "to ggml", "of peak"}};
}

void ScoreDecode(const Context& context, const char* id, const char* subject,
                 const std::vector<Product>& products) {
  const Target target = {
      .id = id,
      .subject = fmt::format("{}, GB/s of weights", subject),
      .condition =
          "at least 90% of DRAM read bandwidth, and never behind ggml; for IQ3 and under 3.4 bits, "
          "at least 2× ggml, unless that bandwidth is reached",
      .columns = {"Innertile", "ggml", "DRAM", "to ggml", "of DRAM"}};
  Score(context, target, products, [&](const Product& product) {
    Outcome outcome = AgainstGgmlAndLimit(context, product, Limit::kBandwidth, 1, 0.9);
    if (IsNarrow(product.b) && outcome.ratio)
      outcome.verdict = std::min(outcome.verdict, AtLeast(*outcome.ratio, 2));
    return outcome;
  });
}

const Peer& PackedCopy() {
  const auto prepare = [](measure::Workload& workload, int threads) -> MaybeContender {
    const auto packed =
        std::make_shared<measure::Multiplier>(measure::Multiplier::Packing(workload));
    measure::Contender contender = packed->MakeContender(threads);
    contender.after = [packed] {};  // keeps it alive
    return contender;
  };
  static const Peer peer = {.name = "packed", .version = "", .variants = {{"packed", prepare}}};
  return peer;
}

Outcome CompareInPlace(const Context& context, const Product& product) {
  const Comparison result = Compare(context, product, {&PackedCopy(), &Ggml()}, Limit::kNone);
  const PeerResult& packed = result.peers[0];
  const PeerResult& ggml = result.peers[1];
  const double of_packed = product.m == 1 ? 0.85 : (product.m <= kLargestSmallBatch ? 0.75 : 0.92);
  return {.cells = {Billions(result.ours), packed.rate, ggml.rate, packed.lead.ToCell(),
                    ggml.lead.ToCell()},
          .verdict = std::max(packed.lead.AtLeast(of_packed), ggml.lead.AtLeast(1.3)),
          .plan = result.plan};
}

// A few tokens can take no less time than one does, nor than their share of a prompt's.
Outcome AgainstOneTokenAndPrompt(const Context& context, const Product& few) {
  std::deque<measure::Workload> workloads;
  std::deque<measure::Multiplier> multipliers;
  std::vector<measure::Contender> contenders;
  for (const int64_t tokens : {few.m, int64_t{1}, kPromptTokens}) {
    workloads.emplace_back(measure::ModelProduct(few.b, tokens, few.n, few.k));
    contenders.push_back(multipliers.emplace_back(workloads.back()).MakeContender(context.threads));
  }
  RequireCorrect(MakeReference(context, workloads.front()), contenders.front());
  const std::vector<measure::Samples> rates = measure::Alternate(contenders, context.rounds);
  measure::Samples limit;
  for (size_t round = 0; round < rates[0].size(); ++round) {
    limit.push_back(std::min(rates[1][round] * static_cast<double>(few.m), rates[2][round]));
  }
  const Summary share = measure::Ratio(rates[0], limit);
  return {.cells = {Billions(rates[0]), Billions(limit), measure::Percent(share)},
          .verdict = AtLeast(share, 0.75),
          .ratio = share,
          .plan = multipliers.front().Explain(context.threads)};
}

}  // namespace

std::vector<Product> LayerProducts(const Context& context, std::vector<innertile_type> types,
                                   const std::vector<int64_t>& rows) {
  if (!context.types.empty()) types.clear();
  for (const tools::OperandTypes& type : context.types) {
    if (measure::IsBlockFormat(type.b)) types.push_back(type.b);
  }
  std::vector<Product> products;
  for (const innertile_type type : types) {
    if (context.shape) {
      const auto [m, n, k] = *context.shape;
      products.push_back(measure::ModelProduct(type, m, n, k));
      continue;
    }
    for (const int64_t m : rows)
      products.push_back(measure::ModelProduct(type, m, kLayerN, kLayerK));
  }
  return products;
}

void RunQ1(const Context& context) {
  Target target =
      PromptTarget("Q1", "a prompt",
                   "every format at least 1.4× ggml, geometric mean at least 2×, and at least 65% "
                   "of the peak of the fastest exact instructions for its range");
  target.geometric_mean = 2;
  const auto products = EveryFormat(context, {kPromptTokens}, kLargestSmallBatch + 1, INT64_MAX);
  Score(context, target, products, [&](const Product& product) {
    return AgainstGgmlAndLimit(context, product, Limit::kPeak, 1.4, 0.65);
  });
}

void RunQ2(const Context& context) {
  Score(context, PromptTarget("Q2", "small batches", "every format at least 1.4× ggml"),
        EveryFormat(context, {4, 16}, 2, kLargestSmallBatch), [&](const Product& product) {
          return AgainstGgmlAndLimit(context, product, Limit::kPeak, 1.4, 0);
        });
}

void RunQ3(const Context& context) {
  ScoreDecode(context, "Q3", "one token", EveryFormat(context, {1}, 1, 1));
}

void RunQ4(const Context& context) {
  Score(context, PromptTarget("Q4", "experts on a prompt", "at least 2× ggml"),
        ExpertProducts(context, kPromptTokens), [&](const Product& product) {
          return AgainstGgmlAndLimit(context, product, Limit::kPeak, 2, 0);
        });
  ScoreDecode(context, "Q4", "experts on one token", ExpertProducts(context, 1));
}

void RunQ6(const Context& context) {
  const Target target = {.id = "Q6",
                         .subject = "weights in place, in a mapped file, Gop/s",
                         .condition =
                             "at least 0.85× the packed copy for one token, 0.75× for 2 to 16 and "
                             "0.92× for 512; always at least 1.3× ggml",
                         .columns = {"in place", "packed", "ggml", "to packed", "to ggml"}};
  const std::vector<int64_t> rows = {1, 2, 4, 16, 512};
  std::vector<Product> products = EveryFormat(context, rows, 1, INT64_MAX);
  for (const innertile_type type :
       {INNERTILE_F32, INNERTILE_F16, INNERTILE_BF16, INNERTILE_F8_E4M3}) {
    if (!context.types.empty() &&
        !std::ranges::count(context.types, type, &tools::OperandTypes::b)) {
      continue;
    }
    for (const int64_t m : context.shape ? std::vector{context.shape->m} : rows) {
      const tools::Shape shape = context.shape.value_or(tools::Shape{m, kLayerN, kLayerK});
      products.push_back(measure::ModelProduct(type, m, shape.n, shape.k));
    }
  }
  for (Product& product : products) product.in_place = true;
  Score(context, target, products,
        [&](const Product& product) { return CompareInPlace(context, product); });
}

void RunQ7(const Context& context) {
  if (context.shape && (context.shape->m < 2 || context.shape->m > kLargestSmallBatch)) return;
  Target target = {.id = "Q7",
                   .subject = "a few tokens on cold weights, Gop/s",
                   .condition = "at least 75% of the limit, and a geometric mean of 88%",
                   .columns = {"Innertile", "limit", "of limit"}};
  target.geometric_mean = 0.88;
  const auto products = LayerProducts(context,
                                      {INNERTILE_Q4_0, INNERTILE_Q4_K, INNERTILE_Q5_K,
                                       INNERTILE_Q6_K, INNERTILE_MXFP4, INNERTILE_Q8_0},
                                      {2, 4, 5, 6, 8, 12, 16});
  Score(context, target, products,
        [&](const Product& product) { return AgainstOneTokenAndPrompt(context, product); });
}

void RunQ8(const Context& context) {
  if (context.shape) return;
  // Qwen3.5-35B-A3B's gate and up, and its down.
  constexpr std::array<ExpertLayer, 2> kNarrowLayers = {
      {{256, 8, 512, 2048, 1}, {256, 8, 2048, 512, 8}}};
  std::vector<Product> products;
  for (const Product& layer : LayerProducts(
           context, {INNERTILE_Q4_K, INNERTILE_Q6_K, INNERTILE_Q4_0, INNERTILE_MXFP4}, {1})) {
    for (const ExpertLayer& experts : kNarrowLayers)
      products.push_back(ExpertProduct(layer.b, 2 * kPromptTokens, experts));
  }
  Score(context, PromptTarget("Q8", "narrow experts on a prompt", "at least 60% of the peak"),
        products, [&](const Product& product) {
          return AgainstGgmlAndLimit(context, product, Limit::kPeak, 0, 0.6);
        });
}

}  // namespace innertile::bench
