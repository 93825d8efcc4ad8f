#include "measure/rounds.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <optional>

#include "measure/system.h"

namespace innertile::measure {
namespace {

constexpr double kLongCallSeconds = 0.02;
constexpr double kCalibrationSeconds = 0.003;

// Warms the contender up on the way.
double SecondsPerCall(const Contender& contender) {
  if (contender.seconds_per_call > kLongCallSeconds) return contender.seconds_per_call;
  if (contender.seconds_per_call == 0) {
    const double first = TimeTurn(contender, 1);
    if (first > kLongCallSeconds) return first;
  }
  for (int64_t calls = 1;;) {
    const double seconds = std::max(TimeTurn(contender, calls), 1e-9);
    const double each = seconds / static_cast<double>(calls);
    // A few calls may have spent most of their time waking threads.
    if (seconds > kLongCallSeconds || (seconds > kCalibrationSeconds && calls > 1)) return each;
    calls = std::max<int64_t>(2 * calls, std::llround(1.5 * kCalibrationSeconds / each));
  }
}

}  // namespace

double TimeTurn(const Contender& contender, int64_t calls) {
  WaitForOtherThreadsToSleep();
  if (contender.before) contender.before();
  const auto start = std::chrono::steady_clock::now();
  contender.run(calls);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (contender.after) contender.after();
  return elapsed.count();
}

std::vector<Samples> Alternate(const std::vector<Contender>& contenders,
                               const RoundOptions& options) {
  std::vector<int64_t> calls;
  double turn_seconds = options.turn_seconds;
  double round_seconds = 0;
  for (const Contender& contender : contenders) {
    const double each = SecondsPerCall(contender);
    if (calls.empty()) turn_seconds = std::max(turn_seconds, each);
    calls.push_back(std::max<int64_t>(1, std::llround(turn_seconds / each)));
    round_seconds += each * static_cast<double>(calls.back());
  }

  std::vector<Samples> rates(contenders.size());
  if (contenders.empty()) return rates;
  // An odd count makes the median a figure that was measured.
  const int fitting = static_cast<int>(std::clamp(options.seconds / round_seconds, 3.0, 9.0));
  const int rounds = options.rounds > 0 ? options.rounds : fitting + 1 - (fitting % 2);
  // Only now, when every contender has started its threads: they inherit their starter's CPUs.
  std::optional<SeparateCpus> separate;
  if (options.separate_cpus) separate.emplace();
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      const double work = contenders[i].work * static_cast<double>(calls[i]);
      rates[i].push_back(work / TimeTurn(contenders[i], calls[i]));
    }
  }
  return rates;
}

}  // namespace innertile::measure
