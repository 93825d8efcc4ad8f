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

#include "common/arguments.h"
#include "innertile/innertile.h"
#include "measure/machine.h"
#include "measure/system.h"
#include "report.h"
#include "suites.h"

namespace innertile::bench {
namespace {

struct Suite {
  const char* id;
  void (*run)(const Context&);
};

constexpr auto kSuites = std::to_array<Suite>({{"D1", RunD1},
                                               {"D2", RunD2},
                                               {"D3", RunD3},
                                               {"D4", RunD4},
                                               {"D5", RunD5},
                                               {"D6", RunD6},
                                               {"D7", RunD7},
                                               {"Q1", RunQ1},
                                               {"Q2", RunQ2},
                                               {"Q3", RunQ3},
                                               {"Q4", RunQ4},
                                               {"Q5", RunQ5},
                                               {"S1", RunS1},
                                               {"S2", RunS2},
                                               {"S3", RunS3}});

struct Options {
  std::vector<std::string> suites;
  std::vector<std::string> types;
  std::string shape;
  std::vector<int> threads = {2, 1};
  int rounds = 0;
  std::string json;
  bool plans = false;
  std::vector<std::string> saved_runs;
};

void AddOptions(CLI::App& app, Options& options) {
  std::vector<std::string> ids = {"D", "Q", "S"};
  for (const Suite& suite : kSuites) ids.emplace_back(suite.id);
  app.add_option("--suite", options.suites, "Suites or their families, such as D2,Q (default: all)")
      ->delimiter(',')
      ->transform(CLI::IsMember(ids, CLI::ignore_case));
  app.add_option("--types", options.types, "Types, such as f32,q4_0, in place of each suite's own")
      ->delimiter(',');
  app.add_option("--shape", options.shape, "MxNxK, in place of each suite's own shapes");
  app.add_option("--threads", options.threads, "Thread counts (default: 2,1)")
      ->delimiter(',')
      ->check(CLI::Range(1, 256));
  app.add_option("--rounds", options.rounds, "Rounds for each cell (default: 3 to 9, by length)")
      ->check(CLI::Range(1, 1000));
  app.add_option("--json", options.json, "Save the results in this file")->take_last();
  app.add_flag("--plans", options.plans, "Show each cell's plan");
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

int Run(const Options& options) {
  for (const std::string& path : options.saved_runs) PrintSavedReport(path, options.plans);
  if (!options.saved_runs.empty()) return 0;

  if (innertile_target() == nullptr) throw std::runtime_error(innertile_last_error());
  SetPeerEnvironment();
  Report report(options.json, options.plans);
  for (const int threads : options.threads) {
    measure::Machine machine(threads);
    Context context = {.rounds = {.rounds = options.rounds},
                       .threads = threads,
                       .machine = machine,
                       .report = report};
    for (const std::string& name : options.types) context.types.push_back(tools::ParseTypes(name));
    if (!options.shape.empty()) context.shape = tools::ParseShape(options.shape, false);
    for (const Suite& suite : kSuites) {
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
