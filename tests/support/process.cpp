#include "support/process.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <regex>

namespace innertile::test {
namespace {

// GoogleTest prints nothing in the child of a death test. The exit is an ordinary one, so that it
// also shows that the library lets a process end while its pool is alive.
[[noreturn]] void RunAndExit(const std::function<void()>& body) {
  EndIfHung();
  body();
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::exit(result.Failed() ? 1 : 0);
}

// GoogleTest's own patterns have no classes of characters on Windows.
struct HasPattern {
  // NOLINTNEXTLINE(readability-identifier-naming): GoogleTest names it.
  using is_gtest_matcher = void;
  std::string pattern;

  bool MatchAndExplain(const std::string& text, std::ostream* /*reasons*/) const {
    return std::regex_search(text, std::regex(pattern, std::regex::extended));
  }
  void DescribeTo(std::ostream* stream) const { *stream << "matches " << pattern; }
  void DescribeNegationTo(std::ostream* stream) const { *stream << "lacks " << pattern; }
};

}  // namespace

void InFreshProcess(const std::function<void()>& body, const std::string& stderr_pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunAndExit(body), testing::ExitedWithCode(0),
              testing::Matcher<const std::string&>(HasPattern{stderr_pattern}));
}

// The fresh process runs its test from the start, and must keep its parent's choice.
std::string FileForFreshProcess() {
  constexpr const char* kVariable = "INNERTILE_TEST_FILE";
  if (std::getenv(kVariable) == nullptr) {
    const std::string path = testing::TempDir() + "innertile-" + std::to_string(getpid()) + ".json";
    SetVariable(kVariable, path.c_str());
  }
  return std::getenv(kVariable);
}

}  // namespace innertile::test
