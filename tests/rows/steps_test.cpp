// Row steps: each by itself against the oracle, and then several against those.
#include <gtest/gtest.h>

#include <cmath>
#include <span>

#include "rows/oracles.h"
#include "support/ways.h"

namespace innertile::test {
namespace {

constexpr innertile_row_operation kCopy = 0;
constexpr innertile_row_operation kLastOperation = INNERTILE_ROW_REPLACE_NAN;

struct StepsCase {
  RowIndex rows = {1, 1, 3};
  int64_t columns = 37;
  innertile_type x = INNERTILE_F32;
  innertile_type operand = INNERTILE_F32;
  innertile_type out = INNERTILE_F32;
  Order x_order = Order::kByHeads;
  Order operand_order = x_order;
  Order out_order = x_order;
  Edge edge = Edge::kEnd;
};

struct StepsLayer {
  explicit StepsLayer(const StepsCase& spec)
      : spec(spec),
        x(spec.x, spec.rows, spec.columns, spec.x_order, spec.edge),
        operand(spec.operand, spec.rows, spec.columns, spec.operand_order, spec.edge),
        weight(INNERTILE_F32, spec.rows, 1, spec.operand_order, spec.edge),
        out(spec.out, spec.rows, spec.columns, spec.out_order, spec.edge) {
    Random random(spec.columns);
    for (HeadsArray* array : {&x, &operand, &weight}) array->FillRandomly(random);
  }

  [[nodiscard]] innertile_row_step Step(innertile_row_operation operation) const {
    return {.operation = operation,
            .first = 0.3F,
            .second = 1.1F,
            .columns = spec.columns * 3 / 8 * 2,
            .operand = operand.Input()};
  }

  [[nodiscard]] innertile_row_step WeightedStep() const {
    innertile_row_step step = Step(INNERTILE_ROW_ADD);
    step.weight = weight.Input();
    return step;
  }

  // Every operation comes once, in two lists of which neither is too long for a call.
  [[nodiscard]] std::vector<innertile_row_step> Chain(int half) const {
    std::vector<innertile_row_step> steps = {WeightedStep()};
    for (int operation = kLastOperation - half; operation > kCopy; operation -= 2)
      steps.push_back(Step(operation));
    return steps;
  }

  innertile_rows_problem Start(std::span<const innertile_row_step> steps) {
    out.PoisonAll();
    innertile_rows_problem problem = innertile_rows_problem_init();
    problem.batches = spec.rows.batch;
    problem.heads = spec.rows.head;
    problem.rows = spec.rows.row;
    problem.columns = spec.columns;
    problem.x = x.Input();
    problem.out = out.Output();
    problem.steps = steps.data();
    problem.step_count = static_cast<int32_t>(steps.size());
    problem.threads = 1;
    return problem;
  }

  [[nodiscard]] testing::AssertionResult RunsRight(const innertile_rows_problem& problem) const {
    const BoundedArray expected = ExpectStep(problem);
    if (testing::AssertionResult ran = Succeeded(innertile_rows(&problem)); !ran) return ran;
    const std::string fault = FaultOf(out, expected);
    if (fault.empty()) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << fault << "; operation " << (problem.step_count == 0 ? 0 : problem.steps->operation)
           << " on " << problem.rows << " rows of " << problem.columns;
  }

  testing::AssertionResult RunsRight(const innertile_row_step& step) {
    return RunsRight(Start({&step, step.operation == kCopy ? 0U : 1U}));
  }

  void ExpectEveryOperationRight() {
    for (int operation = kCopy; operation <= kLastOperation; ++operation)
      EXPECT_TRUE(RunsRight(Step(operation)));
    EXPECT_TRUE(RunsRight(WeightedStep()));
  }

  std::vector<uint64_t> BitsOf(const innertile_rows_problem& problem) const {
    EXPECT_TRUE(Succeeded(innertile_rows(&problem)));
    return out.Bits();
  }

