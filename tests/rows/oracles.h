// Linear attention, the convolution and row steps in f64, by the formulas in innertile.h, with the
// bounds of docs/guarantees.md. Each reads a problem's operands, so it must come before the call.
#ifndef INNERTILE_TESTS_ROWS_ORACLES_H_
#define INNERTILE_TESTS_ROWS_ORACLES_H_

#include <string>
#include <vector>

#include "innertile/innertile.h"
#include "support/heads.h"

namespace innertile::test {

struct Bounded {
  double value;
  double error;  // at most, before the result is rounded to its type
};
using BoundedArray = std::vector<Bounded>;  // [batch][head][row][column]

struct RecurrentResult {
  BoundedArray out;
  std::vector<BoundedArray> states;  // the last one, and then each snapshot that is stored
};

// The bound needs keys whose norm is at most 1, beta from 0 to 2, and no growing decay.
RecurrentResult ExpectRecurrence(const innertile_linear_attention_problem& problem);
RecurrentResult ExpectConvolution(const innertile_causal_conv_problem& problem);
BoundedArray ExpectStep(const innertile_rows_problem& problem);  // for at most one step

// Gives the first value that is out of bounds, or a gap that was written, or else nothing.
std::string FaultOf(const HeadsArray& actual, const BoundedArray& expected);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_ROWS_ORACLES_H_
