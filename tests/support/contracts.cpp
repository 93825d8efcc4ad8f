#include "support/contracts.h"

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstdint>
#include <string_view>
#include <vector>

#include "support/element.h"
#include "support/product.h"

namespace innertile::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

struct Spoiler {
  std::string_view field;
  void (*spoil)(innertile_problem&);
};

constexpr auto kSpoilers = std::to_array<Spoiler>({
    {"size", [](innertile_problem& p) { p.size -= 8; }},
    {"m", [](innertile_problem& p) { p.m = -1 - p.m; }},
    {"n", [](innertile_problem& p) { p.n = INT64_MAX; }},
    {"k", [](innertile_problem& p) { p.k = INT64_MIN; }},
    {"a.type", [](innertile_problem& p) { p.a.type += 100; }},
    {"c.type", [](innertile_problem& p) { p.c.type = INNERTILE_Q8_0; }},
    {"activation", [](innertile_problem& p) { p.activation = -1; }},
    {"batch_rank", [](innertile_problem& p) { p.batch_rank = 9; }},
    {"threads", [](innertile_problem& p) { p.threads = INT32_MIN; }},
});

int64_t AnySize(Choices& choose) {
  return choose.OneIn(40) ? 0 : choose.Between(1, choose.OneOf(std::array{4, 30, 140, 140, 2300}));
}

