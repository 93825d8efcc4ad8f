// Turns a format's description into the code that decodes its packed blocks.
#ifndef INNERTILE_CODEGEN_BLOCK_DECODER_H_
#define INNERTILE_CODEGEN_BLOCK_DECODER_H_

#include <array>
#include <vector>

#include "codegen/block_weights.h"
#include "codegen/packed_bits.h"

namespace innertile {

class BlockDecoder final : public BlockWeights {
 public:
  BlockDecoder(const Machine& machine, const BlockScheme& scheme, const BlockFormat& format);

  [[nodiscard]] Sizes GetSizes() const override;
  ir::Value Scale(ir::Value header, int vector) override;
  ir::Value Minimum(ir::Value header, int vector) override;
  ir::Value SubMinimumPair(ir::Value header, int vector, int pair) override;
  ir::Value SubScale(ir::Value slice, int vector, int group) override;
  ir::Value Part(ir::Value slice, int vector, int part) override;

 private:
  // What a vector's next parts will reuse.
  struct Carried {
    ir::Value signs;   // of 32 weights
    ir::Value digits;  // of 8
    ir::Value bytes;   // of 4
  };

  // `count` items of a field, spread evenly over each 32-bit lane.
  [[nodiscard]] ir::Value Extract(const BitString& string, ir::Value address, int vector,
                                  const Field& field, int first_item, int count = 1) const;
  [[nodiscard]] ir::Value HalfFloat(ir::Value header, int vector, const Field& field) const;
  [[nodiscard]] ir::Value Signs(ir::Value slice, int vector, int word) const;
  [[nodiscard]] int CodeOffset(int vector, int code) const;
  void StoreCodes(ir::Value slice);
  [[nodiscard]] ir::Value CodeBookDigits(int vector, int step) const;
  [[nodiscard]] ir::Value LookUpLevels(ir::Value codes) const;
  ir::Value StepBytes(ir::Value slice, int vector, int step);

  const Machine& machine_;
  BlockScheme scheme_;
  const BlockFormat& format_;
  BitString header_;
  BitString slice_;  // the first; all are laid out alike
  std::array<Carried, kBlockPanelVectors> carried_;
  ir::Value codes_;  // a slice's code-book indices, on the stack
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_BLOCK_DECODER_H_
