// Innertile beside other libraries. bench/run installs them, builds this program and runs it.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include "baseline.h"
#include "common/arguments.h"
#include "innertile/innertile.h"
#include "measure/machine.h"
#include "measure/system.h"
#include "report.h"
#include "suites.h"
#include "sweep.h"

namespace innertile::bench {
namespace {

struct Suite {
  const char* id;
  void (*run)(const Context&);
  bool on_one_thread = true;  // too, unless --threads says otherwise
};

constexpr auto kSuites = std::to_array<Suite>(
    {{"D1", RunD1},        {"D2", RunD2},        {"D3", RunD3},        {"D4", RunD4},
     {"D5", RunD5},        {"D7", RunD7},        {"D8", RunD8},        {"D9", RunD9},
     {"Q1", RunQ1},        {"Q2", RunQ2},        {"Q3", RunQ3},        {"Q4", RunQ4},
     {"Q6", RunQ6},        {"Q7", RunQ7, false}, {"Q8", RunQ8, false}, {"A1", RunA1, false},
     {"A2", RunA2, false}, {"R1", RunR1, false}, {"R2", RunR2, false}, {"R3", RunR3, false},
     {"S1", RunS1},        {"S2", RunS2},        {"S3", RunS3},        {"S5", RunS5, false},
     {"S6", RunS6},        {"S7", RunS7, false}, {"W1", RunW1, false}, {"W2", RunW2, false},
     {"W3", RunW3, false}, {"W4", RunW4, false}});

// These time plain calls of the C interface, which another build can take too.
constexpr auto kSuitesForBaseline =
    std::to_array<std::string_view>({"D1", "D2", "D3", "D4", "D8", "D9", "Q1", "Q2", "Q3", "Q4",
                                     "Q6", "Q7", "Q8", "A1", "A2", "W1", "W2", "W4"});

struct Options {
  std::vector<std::string> suites;
  std::vector<std::string> types;
  std::string shape;
  std::string problem;
  std::string baseline;
  uint64_t seed = 1;
  int count = 0;
  std::vector<int> threads;
  int rounds = 0;
  std::string json;
  Printing printing;
  std::vector<std::string> saved_runs;
};

void AddOptions(CLI::App& app, Options& options) {
  std::vector<std::string> ids = {"D", "Q", "A", "R", "S", "W"};
  for (const Suite& suite : kSuites) ids.emplace_back(suite.id);
  app.add_option("--suite", options.suites, "Suites or their families, such as D2,Q (default: all)")
      ->delimiter(',')
      ->transform(CLI::IsMember(ids, CLI::ignore_case));
  app.add_option("--types", options.types, "Types, such as f32,q4_0, in place of each suite's own")
      ->delimiter(',');
  app.add_option("--shape", options.shape, "MxNxK, in place of each suite's own shapes");
  app.add_option("--problem", options.problem,
                 "One row of the sweep, such as 'f32 5x60x7 NT 8/7/61' (default suites: W1,W2)")
      ->excludes("--types", "--shape");
  app.add_option("--baseline", options.baseline,
                 "Another build's libinnertile.so, to compare with in place of the peers");
  app.add_option("--seed", options.seed, "Of the random problems (default: 1)");
  app.add_option("--count", options.count, "Of the random problems (default: 200, and 48 in W3)")
      ->check(CLI::Range(1, 100'000));
  app.add_option("--threads", options.threads, "Thread counts (default: 2, then 1 for D and Q)")
      ->delimiter(',')
      ->check(CLI::Range(1, 256));
  app.add_option("--rounds", options.rounds, "Rounds for each cell (default: 3 to 9, by length)")
      ->check(CLI::Range(1, 1000));
  app.add_option("--json", options.json, "Save the results in this file")->take_last();
  app.add_flag("--plans", options.printing.plans, "Show each cell's plan");
  app.add_option("--worst", options.printing.worst, "Rows of the closing ranking (default: 25)");
  app.add_option("--print", options.saved_runs, "Print saved results, and measure nothing");
}

// Read by the peers as they start.
void SetPeerEnvironment() {
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  // Their threads spin from one call to the next, and sleep a few milliseconds after a turn.
  setenv("OPENBLAS_THREAD_TIMEOUT", "23", 1);  // 2^23 cycles
  setenv("KMP_BLOCKTIME", "3", 1);
  // Binding would pin this thread, and with it every pool that starts later.
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "KMP_AFFINITY", "OMP_WAIT_POLICY"}) {
    unsetenv(name);
  }
}

// Only these can lay out operands as the problem says.
void ChooseSuitesForProblem(Options& options) {
  if (options.suites.empty()) options.suites = {"W1", "W2"};
  for (const std::string& name : options.suites) {
    if (name != "W1" && name != "W2" && name != "W3" && name != "S5") {
      throw std::runtime_error("--problem is for W1, W2, W3 and S5; for " + name +
                               ", use --types and --shape");
    }
  }
}

void ApplyFilters(const Options& options, Context& context) {
  for (const std::string& name : options.types) context.types.push_back(tools::ParseTypes(name));
  if (!options.shape.empty()) context.shape = tools::ParseShape(options.shape, false);
  if (options.problem.empty()) return;
  const measure::Product& p = context.problem.emplace(ParseProblem(options.problem));
  context.types = {{p.a, p.b, measure::ResultType(p)}};
  context.shape = {p.m, p.n, p.k};
}

int Run(Options options) {
  for (const std::string& path : options.saved_runs) PrintSavedReport(path, options.printing);
  if (!options.saved_runs.empty()) return 0;

  if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
  if (!options.problem.empty()) ChooseSuitesForProblem(options);
  SetPeerEnvironment();
  Report report(options.json, options.printing);
  for (const int threads : options.threads.empty() ? std::vector{2, 1} : options.threads) {
    measure::Machine machine(threads);
    Context context = {.seed = options.seed,
                       .count = options.count,
                       .rounds = {.rounds = options.rounds},
                       .threads = threads,
                       .machine = machine,
                       .report = report};
    ApplyFilters(options, context);
    if (!options.baseline.empty()) context.baseline = LoadBaseline(options.baseline);
    for (const Suite& suite : kSuites) {
      if (options.threads.empty() && threads == 1 && !suite.on_one_thread) continue;
      if (context.baseline && std::ranges::count(kSuitesForBaseline, suite.id) == 0) continue;
      const auto names_it = [&](const std::string& name) {
        return std::string_view(suite.id).starts_with(name);
      };
      if (options.suites.empty() || std::ranges::any_of(options.suites, names_it)) {
        suite.run(context);
      }
    }
  }
  if (report.empty()) {
    throw std::runtime_error("the chosen suites have no cell for these types, shape and threads");
  }
  report.Finish();
  return report.failed() ? 1 : 0;
}

}  // namespace
}  // namespace innertile::bench

int main(int argc, char** argv) {
  CLI::App app("Measures Innertile beside other libraries; see docs/benchmarking.md.", "bench/run");
  innertile::bench::Options options;
  innertile::bench::AddOptions(app, options);
  CLI11_PARSE(app, argc, argv);
  try {
    return innertile::bench::Run(options);
  } catch (const std::exception& error) {
    innertile::measure::ShowProgress("");
    fmt::print(stderr, "bench: {}\n", error.what());
    return 1;
  }
}
