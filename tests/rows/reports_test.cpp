// What explanations, verbose lines and traces say of the three operations.
#include <gtest/gtest.h>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "rows/layers.h"
#include "support/process.h"

namespace innertile::test {
namespace {

void CallEachByName() {
  RecurrenceLayer recurrence({.heads = 4, .key_heads = 2});
  innertile_linear_attention_problem first = recurrence.Start();
  first.name = "first";
  EXPECT_TRUE(Succeeded(Recur(first)));

  ConvolutionLayer convolution({});
  innertile_causal_conv_problem second = convolution.Start();
  second.name = "second";
  EXPECT_TRUE(Succeeded(Convolve(second, Way::kJobInTurn)));

  // With no gaps and no step that needs whole rows, these 11 rows of 37 are joined into one.
  const innertile_row_step step = {.operation = INNERTILE_ROW_SILU};
  innertile_rows_problem third = innertile_rows_problem_init();
  third.rows = second.tokens;
  third.columns = second.channels;
  third.x = second.x;
  third.out = second.out;
  third.steps = &step;
  third.step_count = 1;
  third.name = "third";
  EXPECT_TRUE(Succeeded(innertile_rows(&third)));
}

TEST(RecurrencePlans, NameTheRuleTheDecayAndThePlaceOfTheState) {
  const auto has = [](const RecurrenceCase& spec, const char* words) {
    const std::string plan = PlanOf(RecurrenceLayer(spec).Start());
    return testing::AssertionResult(plan.find(words) != std::string::npos) << plan;
  };
  EXPECT_TRUE(has({.keys = INNERTILE_BF16, .out = INNERTILE_F16}, " types=bf16,bf16,f32,f16 "));
  EXPECT_TRUE(has({}, " rule=delta decay=head "));
  EXPECT_TRUE(has({.rule = Rule::kStep, .decay = Decay::kByColumn}, " rule=plain decay=column "));
  EXPECT_TRUE(has({.decay = Decay::kNone}, " decay=none "));
  EXPECT_TRUE(has({}, " state=in_place "));
  EXPECT_TRUE(has({.state_order = Order::kTransposed}, " state=staged "));
  EXPECT_TRUE(has({.tokens = 0}, "nothing to compute"));
}

TEST(ProcessVerbose, PrintsOneLineForEachOperationOnRows) {
  InFreshProcess(
      [] {
        SetVariable("INNERTILE_VERBOSE", "1");
        CallEachByName();
      },
      "^innertile: name=\"first\" linear_attention tokens=5 heads=4/2 depth=32/16 [^\n]*us\n"
      "innertile: name=\"second\" causal_conv tokens=11 channels=37 taps=4 [^\n]*us\n"
      "innertile: name=\"third\" rows rows=1 columns=407 steps=silu,store [^\n]*us\n$");
}

TEST(ProcessTrace, HoldsEachOperationOnRows) {
  const std::string path = FileForFreshProcess();
  InFreshProcess([&] {
    SetVariable("INNERTILE_TRACE", path.c_str());
    CallEachByName();
  });
  std::string trace;
  std::getline(std::ifstream(path), trace, '\0');
  for (const char* word : {"first", "second", "third", "linear_attention", "causal_conv", "rows"})
    EXPECT_NE(trace.find('"' + std::string(word) + '"'), std::string::npos) << word << trace;
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace innertile::test
