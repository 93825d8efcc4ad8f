// The environment variables. Each test sets them before the library first looks.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

void ExpectThreads(const char* own, const char* openmp, int32_t expected,
                   const char* printed = "^$") {
  InFreshProcess(
      [=] {
        KeepToOneCpu();
        SetVariable("INNERTILE_THREADS", own);
        SetVariable("OMP_NUM_THREADS", openmp);
        EXPECT_EQ(innertile_num_threads(), expected);
      },
      printed);
}

TEST(ProcessThreadCount, ComesFromItsOwnVariableFirst) { ExpectThreads("3", "5", 3); }
TEST(ProcessThreadCount, ThenFromOpenMp) { ExpectThreads(nullptr, "5", 5); }
TEST(ProcessThreadCount, TakesTheOuterLevelOfAnOpenMpList) { ExpectThreads(nullptr, "4,2", 4); }
TEST(ProcessThreadCount, ThenFromAffinity) { ExpectThreads(nullptr, nullptr, 1); }
TEST(ProcessThreadCount, IgnoresWhatIsNoCount) {
  ExpectThreads("many", "-2", 1, "^innertile: INNERTILE_THREADS=\"many\"[^\n]*using 1\n$");
}

TEST(Target, IsTheOneAskedFor) {
  const char* asked = std::getenv("INNERTILE_TARGET");
  if (asked == nullptr) GTEST_SKIP() << "INNERTILE_TARGET is not set";
  EXPECT_STREQ(innertile_target(), asked);
}

TEST(Target, HasItsFeaturesAndNoOthers) {
  const std::string name = innertile_target();
  EXPECT_EQ(innertile_target_has("amx") == 1, name.ends_with("rapids")) << name;
  EXPECT_EQ(innertile_target_has("sse2") + innertile_target_has("neon"), 1);
  EXPECT_EQ(innertile_target_has("sse"), 0);
  EXPECT_EQ(innertile_target_has(nullptr), 0);
}

TEST(ProcessTarget, AnUnknownOneFailsEveryCallByName) {
  InFreshProcess([] {
    SetVariable("INNERTILE_TARGET", "abacus");
    EXPECT_EQ(innertile_target(), nullptr);
    EXPECT_NE(std::string(innertile_last_error()).find("abacus"), std::string::npos);
    Product product({.shape = {5, 6, 7}});
    for (const Way way : kWays) {
      EXPECT_TRUE(Refused(Multiply(product.Start(), way), "INNERTILE_TARGET")) << way;
      EXPECT_TRUE(product.IsUntouched());
    }
    const innertile_packing packing = product.Packing();
    innertile_weights* weights = nullptr;
    EXPECT_TRUE(Refused(innertile_pack(&packing, &weights), "INNERTILE_TARGET"));
  });
}

void MultiplyByName(const char* name, const Shape& shape, Way way) {
  Product product({.shape = shape, .threads = 2});
  innertile_problem problem = product.Start();
  problem.name = name;
  ASSERT_TRUE(Succeeded(Multiply(problem, way)));
  EXPECT_TRUE(product.IsRight());
}

TEST(ProcessVerbose, PrintsOneLineForEachCall) {
  InFreshProcess(
      [] {
        SetVariable("INNERTILE_VERBOSE", "1");
        MultiplyByName("first", {5, 6, 7}, Way::kMatmul);
        MultiplyByName("second", {200, 201, 202}, Way::kPlan);
        MultiplyByName("third", {200, 201, 202}, Way::kJobAtOnce);
      },
      "^innertile:[^\n]*first[^\n]*\ninnertile:[^\n]*second[^\n]*\ninnertile:[^\n]*third[^\n]*\n$");
}

TEST(ProcessVerbose, NothingIsPrintedUnasked) {
  InFreshProcess([] {
    SetVariable("INNERTILE_VERBOSE", nullptr);
    MultiplyByName("quiet", {200, 201, 202}, Way::kMatmul);
    EXPECT_NE(innertile_matmul(nullptr), INNERTILE_OK);
  });
}

TEST(ProcessTrace, HoldsEachProductByItsEscapedName) {
  const std::string path = FileForFreshProcess();
  InFreshProcess([&] {
    SetVariable("INNERTILE_TRACE", path.c_str());
    MultiplyByName("pooled", {200, 201, 202}, Way::kMatmul);
    MultiplyByName("say \"job\"", {200, 201, 202}, Way::kJobAtOnce);
  });
  std::string trace;
  std::getline(std::ifstream(path), trace, '\0');
  EXPECT_NE(trace.find("pooled"), std::string::npos);
  EXPECT_NE(trace.find(R"(say \"job\")"), std::string::npos);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace innertile::test
