// W3. Times the plans that the cost model passed over.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "comparison.h"
#include "internals.h"
#include "sweep.h"

namespace innertile::bench {
namespace {

using measure::Contender;
using measure::Text;

constexpr int kRandomProblems = 48;
constexpr int kRandomForEachBatch = 4;
constexpr size_t kFinalists = 2;
constexpr double kLongCallSeconds = 0.02;
constexpr double kHopelessFactor = 2;

std::vector<measure::Product> Sample(const Context& context) {
  std::vector<measure::Product> products = RandomProducts(context, kRandomProblems);
  std::vector<measure::Product> batches = BatchProducts(context);
  std::mt19937_64 random(context.seed);
  const int count = context.count > 0 ? context.count : kRandomProblems;
  for (int i = 0; i < count && !batches.empty(); i += kRandomForEachBatch) {
    const auto pick = batches.begin() + static_cast<ptrdiff_t>(random() % batches.size());
    products.push_back(*pick);
    batches.erase(pick);
  }
  return products;
}

// Each plan's speed over the chosen one's. A long call that is far behind is timed only once.
std::vector<double> Screen(const std::vector<Contender>& plans) {
  const double hopeless = std::max(kLongCallSeconds, kHopelessFactor * plans[0].seconds_per_call);
  std::vector<Contender> timed;
  for (const Contender& plan : plans) {
    if (plan.seconds_per_call <= hopeless) timed.push_back(plan);
  }
  const auto rates = measure::Alternate(timed, {.rounds = 3, .turn_seconds = 0.003});
  std::vector<double> speeds;
  speeds.reserve(plans.size());
  for (size_t next = 0; const Contender& plan : plans) {
    speeds.push_back(plan.seconds_per_call <= hopeless
                         ? measure::Ratio(rates[next++], rates[0]).median
                         : plans[0].seconds_per_call / plan.seconds_per_call);
  }
  return speeds;
}

Outcome CompareWithRivals(const Context& context, const measure::Product& product) {
  measure::Workload workload(product);
  const measure::Reference reference = MakeReference(context, workload);
  Candidates candidates(workload, context.threads);
  std::vector<Contender> plans;
  for (const Plan& plan : candidates.plans()) {
    RequireCorrect(reference, plans.emplace_back(candidates.MakeContender(plan)));
  }
  const auto name = [&](size_t i) { return BriefPlan(plans[i].name); };
  const auto estimate = [&](size_t i) {
    return fmt::format("{:.0f}", candidates.plans()[i].Cycles());
  };

  // The fastest of many noisy figures is too high, so the leaders meet again in fresh rounds.
  const std::vector<double> speeds = Screen(plans);
  std::vector<size_t> order(plans.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin() + 1, order.end(),
            [&](size_t a, size_t b) { return speeds[a] > speeds[b]; });
  order.resize(std::min(order.size(), 1 + kFinalists));
  std::vector<Contender> finalists;
  finalists.reserve(order.size());
  for (const size_t i : order) finalists.push_back(plans[i]);
  const auto rates = measure::Alternate(
      finalists, {.rounds = context.rounds.rounds, .seconds = 0.3, .turn_seconds = 0.01});

  size_t best = 0;
  measure::Summary of_best = {1, 1, 1};
  for (size_t i = 1; i < order.size(); ++i) {
    const measure::Summary ratio = measure::Ratio(rates[0], rates[i]);
    if (ratio.median < of_best.median) best = order[i], of_best = ratio;
  }
  Outcome outcome = {.cells = {Text(std::to_string(plans.size())), measure::Billions(rates[0]),
                               measure::Percent(of_best), Text(name(0)), Text(estimate(0)),
                               Text(best == 0 ? "the same" : name(best)), Text(estimate(best))},
                     .verdict = AtLeast(of_best, 0.95),
                     .plan = plans[0].name};
  for (size_t i = 0; context.problem && i < plans.size(); ++i) {
    outcome.note += fmt::format("- {}: estimated at {} cycles, screened at {:.2f}× the chosen\n",
                                name(i), estimate(i), speeds[i]);
  }
  return outcome;
}

}  // namespace

void RunW3(const Context& context) {
  const Target target = {
      .id = "W3",
      .subject = fmt::format("the chosen plan against its rivals, seed {}", context.seed),
      .condition = "within 5% of the best plan for 95% of problems",
      .columns = {"plans", "Gop/s", "of best", "chosen", "cycles", "best", "its cycles"},
      .share_to_meet = 0.95};
  Score(context, target, Sample(context),
        [&](const measure::Product& product) { return CompareWithRivals(context, product); });
}

}  // namespace innertile::bench
