#include "innertile/bench/bench_layers.h"

#include <fmt/format.h>

#include <stdexcept>

#include "measure/attention.h"
#include "measure/library.h"
#include "measure/machine.h"
#include "measure/recurrent.h"

namespace innertile::tools {
namespace {

using measure::Samples;

// Measures layers of one type, and adds a row for each.
class LayerBench {
 public:
  LayerBench(innertile_type type, int threads, measure::Machine& machine, measure::Table& table)
      : type_(type), threads_(threads), machine_(machine), table_(table) {}

  void Attend(const Shape& shape) {
    const measure::Attention attention = {type_, shape.m, shape.n, shape.k};
    measure::AttentionWorkload workload(attention);
    const measure::Contender ours = workload.MakeContender(threads_);
    RequireRight(attention, workload.Check(ours, measure::DequantizeByOneHot));
    const auto rates = measure::Alternate(
        {ours, machine_.Peak(INNERTILE_F32, INNERTILE_F32), machine_.ReadBandwidth()}, kRounds);
    AddRow(attention, rates[0], Roofline(attention, rates[1], rates[2]));
  }

  template <typename Workload>
  void Recur(auto layer) {
    layer.type = type_;
    Workload workload(layer);
    const measure::Contender ours = workload.MakeContender(threads_);
    RequireRight(layer, workload.Check(ours));
    const auto rates = measure::Alternate({ours, workload.Limit(machine_)}, kRounds);
    AddRow(layer, rates[0], rates[1]);
  }

 private:
  static constexpr measure::RoundOptions kRounds = {.rounds = 5};

  void RequireRight(const auto& layer, const std::string& fault) const {
    if (fault.empty()) return;
    throw std::runtime_error(fmt::format("wrong result for {} {}: {}", measure::TypeName(type_),
                                         ShapeName(layer), fault));
  }

  void AddRow(const auto& layer, const Samples& ours, const Samples& limit) {
    table_.rows.push_back(
        {.cells = {measure::Text(measure::TypeName(type_)), measure::Text(ShapeName(layer)),
                   measure::Billions(ours), measure::Billions(limit),
                   measure::Percent(measure::Ratio(ours, limit))},
         .plan = Explain(layer, threads_)});
  }

  innertile_type type_;
  int threads_;
  measure::Machine& machine_;
  measure::Table& table_;
};

std::vector<measure::LinearAttention> LinearLayers(const Operation& operation,
                                                   const std::optional<Shape>& shape) {
  if (shape) return {{operation.ChosenRule(), shape->m, shape->n, shape->k}};
  std::vector<measure::LinearAttention> layers;
  for (const int64_t tokens : {512, 1}) {
    for (const measure::LinearAttention& layer : measure::ModelLayers(tokens)) {
      if (operation.rule.empty() || layer.rule == operation.ChosenRule()) layers.push_back(layer);
    }
  }
  return layers;
}

void Describe(const Operation& operation, measure::Table& table) {
  if (operation.attention) {
    table.columns = {"cache", "queries×keys×depth"};
    table.notes = {
        "The limit is the f32 peak. Up to 16 queries read their cache from DRAM, whose bandwidth "
        "may set a lower one."};
  } else if (operation.linear_attention) {
    table.columns = {"types", "tokens×heads×depth"};
    table.notes = {
        "The limit is the f32 peak. One token reads its state from DRAM, and its limit is the "
        "speed of scaling that state in place."};
  } else {
    table.columns = {"types", "tokens×channels×taps"};
    table.notes = {"SiLU is included. The limit is the speed of scaling the result in place."};
  }
  table.columns.insert(table.columns.end(), {"Gop/s", "limit", "of limit"});
  table.notes.emplace_back(
      "Each result was checked before it was timed. Shares are medians of five rounds, with their "
      "range.");
}

}  // namespace

void MeasureLayers(const Operation& operation, std::vector<std::string> types,
                   const std::optional<Shape>& shape, int threads, measure::Table& table) {
  Describe(operation, table);
  if (types.empty() && operation.attention) types = {"f16", "q8_0", "q4_0"};
  if (types.empty()) types = {"f32"};
  measure::Machine machine(threads);
  for (const std::string& name : types) {
    LayerBench bench(ParseTypes(name).b, threads, machine, table);
    if (operation.attention) {
      std::vector<Shape> shapes = {{512, 4096, 128}, {16, 8192, 128}, {1, 8192, 128}};
      if (shape) shapes = {*shape};
      for (const Shape& each : shapes) bench.Attend(each);
    } else if (operation.linear_attention) {
      for (const measure::LinearAttention& layer : LinearLayers(operation, shape))
        bench.Recur<measure::LinearAttentionWorkload>(layer);
    } else {
      bench.Recur<measure::CausalConvWorkload>(
          shape ? measure::CausalConv{shape->m, shape->n, shape->k} : measure::CausalConv{});
    }
  }
}

}  // namespace innertile::tools
