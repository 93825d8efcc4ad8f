// Attention beside ggml's and the machine's limits. M×N×K stands for queries × keys × depth.
#include <algorithm>
#include <stdexcept>
#include <vector>

#include "baseline.h"
#include "measure/attention.h"
#include "measure/library.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

using measure::Attention;
using measure::Billions;
using measure::Samples;
using measure::Text;

Outcome Compare(const Context& context, const Attention& attention, double of_limit,
                double of_ggml) {
  measure::AttentionWorkload workload(attention);
  const measure::Dequantizer dequantize =
      GgmlDequantizer() ? GgmlDequantizer() : measure::DequantizeByOneHot;
  std::vector contenders = {workload.MakeContender(context.threads),
                            context.machine.Peak(INNERTILE_F32, INNERTILE_F32),
                            context.machine.ReadBandwidth()};
  if (const std::string fault = workload.Check(contenders[0], dequantize); !fault.empty()) {
    throw std::runtime_error("wrong result: " + fault);
  }
  if (context.baseline) {
    return AgainstBaseline(
        context, {contenders[0], workload.MakeContender(context.threads, *context.baseline)});
  }
  std::string note;
  if (const MaybeContender ggml = GgmlAttention(workload, context.threads)) {
    contenders.push_back(*ggml);
    if (const std::string fault = workload.Check(*ggml, dequantize); !fault.empty()) {
      note = "ggml is inexact at " + ShapeName(attention) + ": " + fault;
    }
  }
  const std::vector<Samples> rates = measure::Alternate(contenders, context.rounds);
  const Samples limit = Roofline(attention, rates[1], rates[2]);
  const measure::Summary share = measure::Ratio(rates[0], limit);
  Outcome outcome = {.cells = {Billions(rates[0]), Text("missing"), Billions(limit), Text("–"),
                               measure::Percent(share)},
                     .verdict = std::max(kNotJudged, AtLeast(share, of_limit)),
                     .plan = Explain(attention, context.threads),
                     .note = note};
  if (rates.size() > 3) {
    outcome.ratio = measure::Ratio(rates[0], rates[3]);
    outcome.cells[1] = Billions(rates[3]);
    outcome.cells[3] = measure::Times(*outcome.ratio);
    outcome.verdict = std::max(AtLeast(share, of_limit), AtLeast(*outcome.ratio, of_ggml));
  }
  return outcome;
}

// A chosen shape replaces the sizes, and goes to the suite whose caches are as cold as its own.
void ScoreAttention(const Context& context, Target target, const std::vector<Attention>& shapes,
                    double of_limit, double of_ggml) {
  std::vector<innertile_type> types = {INNERTILE_F16, INNERTILE_Q8_0, INNERTILE_Q4_0};
  if (!context.types.empty()) types.clear();
  for (const tools::OperandTypes& type : context.types) {
    if (type.c == INNERTILE_F32 && innertile_type_block_values(type.b) <= 32)
      types.push_back(type.b);
  }
  std::vector<Case> cases;
  for (const innertile_type type : types) {
    for (Attention attention : shapes) {
      attention.cache = type;
      const bool is_cold = StreamedBytes(attention) > 0;
      if (context.shape) {
        attention.queries = context.shape->m;
        attention.keys = context.shape->n;
        attention.depth = context.shape->k;
        if (attention.queries > attention.keys || attention.depth > 1024 ||
            is_cold != (StreamedBytes(attention) > 0))
          continue;
      }
      const Case one = {measure::TypeName(type), ShapeName(attention),
                        [=, &context] { return Compare(context, attention, of_limit, of_ggml); }};
      if (std::ranges::none_of(cases, [&](const Case& each) {
            return each.types == one.types && each.shape == one.shape;
          })) {
        cases.push_back(one);
      }
    }
  }
  target.columns = {"Innertile", "ggml", "limit", "to ggml", "of limit"};
  Score(context, target, cases);
}

}  // namespace

void RunA1(const Context& context) {
  ScoreAttention(
      context,
      {.id = "A1",
       .subject = "attention on a prompt, Gop/s",
       .condition = "at least 60% of the f32 peak, and at least 1.3× ggml"},
      {{.queries = 512, .keys = 4096, .depth = 64}, {.queries = 512, .keys = 4096, .depth = 128}},
      0.6, 1.3);
}

void RunA2(const Context& context) {
  std::vector<Attention> shapes;
  for (const int64_t depth : {64, 128}) {
    shapes.push_back({.queries = 1, .keys = 8192, .depth = depth});
    shapes.push_back({.queries = 1, .keys = 8192, .depth = depth, .heads = 4, .kv_heads = 1});
  }
  // Qwen3.5's two sizes, and Gemma 4's two kinds of layer.
  for (const int64_t heads : {8, 16}) {
    shapes.push_back({.queries = 1, .keys = 8192, .depth = 256, .heads = heads, .kv_heads = 2});
  }
  for (const int64_t depth : {256, 512}) {
    shapes.push_back({.queries = 1, .keys = 8192, .depth = depth, .heads = 8, .kv_heads = 1});
  }
  shapes.push_back({.queries = 1, .keys = 8192, .depth = 128, .by_heads = true});
  shapes.push_back({.queries = 1, .keys = 65536, .depth = 128});
  ScoreAttention(
      context,
      {.id = "A2",
       .subject = "attention for one token on a cold cache, Gop/s",
       .condition =
           "at least 70% of the lower of DRAM bandwidth and the f32 peak, and never behind ggml"},
      shapes, 0.7, 1);
}

}  // namespace innertile::bench
