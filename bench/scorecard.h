// A suite's table: a row for each product, its verdict, and the verdict on the whole target.
#ifndef INNERTILE_BENCH_SCORECARD_H_
#define INNERTILE_BENCH_SCORECARD_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "measure/statistics.h"
#include "measure/table.h"
#include "measure/workload.h"
#include "suites.h"

namespace innertile::bench {

// In order of severity: several conditions combine with std::max.
enum class Verdict : uint8_t { kMet, kNotJudged, kMissed };

inline Verdict AtLeast(const measure::Summary& ratio, double target) {
  return ratio.median >= target ? Verdict::kMet : Verdict::kMissed;
}

struct Outcome {
  std::vector<measure::Cell> cells;
  Verdict verdict = Verdict::kNotJudged;
  std::optional<measure::Summary> ratio;  // enters the geometric mean
  std::string plan;
};

struct Target {
  std::string id;
  std::string subject;
  std::string condition;
  std::vector<std::string> columns;  // those between the shape and the verdict
  double geometric_mean = 0;         // 0 for no such condition
};

using Measurement = std::function<Outcome(const measure::Product&)>;

// Measures each product and reports the table. An exception, such as for a wrong result, fails
// its own row and in the end the run.
void Score(const Context& context, const Target& target,
           const std::vector<measure::Product>& products, const Measurement& measurement);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_SCORECARD_H_
