// The parsers of --types and --shape refuse a text, or give a problem that can be planned. The
// input is the types, a newline and the shape.
#include "common/arguments.h"

#include <algorithm>

#include "common/named_problem.h"
#include "common/text.h"
#include "fuzzing.h"
#include "plan/plan.h"

using namespace innertile;         // NOLINT(google-build-using-namespace)
using namespace innertile::test;   // NOLINT(google-build-using-namespace)
using namespace innertile::tools;  // NOLINT(google-build-using-namespace)

namespace {

void CheckSpelling(const Shape& shape) {
  const auto spell = [](int64_t size) { return size == kDynamic ? "?" : std::to_string(size); };
  const Shape again =
      ParseShape(spell(shape.m) + "x" + spell(shape.n) + "x" + spell(shape.k), true);
  Require(again.m == shape.m && again.n == shape.n && again.k == shape.k, "shapes read back");
}

void CheckPlan(const OperandTypes& types, const Shape& shape, size_t variant) {
  const Target& target = Targets()[variant / 2 % Targets().size()];
  const NamedProblem named = MakeProblem(types, shape, target, variant % 2 == 1);
  const Plan plan = MakePlan(named.problem, target, 4);
  Require(plan.distribution.threads >= 1 && plan.distribution.multiplying.units >= 1,
          "a plan has work");
  Require(plan.scratch.thread_bytes <= MostThreadScratch(target), "its scratch is bounded");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view text(data, size);
  const std::string shown = Printable(text);
  Require(std::ranges::none_of(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }) &&
              Printable(shown) == shown,
          "text is shown without control characters");

  const size_t newline = text.find('\n');
  const std::string_view shape_text = text.substr(newline + 1);
  OperandTypes types = {};
  Shape shape = {};
  const bool has_types = Accepts([&] { types = ParseTypes(text.substr(0, newline)); });
  if (!Accepts([&] { shape = ParseShape(shape_text, true); })) return 0;
  CheckSpelling(shape);
  const bool is_static = std::min({shape.m, shape.n, shape.k}) >= 0;
  Require(Accepts([&] { ParseShape(shape_text, false); }) == is_static, "only ? is dynamic");
  if (has_types && is_static) Accepts([&] { CheckPlan(types, shape, size); });
  return 0;
}
