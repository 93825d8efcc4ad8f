// One problem of linear attention or of the convolution, with random operands between guard pages.
// The values depend on the sizes alone, so layouts can be compared bit for bit.
#ifndef INNERTILE_TESTS_ROWS_LAYERS_H_
#define INNERTILE_TESTS_ROWS_LAYERS_H_

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "support/heads.h"
#include "support/ways.h"

namespace innertile::test {

enum class Rule : uint8_t { kDelta, kStep, kPlain };
enum class Decay : uint8_t { kByHead, kByColumn, kNone };

struct RecurrenceCase {
  int64_t batches = 1;
  int64_t heads = 1;
  int64_t key_heads = heads;
  int64_t tokens = 5;
  int64_t depth = 32;
  int64_t value_depth = 16;
  bool cycles_key_heads = false;
  Rule rule = Rule::kDelta;
  Decay decay = Decay::kByHead;
  float scale = NAN;
  innertile_type keys = INNERTILE_F32;  // and the queries
  innertile_type values = INNERTILE_F32;
  innertile_type gates = INNERTILE_F32;
  innertile_type out = INNERTILE_F32;
  Order order = Order::kByHeads;
  Order state_order = Order::kByHeads;
  Order initial_order = state_order;
  Edge edge = Edge::kEnd;
  bool has_initial_state = false;
  bool out_is_v = false;
  int64_t snapshots = 0;
  bool snapshots_go_backwards = false;
  int32_t threads = 1;
};

// Each rule with each kind of decay.
std::vector<RecurrenceCase> EveryKindOf(RecurrenceCase spec);

class RecurrenceLayer {
 public:
  explicit RecurrenceLayer(const RecurrenceCase& spec);

  // This puts back the first state, and fills the other results with NaN.
  innertile_linear_attention_problem Start();
  testing::AssertionResult RunsRight(Way way = Way::kMatmul);
  [[nodiscard]] std::vector<uint64_t> ResultBits() const;

  const RecurrenceCase spec;
  HeadsArray q, k, v, log_decay, gain, initial, out;
  HeadsArray states;  // the batches of each snapshot follow those of the one before

 private:
  [[nodiscard]] int64_t SlotOf(int64_t snapshot) const;
};

struct ConvolutionCase {
  int64_t batches = 1;
  int64_t tokens = 11;
  int64_t channels = 37;
  int64_t taps = 4;
  innertile_type x = INNERTILE_F32;
  innertile_type w = INNERTILE_F32;  // and the bias
  innertile_type out = INNERTILE_F32;
  Order order = Order::kByHeads;
  Order state_order = Order::kByHeads;  // and that of w
  Edge edge = Edge::kEnd;
  bool has_bias = true;
  innertile_activation activation = INNERTILE_ACTIVATION_SILU;
  bool has_state = true;
  bool has_initial_state = false;
  bool out_is_x = false;
  int32_t threads = 1;
};

class ConvolutionLayer {
 public:
  explicit ConvolutionLayer(const ConvolutionCase& spec);

  // This puts back the first state, and fills the other results with NaN.
  innertile_causal_conv_problem Start();
  testing::AssertionResult RunsRight(Way way = Way::kMatmul);
  [[nodiscard]] std::vector<uint64_t> ResultBits() const;

  const ConvolutionCase spec;
  HeadsArray x, w, bias, initial, out, state;
};

// Moves an array's start on by some batches, heads and rows.
void Skip(innertile_heads_input& array, RowIndex distance);
void Skip(innertile_heads_output& array, RowIndex distance);

std::string PlanOf(const innertile_linear_attention_problem& problem);
std::string PlanOf(const innertile_causal_conv_problem& problem);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_ROWS_LAYERS_H_
