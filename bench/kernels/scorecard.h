// A suite's table: a row for each product, its verdict, and the verdict on the whole target.
#ifndef INNERTILE_BENCH_SCORECARD_H_
#define INNERTILE_BENCH_SCORECARD_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "measure/statistics.h"
#include "measure/table.h"
#include "measure/workload.h"
#include "suites.h"

namespace innertile::bench {

// The worse verdict is the greater, so several conditions combine with std::max.
struct Verdict {
  enum class Grade : uint8_t { kMet, kNotJudged, kMissed };

  Grade grade;
  double of_target = std::numeric_limits<double>::infinity();  // the figure over its target

  bool operator<(const Verdict& other) const {
    return grade != other.grade ? grade < other.grade : of_target > other.of_target;
  }
};

inline constexpr Verdict kMet = {Verdict::Grade::kMet};
inline constexpr Verdict kNotJudged = {Verdict::Grade::kNotJudged};
inline constexpr Verdict kMissed = {Verdict::Grade::kMissed, 0};

inline Verdict AtLeast(const measure::Summary& ratio, double target) {
  if (target == 0) return kMet;
  return {ratio.median >= target ? kMet.grade : kMissed.grade, ratio.median / target};
}

struct Outcome {
  std::vector<measure::Cell> cells;
  Verdict verdict = kNotJudged;
  std::optional<measure::Summary> ratio;  // enters the geometric mean
  std::string plan;
  std::string note;  // goes below the table
};

struct Target {
  std::string id;
  std::string subject;
  std::string condition;
  std::vector<std::string> columns;  // those between the shape and the verdict
  double geometric_mean = 0;         // 0 for no such condition
  double share_to_meet = 1;          // of the judged rows
  bool for_any_threads = false;
};

// What innertile_explain() says, without what a row shows already.
std::string BriefPlan(const std::string& plan);

struct Case {
  std::string types;
  std::string shape;
  std::function<Outcome()> measure;
};

// Measures each case and reports the table. An exception, such as for a wrong result, fails its
// own row and in the end the run.
void Score(const Context& context, const Target& usual, const std::vector<Case>& cases);

using Measurement = std::function<Outcome(const measure::Product&)>;
void Score(const Context& context, const Target& target,
           const std::vector<measure::Product>& products, const Measurement& measurement);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_SCORECARD_H_
