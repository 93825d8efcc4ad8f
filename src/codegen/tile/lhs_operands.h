// How the values of a row reach an intrinsic's lhs: broadcast from memory, or from a lane of a
// register, or for a tall intrinsic, whole, from rows that have been paired up.
#ifndef INNERTILE_CODEGEN_TILE_LHS_OPERANDS_H_
#define INNERTILE_CODEGEN_TILE_LHS_OPERANDS_H_

#include <map>

#include "codegen/tile/tile_loop.h"
#include "model/block_scheme.h"
#include "model/intrinsic.h"

namespace innertile {

// The operands of `steps` steps that begin `offset` bytes into each stream, within one basic block.
class LhsOperands {
 public:
  LhsOperands(const Intrinsic& intrinsic, const Streams& streams, int64_t offset, int steps);

  // Ask for each stream's steps in order.
  ir::Value At(int stream, int step);

 private:
  struct Loaded {
    int first_step = 0;
    int count = 0;
    ir::Value values;
  };

  const Intrinsic& intrinsic_;
  const Streams& streams_;
  int64_t offset_;
  int steps_;

  std::map<int, Loaded> loaded_;
};

// The operand that repeats one step of those in a register.
ir::Value RepeatStep(const Intrinsic& intrinsic, ir::Value steps, int step);

// The rows of an lhs, where they lie in memory.
struct LhsRows {
  ir::Value first;
  ir::Value stride;
};

// Copies quantized rows to the stack, two by two, with each step's values side by side. A kernel
// does so once, for all of its tiles, since the rows may be cached for flat kernels too. An odd
// last row is paired with itself.
LhsRows PairActivations(const BlockScheme& scheme, const LhsRows& from, int rows, ir::Value blocks);

// Where a kernel finds the parts of a block of activations. Paired up, a block is
// [values][scale][sum], the last two in the order of an accumulator's lanes.
struct ActivationPlaces {
  int scale;
  int sum;
  int bytes;
};
ActivationPlaces PlacesOf(const BlockScheme& scheme, const Intrinsic& intrinsic);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_LHS_OPERANDS_H_
