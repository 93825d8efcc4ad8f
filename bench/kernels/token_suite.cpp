// S7. Nothing is timed: one token of a whole model is replayed on more cores than the machine has,
// as the plug-in walks it and as a graph with a barrier after each node would.
#include <fmt/format.h>

#include "internals.h"
#include "measure/replay.h"
#include "scorecard.h"

namespace innertile::bench {
namespace {

// These figures are made up, but of the right order for a server.
constexpr double kCyclesInASecond = 2.5e9;
constexpr double kRowStepCycles = 2000;
constexpr double kBarrierCyclesForEachCore = 100;  // they all change one counter, in turn

struct Layer {
  std::vector<measure::Product> products;
  int row_nodes;  // between the products; each ends in a barrier
  int row_steps;  // that they are joined into
};

struct Model {
  std::string name;
  int layers;
  Layer layer;
  measure::Product head;
};

std::vector<Model> Models() {
  const auto q4 = [](int64_t n, int64_t k, int64_t used = 0) {
    measure::Product product = measure::ModelProduct(INNERTILE_Q4_K, 1, n, k);
    if (used == 0) return product;
    product.used = used;
    product.experts = 128;
    return product;
  };
  const auto head = [](int64_t n, int64_t k) {
    return measure::ModelProduct(INNERTILE_Q6_K, 1, n, k);
  };
  return {{"Llama 3.1 8B",
           32,
           {{q4(4096, 4096), q4(1024, 4096), q4(1024, 4096), q4(4096, 4096), q4(14336, 4096),
             q4(14336, 4096), q4(4096, 14336)},
            10,
            10},
           head(128256, 4096)},
          {"Qwen3-30B-A3B",
           48,
           {{q4(4096, 2048), q4(512, 2048), q4(512, 2048), q4(2048, 4096), q4(768, 2048, 8),
             q4(768, 2048, 8), q4(2048, 768, 8)},
            26,
            16},
           head(151936, 2048)}};
}

// Both sides get the same kernels and the same chunks, so only the waiting differs.
Outcome Simulate(const Model& model, int cores) {
  const auto cycles_of = [&](const measure::Product& product, const std::vector<double>& speeds) {
    return Replay(ListChunks(product, TheHost().target, cores), speeds,
                  measure::ServerMemory(cores))
        .cycles;
  };
  const auto products_on = [&](const std::vector<double>& speeds) {
    double layer = 0;
    for (const measure::Product& product : model.layer.products)
      layer += cycles_of(product, speeds);
    return model.layers * layer + cycles_of(model.head, speeds);
  };
  const auto walked = [&](const std::vector<double>& speeds) {
    return products_on(speeds) + model.layers * model.layer.row_steps * kRowStepCycles;
  };
  const auto with_barriers = [&](const std::vector<double>& speeds) {
    const auto nodes =
        static_cast<double>(model.layer.row_nodes + std::ssize(model.layer.products));
    return products_on(speeds) + model.layers * (model.layer.row_nodes * kRowStepCycles +
                                                 nodes * cores * kBarrierCyclesForEachCore);
  };
  const std::vector<double> alike(cores, 1);
  std::vector<double> one_away = alike;
  one_away.pop_back();
  // A core that is shared with another program is away for half the time, in stretches of many
  // nodes. The walk goes on without it, if it holds no chunk, and barriers wait for it.
  const double walked_beside_busy = 2 / (1 / walked(alike) + 1 / walked(one_away));
  Outcome outcome;
  for (const double cycles :
       {walked(alike), with_barriers(alike), walked(measure::QuarterSlow(cores)),
        with_barriers(measure::QuarterSlow(cores)), walked_beside_busy, 2 * with_barriers(alike)}) {
    const double rate = kCyclesInASecond / cycles;
    outcome.cells.push_back(
        {.text = fmt::format("{:.0f}", rate), .figure = measure::Summarize({rate})});
  }
  return outcome;
}

}  // namespace

void RunS7(const Context& context) {
  const Target target = {
      .id = "S7",
      .subject = "an estimate of tokens a second, by simulation",
      .condition = "none",
      .columns = {"like cores: walked", "like cores: barriers", "a quarter slow: walked",
                  "a quarter slow: barriers", "one busy: walked", "one busy: barriers"},
      .for_any_threads = true};
  std::vector<Case> cases;
  for (const Model& model : Models()) {
    for (const int cores : measure::kReplayedThreads) {
      cases.push_back(
          {model.name, fmt::format("{} cores", cores), [=] { return Simulate(model, cores); }});
    }
  }
  Score(context, target, cases);
}

}  // namespace innertile::bench
