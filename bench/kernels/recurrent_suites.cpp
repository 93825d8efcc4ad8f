// Linear attention and the convolution, beside ggml's nodes and the machine's limits. M×N×K stands
// for tokens × heads × depth, or for tokens × channels × taps.
#include <algorithm>
#include <stdexcept>
#include <vector>

#include "measure/recurrent.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

using measure::Billions;
using measure::Text;

// A share of 0 sets no target.
struct Shares {
  double of_limit = 0;
  double of_ggml = 0;
};

template <typename Workload>
Outcome Compare(const Context& context, const auto& layer, Shares least) {
  Workload workload(layer);
  std::vector contenders = {workload.MakeContender(context.threads),
                            workload.Limit(context.machine)};
  const auto check = [&](const measure::Contender& contender) {
    if (const std::string fault = workload.Check(contender); !fault.empty())
      throw std::runtime_error("wrong result of " + contender.name + ": " + fault);
  };
  check(contenders[0]);
  const bool has_peer = least.of_ggml > 0 && layer.type == INNERTILE_F32;
  if (MaybeContender ggml = has_peer ? GgmlNodes(workload, context.threads) : MaybeContender()) {
    ggml->work = Operations(layer);
    check(contenders.emplace_back(*ggml));
  }
  const std::vector<measure::Samples> rates = measure::Alternate(contenders, context.rounds);
  const measure::Summary share = measure::Ratio(rates[0], rates[1]);
  Outcome outcome = {.cells = {Billions(rates[0]), Text(has_peer ? "missing" : "–"),
                               Billions(rates[1]), Text("–"), measure::Percent(share)},
                     .verdict = AtLeast(share, least.of_limit),
                     .plan = Explain(layer, context.threads)};
  if (rates.size() > 2) {
    outcome.ratio = measure::Ratio(rates[0], rates[2]);
    outcome.cells[1] = Billions(rates[2]);
    outcome.cells[3] = measure::Times(*outcome.ratio);
    outcome.verdict = std::max(outcome.verdict, AtLeast(*outcome.ratio, least.of_ggml));
  } else if (least.of_ggml > 0) {
    outcome.verdict = std::max(outcome.verdict, kNotJudged);
  }
  return outcome;
}

template <typename Workload, typename Layer>
void ScoreLayers(const Context& context, Target target, const std::vector<Layer>& layers,
                 Shares least) {
  std::vector<innertile_type> types;
  if (context.types.empty()) types = {INNERTILE_F32};
  for (const tools::OperandTypes& type : context.types) {
    if (type.b == INNERTILE_F32 || type.b == INNERTILE_F16 || type.b == INNERTILE_BF16)
      types.push_back(type.b);
  }
  std::vector<Case> cases;
  for (const innertile_type type : types) {
    for (Layer layer : layers) {
      layer.type = type;
      cases.push_back({measure::TypeName(type), ShapeName(layer),
                       [=, &context] { return Compare<Workload>(context, layer, least); }});
    }
  }
  target.columns = {"Innertile", "ggml", "limit", "to ggml", "of limit"};
  Score(context, target, cases);
}

// A chosen shape goes to the suite whose states are as cold as its own. It must look like a model's
// layer, since a run of all suites may have meant it for products.
std::vector<measure::LinearAttention> LinearLayers(const Context& context, int64_t tokens) {
  if (!context.shape) {
    const auto layers = measure::ModelLayers(tokens);
    return {layers.begin(), layers.end()};
  }
  const auto [m, n, k] = *context.shape;
  if ((m == 1) != (tokens == 1) || n > 256 || k > 1024) return {};
  using enum measure::Rule;
  return {{kDelta, m, n, k}, {kKda, m, n, k}, {kMamba2, m, n, k}};
}

}  // namespace

void RunR1(const Context& context) {
  ScoreLayers<measure::LinearAttentionWorkload>(
      context,
      {.id = "R1",
       .subject = "linear attention on a prompt, Gop/s",
       .condition = "at least 75% of the f32 peak, and at least 3× ggml"},
      LinearLayers(context, 512), {.of_limit = 0.75, .of_ggml = 3});
}

void RunR2(const Context& context) {
  ScoreLayers<measure::LinearAttentionWorkload>(
      context,
      {.id = "R2",
       .subject = "linear attention for one token on a cold state, Gop/s",
       .condition = "at least 80% of the speed of scaling that state in place"},
      LinearLayers(context, 1), {.of_limit = 0.8});
}

void RunR3(const Context& context) {
  measure::CausalConv layer;
  if (context.shape) layer = {context.shape->m, context.shape->n, context.shape->k};
  if (layer.taps > 16) return;
  ScoreLayers<measure::CausalConvWorkload>(context,
                                           {.id = "R3",
                                            .subject = "the causal convolution with SiLU, Gop/s",
                                            .condition = "at least 4× ggml's nodes"},
                                           std::vector{layer}, {.of_ggml = 4});
}

}  // namespace innertile::bench
