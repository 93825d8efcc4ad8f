// Runs the tests on the target that INNERTILE_TARGET names, or says why this CPU cannot.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

#include "innertile/innertile.h"
#include "support/process.h"

namespace {

// A brief run would only count the tests that it skips.
class SkipReporter : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    last_ = result.message();
  }
  void OnTestEnd(const testing::TestInfo& test) override {
    if (!test.result()->Skipped()) return;
    const std::string_view name = test.name();
    std::cout << "summary: skipped " << test.test_suite_name() << '.'
              << name.substr(0, name.find('/')) << ": " << last_ << '\n';
  }

  std::string last_;
};

}  // namespace

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // real-or-model looks for it
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new SkipReporter);
  // Tests of first use run in a fresh process, and must find the library as it was loaded.
  if (!GTEST_FLAG_GET(internal_run_death_test).empty()) return RUN_ALL_TESTS();
  const int probe = innertile::test::Aside([] {
    const char* asked = std::getenv("INNERTILE_TARGET");
    const char* target = innertile_target();
    // Without AMX, a target that has it goes on as another.
    const bool lacks_amx = target != nullptr && asked != nullptr &&
                           std::string_view(asked) != target &&
                           std::string_view(target).starts_with("sapphirerapids");
    if (target != nullptr && !lacks_amx) return 0;
    std::cerr << "Skipped: "
              << (lacks_amx ? "this process lacks that target's AMX" : innertile_last_error())
              << '\n';
    return kSkipped;
  });
  return probe != 0 ? probe : RUN_ALL_TESTS();
}
