#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <string>

#include "measure/library.h"
#include "measure/operands.h"
#include "measure/recurrent.h"
#include "measure/reference.h"
#include "measure/rounds.h"
#include "measure/statistics.h"
#include "measure/table.h"
#include "measure/team.h"
#include "measure/workload.h"

namespace innertile::measure {
namespace {

TEST(Statistics, SummaryIsMedianAndRange) {
  const Summary odd = Summarize({9, 1, 2});
  EXPECT_EQ(odd.median, 2);
  EXPECT_EQ(odd.low, 1);
  EXPECT_EQ(odd.high, 9);
  EXPECT_EQ(Summarize({4, 1, 2, 100}).median, 3);
  EXPECT_DOUBLE_EQ(GeometricMean({0.5, 8}), 2);
  EXPECT_THROW(Summarize({}), std::invalid_argument);
}

TEST(Statistics, RatioPairsTheRounds) {
  // The ratio of the medians would be 1.
  EXPECT_EQ(Ratio({2, 4, 8}, {1, 8, 4}).median, 2);
  EXPECT_THROW(Ratio({1, 2}, {1}), std::invalid_argument);
}

template <typename Workload>
void ExpectOnlyTheRightResultPasses(Workload workload) {
  const Contender right = workload.MakeContender(1);
  EXPECT_EQ(workload.Check(right), "");
  EXPECT_NE(workload.Check({.run = [](int64_t) {}}), "");
  const auto spoil = [&](int64_t calls) {
    right.run(calls);
    *static_cast<float*>(workload.problem().out.data) += 1;
  };
  EXPECT_NE(workload.Check({.run = spoil}), "");
}

TEST(RecurrentWorkloads, CheckTheirResults) {
  for (const Rule rule : {Rule::kDelta, Rule::kKda, Rule::kMamba2})
    ExpectOnlyTheRightResultPasses(LinearAttentionWorkload({rule, 9, 3, 20}));
  ExpectOnlyTheRightResultPasses(CausalConvWorkload({9, 20, 3}));
}

TEST(Rounds, ContendersTakeTurns) {
  std::string order;
  const auto contender = [&](char name) {
    return Contender{
        .work = 1, .run = [&order, name](int64_t) { order += name; }, .seconds_per_call = 1};
  };
  const auto rates = Alternate({contender('a'), contender('b')}, {.rounds = 3});
  EXPECT_EQ(order, "ababab");
  EXPECT_EQ(rates[1].size(), 3);
}

TEST(Team, SharesEachTaskOnce) {
  Team team(3);
  std::atomic<int64_t> sum = 0;
  for (int i = 0; i < 10; ++i) team.Share(100, [&](int64_t task) { sum += task; });
  EXPECT_EQ(sum, 10 * 4950);
}

TEST(Workload, OnlyNarrowProductsOfLargeOperandsStream) {
  EXPECT_EQ(StreamedBytes({.m = 16, .n = 1024, .k = 1024}), 4 << 20);
  EXPECT_EQ(StreamedBytes({.m = 1024, .n = 1, .k = 1024}), 4 << 20);
  EXPECT_EQ(StreamedBytes({.m = 17, .n = 1024, .k = 1024}), 0);
  EXPECT_EQ(StreamedBytes({.m = 16, .n = 256, .k = 256}), 0);
}

TEST(Workload, OneTokenVisitsEveryExpert) {
  Workload workload({.m = 1, .n = 8, .k = 8, .experts = 32, .used = 4});
  std::set<int32_t> visited;
  for (int i = 0; i < 8; ++i) {
    const int32_t* ids = workload.Next().ids;
    visited.insert(ids, ids + 4);
  }
  EXPECT_EQ(visited.size(), 32);
}

// Checks Innertile's result after `damage` has been done to it.
std::string CheckDamaged(const Product& product, const std::function<void(std::byte*)>& damage) {
  Workload workload(product);
  const Reference reference(workload, DequantizeByOneHot);
  Multiplier multiplier(workload);
  Contender contender = multiplier.MakeContender(1);
  contender.after = [&] { damage(workload.c()); };
  return reference.Check(contender);
}

TEST(Reference, AcceptsRightResults) {
  for (const innertile_type type :
       {INNERTILE_F32, INNERTILE_F64, INNERTILE_F16, INNERTILE_BF16, INNERTILE_I16, INNERTILE_I8}) {
    for (const bool accumulates : {false, true}) {
      const Product product = {
          .a = type, .b = type, .m = 33, .n = 17, .k = 300, .accumulates = accumulates};
      EXPECT_EQ(CheckDamaged(product, [](std::byte*) {}), "") << TypeName(type);
    }
  }
}

TEST(Reference, FollowsTransposesAndStrides) {
  for (const int transposes : {0, 1, 2, 3}) {
    const Product product = {.m = 5,
                             .n = 6,
                             .k = 7,
                             .a_by_columns = transposes % 2 == 1,
                             .b_by_columns = transposes >= 2,
                             .lda = 8,
                             .ldb = 9,
                             .ldc = 11};
    EXPECT_EQ(CheckDamaged(product, [](std::byte*) {}), "") << ShapeName(product);
    const auto clear_last = [](std::byte* c) { std::memset(c + (4 * ((4 * 11) + 5)), 0, 4); };
    EXPECT_TRUE(CheckDamaged(product, clear_last).starts_with("C[4, 5] is 0"));
  }
  EXPECT_THROW(Validate({.m = 5, .n = 6, .k = 7, .lda = 7, .ldb = 5, .ldc = 6}),
               std::invalid_argument);
}

TEST(Reference, RejectsAnIntegerThatIsOffByOne) {
  const Product product = {.a = INNERTILE_I16, .b = INNERTILE_I16, .m = 9, .n = 9, .k = 4096};
  EXPECT_NE(CheckDamaged(product, [](std::byte* c) { c[0] ^= std::byte{1}; }), "");
}

TEST(Reference, RejectsFloatsRoundedThroughBf16) {
  const auto truncate = [](std::byte* c) {
    for (int i = 0; i < 9 * 9; ++i) std::memset(c + (4 * i), 0, 2);
  };
  EXPECT_NE(CheckDamaged({.m = 9, .n = 9, .k = 4096}, truncate), "");
}

TEST(Reference, RejectsAnyOutputLeftUnwritten) {
  const auto skip = [](std::byte* c) { std::memset(c + (4 * 12345), 0xff, 4); };
  EXPECT_EQ(CheckDamaged({.m = 200, .n = 200, .k = 8}, skip), "C[61, 145] is not finite");
}

TEST(Table, SurvivesJson) {
  const Table table = {.title = "T",
                       .columns = {"M×N", "ratio"},
                       .rows = {{.cells = {Text("1×2"), Times({1.5, 1, 2})}}},
                       .notes = {"A note."}};
  EXPECT_EQ(ToMarkdown(TableFromJson(ToJson(table))),
            "### T\n\n"
            "| M×N |             ratio |\n"
            "| --- | ----------------: |\n"
            "| 1×2 | 1.50× (1.00–2.00) |\n"
            "\nA note.\n");
}

}  // namespace
}  // namespace innertile::measure