Shape AnyShape(Choices& choose) {
  Shape shape = {AnySize(choose), AnySize(choose), AnySize(choose)};
  // Long enough to be split among threads.
  if (choose.OneIn(25)) shape.k = choose.Between(2300, 40000);
  // Keeps the oracle quick.
  shape.m = std::min(shape.m, 1 + (1'000'000 / ((shape.n + 1) * (shape.k + 16))));
  shape.n = std::min(shape.n, 1 + (300'000 / (shape.k + 1)));
  return shape;
}

Case AnyCase(Choices& choose) {
  Case spec = {.types = choose.OneOf(choose.OneIn(2) ? AllTypes() : KernelTypes()),
               .shape = AnyShape(choose),
               .a = AnyLayout(choose, true),
               .b = AnyLayout(choose, true),
               .c = AnyLayout(choose, false),
               .alpha = choose.OneOf(std::array{1.0, 1.0, 1.0, -1.0, 2.0, 3.0, 0.0}),
               .beta = choose.OneOf(std::array{0.0, 0.0, 1.0, -2.0}),
               .scale = choose.OneIn(3),
               .bias = choose.OneIn(3),
               .packed = choose.OneIn(2),
               .in_place = choose.OneIn(3),
               .threads = static_cast<int32_t>(choose.Between(1, 9)),
               .way = choose.OneOf(kWays),
               .values = choose.OneIn(2) ? Values::kRandom : Values::kExact,
               .seed = static_cast<uint64_t>(choose.Between(1, 1000))};
  while (spec.batch.size() < 2 && choose.OneIn(4)) spec.batch.push_back(choose.Between(1, 3));
  if (choose.OneIn(3)) {
    const bool whole = spec.types.c == INNERTILE_I32;
    spec.activation = static_cast<innertile_activation>(choose.Between(
        INNERTILE_ACTIVATION_RELU, whole ? INNERTILE_ACTIVATION_RELU : INNERTILE_ACTIVATION_SILU));
  }
  return spec;
}

[[gnu::noinline]] void FillTheStackBelow(uint64_t pattern) {
  std::array<volatile uint64_t, 6000> stack;
  for (volatile uint64_t& word : stack) word = pattern;
}

// NumPy, through BLAS, turns these flags into warnings. Scratch and stack hold signalling NaNs, so
// that arithmetic on a lane that nothing has written raises one.
AssertionResult RaisesNoFalseAlarm(Product& product) {
  const Case& spec = product.spec;
  const bool is_blas = spec.activation == INNERTILE_ACTIVATION_NONE && !IsInteger(spec.types.a) &&
                       SizeOf(spec.types.c) >= 4;
  if (!is_blas) return AssertionSuccess();
  const uint64_t nans = spec.types.c == INNERTILE_F64 ? 0x7FF4000000000000 : 0x7FA000007FA00000;
  const innertile_problem problem = product.Start();
  size_t bytes = 0;
  if (AssertionResult result = Succeeded(innertile_job_size(&problem, &bytes)); !result) {
    return result;
  }
  std::vector<uint64_t> scratch((bytes / sizeof nans) + 1, nans);
  innertile_job* job = nullptr;
  std::feclearexcept(FE_ALL_EXCEPT);
  const innertile_status status = innertile_job_prepare(&problem, scratch.data(), bytes, &job);
  FillTheStackBelow(nans);
  innertile_job_work(job);
  const int raised = std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  return raised == 0 ? Succeeded(status) : AssertionFailure() << "raised exceptions " << raised;
}

AssertionResult RowHasTheSameBitsAlone(Product& product, int64_t row, const Bytes& together) {
  innertile_problem problem = product.Start();
  problem.m = 1;
  problem.a.data = product.a.Address(row, 0);
  problem.c.data = product.c.Address(row, 0);
  if (AssertionResult result = Succeeded(Multiply(problem)); !result) return result;
  const Bytes alone = product.c.Bits();
  const int64_t length = problem.n * SizeOf(problem.c.type);
  for (int64_t at = row * length; at < std::ssize(alone); at += product.spec.shape.m * length) {
    if (!std::equal(&alone[at], &alone[at] + length, &together[at])) {
      return AssertionFailure() << "row " << row << " has other bits alone";
    }
  }
  return AssertionSuccess();
}

AssertionResult KeepsTheContracts(Choices& choose, Product& product) {
  const innertile_problem problem = product.Start();
  AssertionResult result = RefusesAnySpoiledField(choose, problem, product.spec.way,
                                                  [&] { return product.IsUntouched(); });
  if (result) result = ShowsItsPlan(problem);
  if (result) result = product.Verify();
  const Bytes bits = product.c.Bits();
  product.spec.threads = 1;
  product.spec.way = Way::kMatmul;
  if (result) result = RaisesNoFalseAlarm(product);
  if (result) result = SameBits(product.ResultBits(), bits) << " on one thread";
  if (result && product.spec.packed && !bits.empty()) {
    result = RowHasTheSameBitsAlone(product, choose.Between(0, problem.m - 1), bits);
  }
  return result;
}

}  // namespace

Layout AnyLayout(Choices& choose, bool input) {
  const auto sign = [&] { return choose.OneIn(6) ? (input && choose.OneIn(3) ? 0 : -1) : 1; };
  return {.transposed = choose.OneIn(2),
          .step = choose.OneIn(6) ? choose.Between(2, 3) : 1,
          .gap = choose.OneIn(2) ? choose.Between(1, 9) : 0,
          .row_sign = sign(),
          .column_sign = sign(),
          .batch_sign = choose.OneIn(4) ? -1 : 1,
          .broadcast = input ? static_cast<uint32_t>(choose.Between(0, 3)) : 0,
          .misalign = choose.OneIn(4) ? static_cast<int>(choose.Between(1, 7)) : 0,
          .edge = choose.OneIn(2) ? Edge::kStart : Edge::kEnd};
}

AssertionResult RefusesAnySpoiledField(Choices& choose, innertile_problem problem, Way way,
                                       const std::function<bool()>& c_is_untouched) {
  const Spoiler spoiler = choose.OneOf(kSpoilers);
  spoiler.spoil(problem);
  AssertionResult result = Refused(Multiply(problem, way), spoiler.field);
  if (c_is_untouched()) return result;
  return AssertionFailure() << "C was written in spite of a bad " << spoiler.field;
}

AssertionResult ShowsItsPlan(const innertile_problem& problem) {
  const char* text = nullptr;
  if (AssertionResult result = Succeeded(innertile_explain(&problem, &text)); !result)
    return result;
  const std::string_view line = text;
  const bool may_be_idle = problem.m == 0 || problem.n == 0 ||
                           (problem.beta == 1 && (problem.k == 0 || problem.alpha == 0));
  const bool shows = line.find(" intrinsic=") != std::string_view::npos ||
                     (may_be_idle && line == "nothing to compute");
  if (shows && line.find('\n') == std::string_view::npos) return AssertionSuccess();
  return AssertionFailure() << "the plan is shown as " << line;
}

AssertionResult AnyDenseProductKeepsTheContracts(Choices& choose) {
  const Case spec = AnyCase(choose);
  Product product(spec);
  AssertionResult result = KeepsTheContracts(choose, product);
  if (!result) result << "\nin " << spec;
  return result;
}

}  // namespace innertile::test
