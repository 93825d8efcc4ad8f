// The operands that one block of one panel of weights gives a kernel. They are either decoded from
// the packed block, by the format's description, or loaded from an expanded one.
#ifndef INNERTILE_CODEGEN_BLOCK_WEIGHTS_H_
#define INNERTILE_CODEGEN_BLOCK_WEIGHTS_H_

#include <memory>

#include "codegen/ir.h"
#include "codegen/vectors.h"
#include "model/kernel_key.h"

namespace innertile {

class BlockWeights {
 public:
  struct Sizes {
    int header_bytes;
    int slice_values;
    int slice_bytes;
  };

  BlockWeights() = default;
  BlockWeights(const BlockWeights&) = delete;
  BlockWeights& operator=(const BlockWeights&) = delete;
  virtual ~BlockWeights() = default;

  [[nodiscard]] virtual Sizes GetSizes() const = 0;

  virtual ir::Value Scale(ir::Value header, int vector) = 0;
  virtual ir::Value Minimum(ir::Value header, int vector) = 0;  // to be added
  // Two of i16, in as many steps as the scheme's PairIntrinsic takes for them.
  virtual ir::Value SubMinimumPair(ir::Value header, int vector, int pair) = 0;

  // Twice as i16 for a 16-bit accumulator; otherwise f32.
  virtual ir::Value SubScale(ir::Value slice, int vector, int group) = 0;
  // Ask for each vector's parts in order: later ones reuse the work of earlier ones.
  virtual ir::Value Part(ir::Value slice, int vector, int part) = 0;
};

// With no format, the weights are expanded.
std::unique_ptr<BlockWeights> MakeBlockWeights(const Machine& machine, const BlockScheme& scheme,
                                               const BlockFormat* format);

// The body of a BlockFunction.
void EmitExpand(const Machine& machine, const ExpandKey& key, ir::Value args);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_BLOCK_WEIGHTS_H_
