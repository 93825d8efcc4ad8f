#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

#include "common/named_problem.h"
#include "innertile/commands.h"
#include "innertile/library_host.h"
#include "innertile/operation.h"
#include "measure/attention.h"
#include "plan/cost.h"
#include "plan/describe.h"
#include "platform/host.h"

namespace innertile::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMostRivalsShown = 7;

struct Options {
  std::string types;
  std::string shape;
  std::string target;
  int threads = 0;
  bool packed = false;
  bool json = false;
  Operation operation;
};

Json CandidateJson(const Plan& plan) {
  const Description words = Describe(plan);
  const Cost& cost = plan.cost;
  const bool swapped = plan.tiling.swapped;
  return {{"intrinsic", words.intrinsic},
          {"tile", words.tile},
          {"blocks", words.blocks},
          {"a", words.a},
          {"b", words.b},
          {"cycles",
           {{"total", cost.Total()},
            {"multiply", cost.multiply},
            {"pack_a", swapped ? cost.stage_rhs : cost.stage_lhs},
            {"pack_b", swapped ? cost.stage_lhs : cost.stage_rhs},
            {"store", cost.store},
            {"memory", cost.memory}}}};
}

Json ExplainProduct(const Options& options) {
  const Host host = LibraryHost();
  if (options.target.empty() && !host.error.empty()) throw std::runtime_error(host.error);
  const Target& target = options.target.empty() ? host.target : ParseTarget(options.target);
  const NamedProblem named = MakeProblem(ParseTypes(options.types),
                                         ParseShape(options.shape, false), target, options.packed);
  const Problem& problem = named.problem;
  const Plan plan =
      MakePlan(problem, target, options.threads > 0 ? options.threads : host.default_threads);

  std::multimap<double, Plan> candidates;
  ForEachCandidate(problem, target, [&](const Candidate& each) {
    candidates.emplace(each.Cycles(), CompletePlan(each, 1));
  });
  Json weighed = Json::array();
  for (const auto& [cycles, each] : candidates) weighed.push_back(CandidateJson(each));

  const Description words = Describe(plan);
  const int threads = plan.distribution.threads;
  return {{"shape", words.shape},
          {"types", words.types},
          {"target", target.name},
          {"intrinsic", words.intrinsic},
          {"tile", words.tile},
          {"blocks", words.blocks},
          {"a", words.a},
          {"b", words.b},
          {"k_splits", plan.blocking.depth_splits},
          {"threads", threads},
          {"chunks", Schedule(plan.distribution.multiplying, threads).Chunks()},
          {"scratch_bytes", threads * plan.scratch.thread_bytes + plan.scratch.shared_bytes},
          {"candidates", weighed}};
}

// These operations weigh no rivals, so the library's own line is all that there is to say.
std::string PlanOfLayer(const Options& options) {
  const innertile_type type = ParseTypes(options.types).b;
  const auto [m, n, k] = ParseShape(options.shape, false);
  if (options.operation.attention)
    return Explain(measure::Attention{type, m, n, k}, options.threads);
  if (options.operation.causal_conv)
    return Explain(measure::CausalConv{m, n, k, type}, options.threads);
  return Explain(measure::LinearAttention{.rule = options.operation.ChosenRule(),
                                          .tokens = m,
                                          .heads = n,
                                          .depth = k,
                                          .type = type},
                 options.threads);
}

void PrintCandidates(const Json& candidates) {
  fmt::print(
      "\nIt is the cheapest of {} that were weighed. Estimated cycles on one core, in percent of "
      "its {:.0f}:\n\n",
      candidates.size(), candidates[0]["cycles"]["total"].get<double>());
  fmt::print("{:>9}{:>9}{:>9}{:>9}{:>9}{:>9}  plan\n", "total", "multiply", "pack A", "pack B",
             "store", "memory");
  for (size_t i = 0; i < std::min(candidates.size(), kMostRivalsShown + 1); ++i) {
    for (const Json& part : candidates[i]["cycles"]) {
      fmt::print("{:>9.1f}",
                 100 * part.get<double>() / candidates[0]["cycles"]["total"].get<double>());
    }
    fmt::print(" ");
    for (const char* name : {"intrinsic", "tile", "a", "b"}) {
      fmt::print(" {}={}", name, candidates[i][name].get<std::string>());
    }
    fmt::print("\n");
  }
}

void Print(const Json& explanation) {
  for (const auto& [name, value] : explanation.items()) {
    if (value.is_array()) continue;
    fmt::print("{:<15}{}\n", name, value.is_string() ? value.get<std::string>() : value.dump());
  }
  PrintCandidates(explanation["candidates"]);
}

}  // namespace

void AddExplainCommand(CLI::App& app) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("explain", "Show the plan for a problem, and why it won");
  command.add_option("--types", options->types, "Such as f32, bf16, i8 or q4_k")->required();
  command.add_option("--shape", options->shape, "MxNxK")->required();
  CLI::Option* target =
      command.add_option("--target", options->target, "A CPU by LLVM's name; default: this one");
  command.add_option("--threads", options->threads, "Default: as for matmul")
      ->check(CLI::Range(1, kMostThreads));
  CLI::Option* packed = command.add_flag("--packed", options->packed, "B is packed ahead of time");
  options->operation.AddFlags(command, {target, packed});
  command.add_flag("--json", options->json, "Print JSON, with every candidate");
  command.callback([options] {
    if (!options->operation.IsProduct()) {
      const std::string plan = PlanOfLayer(*options);
      fmt::print("{}\n", options->json ? Json{{"plan", plan}}.dump(2) : plan);
      return;
    }
    const Json explanation = ExplainProduct(*options);
    if (options->json) {
      fmt::print("{}\n", explanation.dump(2));
    } else {
      Print(explanation);
    }
  });
}

}  // namespace innertile::tools
