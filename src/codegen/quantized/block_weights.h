// The operands that one panel of quantized weights gives a kernel, a block at a time. They are
// either decoded, by the format's description, or loaded from an expanded block.
#ifndef INNERTILE_CODEGEN_QUANTIZED_BLOCK_WEIGHTS_H_
#define INNERTILE_CODEGEN_QUANTIZED_BLOCK_WEIGHTS_H_

#include <memory>

#include "codegen/ir/vectors.h"
#include "codegen/quantized/block_bits.h"
#include "model/kernel_key.h"

namespace innertile {

class BlockWeights : public BlockCursor {
 public:
  virtual ir::Value Scale(int vector) = 0;
  virtual ir::Value Minimum(int vector) = 0;  // to be added
  // Gives two sub-minimums as i16, in as many steps as the scheme's PairIntrinsic takes for them.
  virtual ir::Value SubMinimumPair(int vector, int pair) = 0;

  // Groups and parts count from the start of the current slice. A sub-scale comes twice as i16 if
  // the scheme sub-scales in integers, and otherwise as f32.
  virtual ir::Value SubScale(int vector, int group) = 0;
  // Ask for each vector's parts in order: later ones reuse the work of earlier ones.
  virtual ir::Value Part(int vector, int part) = 0;
};

// `args` points to MultiplyArgs.
std::unique_ptr<BlockWeights> MakeBlockWeights(const Machine& machine, const BlockMultiplyKey& key,
                                               ir::Value args);

// The body of a BlockFunction.
void EmitExpand(const Machine& machine, const ExpandKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_BLOCK_WEIGHTS_H_
