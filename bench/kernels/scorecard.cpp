#include "scorecard.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "baseline.h"
#include "measure/system.h"

namespace innertile::bench {
namespace {

using measure::Text;

constexpr int kTargetThreads = 2;

const char* Word(Verdict verdict) {
  if (verdict.grade == kNotJudged.grade) return "not judged";
  return verdict.grade == kMet.grade ? "met" : "MISSED";
}

std::string Conclusion(const Context& context, const Target& target,
                       const std::vector<Verdict>& verdicts, const measure::Samples& ratios) {
  const auto met = std::ranges::count(verdicts, kMet.grade, &Verdict::grade);
  const auto missed = std::ranges::count(verdicts, kMissed.grade, &Verdict::grade);
  const auto not_judged = std::ranges::count(verdicts, kNotJudged.grade, &Verdict::grade);
  Verdict overall = met > 0 ? kMet : kNotJudged;
  const double share =
      missed == 0 ? 1 : static_cast<double>(met) / static_cast<double>(met + missed);
  if (share < target.share_to_meet) overall = kMissed;

  std::string details = fmt::format("{} met, {} missed", met, missed);
  if (target.share_to_meet < 1) details += fmt::format(": {:.0f}%", std::floor(100 * share));
  if (not_judged > 0) details += fmt::format(", {} not judged", not_judged);
  if (target.geometric_mean > 0 && !ratios.empty()) {
    const double mean = measure::GeometricMean(ratios);
    details += fmt::format("; geometric mean {:.2f}× over {}", mean, ratios.size());
    if (mean < target.geometric_mean) overall = kMissed;
  }
  if (!context.types.empty() || context.shape || context.count > 0)
    details += "; chosen cells only";
  if (context.threads != kTargetThreads && !target.for_any_threads) {
    details += "; targets are set for two threads";
  }
  return fmt::format("Target: {}. Verdict: **{}** ({}).", target.condition, Word(overall), details);
}

}  // namespace

std::string BriefPlan(const std::string& plan) {
  const size_t tile = plan.find("tile=");
  return tile == std::string::npos ? plan : plan.substr(tile);
}

void Score(const Context& context, const Target& target,
           const std::vector<measure::Product>& products, const Measurement& measurement) {
  std::vector<Case> cases;
  cases.reserve(products.size());
  for (const measure::Product& product : products) {
    cases.push_back({measure::TypesName(product), measure::ShapeName(product), [&] {
                       return context.baseline ? AgainstBaseline(context, product)
                                               : measurement(product);
                     }});
  }
  Score(context, target, cases);
}

void Score(const Context& context, const Target& usual, const std::vector<Case>& cases) {
  if (cases.empty()) return;
  const Target target = context.baseline ? BaselineTarget(usual) : usual;
  measure::Table table = {.title = fmt::format("{}: {}, {} thread{}", target.id, target.subject,
                                               context.threads, context.threads == 1 ? "" : "s"),
                          .columns = {"types", "M×N×K"}};
  table.columns.insert(table.columns.end(), target.columns.begin(), target.columns.end());
  table.columns.emplace_back("verdict");

  std::vector<Verdict> verdicts;
  measure::Samples ratios;
  for (const auto& [types, shape, measure_case] : cases) {
    measure::ShowProgress(
        fmt::format("{} {}/{}: {} {}", target.id, verdicts.size() + 1, cases.size(), types, shape));
    Outcome outcome;
    try {
      outcome = measure_case();
    } catch (const std::exception& error) {
      outcome = {.cells = {target.columns.size(), Text("failed")}, .verdict = kMissed};
      table.notes.push_back(fmt::format("FAILED, {} {}: {}", types, shape, error.what()));
      context.report.NoteFailure();
    }
    measure::Row row = {.cells = {Text(types), Text(shape)}, .plan = outcome.plan};
    if (outcome.verdict.grade != kNotJudged.grade && std::isfinite(outcome.verdict.of_target)) {
      row.of_target = outcome.verdict.of_target;
    }
    if (!outcome.note.empty()) table.notes.push_back(outcome.note);
    row.cells.insert(row.cells.end(), outcome.cells.begin(), outcome.cells.end());
    row.cells.push_back(Text(Word(outcome.verdict)));
    table.rows.push_back(std::move(row));
    verdicts.push_back(outcome.verdict);
    if (outcome.ratio) ratios.push_back(outcome.ratio->median);
  }
  table.notes.push_back(Conclusion(context, target, verdicts, ratios));
  context.report.Add(std::move(table));
}

}  // namespace innertile::bench