  const StepsCase spec;
  HeadsArray x, operand, weight, out;
};

TEST(RowSteps, EveryOperationOnEveryLength) {
  for (const int64_t columns : {1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 64, 65, 100, 1024, 2100}) {
    for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
      StepsLayer({.rows = {1, 1, edge == Edge::kEnd ? 2 : 1}, .columns = columns, .edge = edge})
          .ExpectEveryOperationRight();
    }
  }
}

TEST(RowSteps, FromTinyToHugeValues) {
  StepsLayer layer({.rows = {1, 1, 40}, .columns = 50});
  for (const RowIndex row : layer.x.Rows()) {
    // The later rows reach from 1 to 200, where exponentials end.
    const double size = row.row < 16 ? std::ldexp(1, static_cast<int>(row.row) * 4 - 44)
                                     : std::pow(1.23, static_cast<double>(row.row - 17));
    for (int64_t i = 0; const double value : layer.x.Row(row)) layer.x.Set(row, i++, value * size);
  }
  layer.ExpectEveryOperationRight();
}

TEST(RowSteps, KeepNanToItsValueOrRow) {
  StepsLayer layer({});
  layer.x.Set({0, 0, 1}, 4, NAN);
  layer.ExpectEveryOperationRight();
}

TEST(RowSteps, TakeInfinities) {
  StepsLayer layer({});
  layer.x.Set({0, 0, 1}, 4, -INFINITY);
  EXPECT_TRUE(layer.RunsRight(layer.Step(INNERTILE_ROW_SOFTMAX)));
  EXPECT_EQ(layer.out.Row({0, 0, 1})[4], 0);
  layer.x.Set({0, 0, 2}, 36, INFINITY);
  for (const int operation : {INNERTILE_ROW_CLAMP, INNERTILE_ROW_SIGMOID, INNERTILE_ROW_TANH,
                              INNERTILE_ROW_SOFTPLUS, INNERTILE_ROW_EXP}) {
    EXPECT_TRUE(layer.RunsRight(layer.Step(operation)));
  }
}

TEST(RowSteps, RotateNoColumnsOrAll) {
  StepsLayer layer({.columns = 134});
  for (const int operation : {INNERTILE_ROW_ROTATE_PAIRS, INNERTILE_ROW_ROTATE_HALVES}) {
    for (const int64_t columns : {0, 2, 128, 134}) {
      innertile_row_step step = layer.Step(operation);
      step.columns = columns;
      EXPECT_TRUE(layer.RunsRight(step));
    }
  }
}

TEST(RowSteps, EveryTypeAndLayout) {
  for (size_t i = 0; i < 192; ++i) {
    StepsLayer layer({.rows = {i % 5 == 0 ? 2 : 1, 2, i % 7 < 3 ? 16 : 3},
                      .columns = i % 11 < 4 ? 3 : 18,
                      .x = kFloatTypes[i % 3],
                      .operand = kFloatTypes[i / 3 % 3],
                      .out = kFloatTypes[i / 64],
                      .x_order = kOrders[i % 4],
                      .operand_order = kOrders[i / 4 % 4],
                      .out_order = kOrders[i / 16 % 4],
                      .edge = i % 13 < 6 ? Edge::kEnd : Edge::kStart});
    for (const innertile_row_step& step :
         {layer.Step(kCopy), layer.Step(INNERTILE_ROW_MULTIPLY),
          layer.Step(INNERTILE_ROW_ROTATE_PAIRS), layer.WeightedStep()}) {
      EXPECT_TRUE(layer.RunsRight(step)) << "case " << i;
    }
  }
}

TEST(RowSteps, TransposeAcrossBlocks) {
  for (const auto& [from, to] :
       {std::pair(Order::kByHeads, Order::kTransposed), {Order::kTransposed, Order::kByHeads}}) {
    for (const int64_t rows : {48, 150}) {
      StepsLayer layer({.rows = {1, 1, rows}, .columns = 139, .x_order = from, .out_order = to});
      EXPECT_TRUE(layer.RunsRight(layer.Step(kCopy)));
      EXPECT_TRUE(layer.RunsRight(layer.Step(INNERTILE_ROW_RMS_NORM)));
    }
  }
}

// Dimensions are joined only where every array allows it, which each broadcast prevents in its way.
TEST(RowSteps, EveryBroadcast) {
  const auto broadcast = [](innertile_heads_input& array, int dimensions) {
    for (int64_t* stride :
         {&array.column_stride, &array.row_stride, &array.head_stride, &array.batch_stride}) {
      if (dimensions % 2 == 1) *stride = 0;
      dimensions /= 2;
    }
  };
  for (const StepsCase& spec : {StepsCase{.rows = {2, 3, 9}, .columns = 5},
                                {.rows = {3, 1, 2}, .columns = 20, .operand = INNERTILE_F16},
                                {.rows = {2, 9, 1}, .columns = 4},
                                {.rows = {2, 3, 4}, .columns = 1}}) {
    StepsLayer layer(spec);
    for (int dimensions = 0; dimensions < 16; ++dimensions) {
      for (innertile_row_step step : {layer.Step(INNERTILE_ROW_DIVIDE), layer.WeightedStep(),
                                      layer.Step(INNERTILE_ROW_ROTATE_HALVES)}) {
        innertile_rows_problem problem = layer.Start({&step, 1});
        broadcast(problem.x, dimensions);
        EXPECT_TRUE(layer.RunsRight(problem)) << "x by " << dimensions;
        broadcast(step.weight, dimensions);
        EXPECT_TRUE(layer.RunsRight(step)) << "the weight by " << dimensions;
        broadcast(step.operand, dimensions);
        EXPECT_TRUE(layer.RunsRight(step)) << "the operand by " << dimensions;
      }
    }
  }
}

TEST(RowSteps, OverwriteXOrAnOperand) {
  for (const Order order : kOrders) {
    for (const innertile_type type : {INNERTILE_F32, INNERTILE_BF16}) {
      StepsLayer layer(
          {.rows = {1, 2, 3}, .x = type, .operand = type, .out = type, .x_order = order});
      for (int operation = kCopy; operation <= kLastOperation + 2; ++operation) {
        std::vector<innertile_row_step> steps;
        if (operation != kCopy) steps = {layer.Step(operation)};
        if (operation > kLastOperation) steps = layer.Chain(operation % 2);
        const std::vector<uint64_t> expected = layer.BitsOf(layer.Start(steps));

        innertile_rows_problem problem = layer.Start(steps);
        layer.out.Copy(layer.x);
        problem.x = layer.out.Input();
        EXPECT_TRUE(layer.BitsOf(problem) == expected) << "x, by " << operation;

        problem = layer.Start(steps);
        layer.out.Copy(layer.operand);
        for (innertile_row_step& step : steps) step.operand = layer.out.Input();
        EXPECT_TRUE(layer.BitsOf(problem) == expected) << "the operand, by " << operation;
      }
    }
  }
}

TEST(RowSteps, DoNothingWithNoValues) {
  innertile_rows_problem problem = innertile_rows_problem_init();
  problem.x.type = problem.out.type = INNERTILE_F32;
  EXPECT_TRUE(Succeeded(innertile_rows(&problem)));
  problem.rows = 0;
  problem.columns = 5;
  EXPECT_TRUE(Succeeded(innertile_rows(&problem)));
}

TEST(RowStepsBits, AreTheSameInOneCallAndInSeveral) {
  for (const int64_t columns : {5, 77, 2100}) {
    StepsLayer layer({.rows = {1, 2, 2}, .columns = columns});
    for (const int half : {0, 1}) {
      const std::vector<innertile_row_step> steps = layer.Chain(half);
      const std::vector<uint64_t> expected = layer.BitsOf(layer.Start(steps));
      innertile_rows_problem problem = layer.Start({});
      problem.step_count = 1;
      for (const innertile_row_step& step : steps) {
        problem.steps = &step;
        ASSERT_TRUE(layer.RunsRight(problem));
        problem.x = layer.out.Input();
      }
      EXPECT_TRUE(layer.out.Bits() == expected) << columns << " columns";
    }
  }
}

TEST(RowStepsBits, DependOnNoOtherRowOrLayout) {
  StepsLayer all({.rows = {1, 1, 9}});
  StepsLayer transposed({.rows = {1, 1, 9}, .x_order = Order::kTransposed});
  for (int operation = INNERTILE_ROW_ADD; operation <= kLastOperation; ++operation) {
    const innertile_row_step step = all.Step(operation);
    const innertile_row_step other = transposed.Step(operation);
    const std::vector<uint64_t> expected = all.BitsOf(all.Start({&step, 1}));
    EXPECT_TRUE(transposed.BitsOf(transposed.Start({&other, 1})) == expected) << operation;
    innertile_rows_problem first = all.Start({&step, 1});
    first.rows = 1;
    EXPECT_TRUE(
        std::equal(expected.begin(), expected.begin() + first.columns, all.BitsOf(first).begin()))
        << operation;
  }
}

TEST(RowStepsBits, DependOnNoThreads) {
  StepsLayer layer({.rows = {2, 3, 40}, .columns = 300, .x = INNERTILE_F16});
  const std::vector<innertile_row_step> steps = layer.Chain(1);
  const std::vector<uint64_t> expected = layer.BitsOf(layer.Start(steps));
  for (const int32_t threads : {2, 5}) {
    innertile_rows_problem problem = layer.Start(steps);
    problem.threads = threads;
    EXPECT_TRUE(layer.BitsOf(problem) == expected);

    int32_t lent = 0;
    layer.out.PoisonAll();
    problem.parallel_for_context = &lent;
    problem.parallel_for = [](void* context, int32_t count, void (*work)(void*), void* argument) {
      *static_cast<int32_t*>(context) = count;
      SpawnThreads(nullptr, count, work, argument);
    };
    EXPECT_TRUE(layer.BitsOf(problem) == expected);
    EXPECT_GT(lent, 1);
  }
}

}  // namespace
}  // namespace innertile::test
