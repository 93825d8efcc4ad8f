// Turns a format's description into the code that decodes its blocks.
#ifndef INNERTILE_CODEGEN_QUANTIZED_BLOCK_DECODER_H_
#define INNERTILE_CODEGEN_QUANTIZED_BLOCK_DECODER_H_

#include <array>
#include <memory>
#include <optional>

#include "codegen/quantized/block_weights.h"
#include "codegen/quantized/code_book.h"

namespace innertile {

// These turn the bits of an f16, or of a format's scale, in 32-bit lanes, into their values.
ir::Value HalfFloat(const Machine& machine, ir::Value bits);
ir::Value DecodeScale(const Machine& machine, const BlockFormat& format, ir::Value bits);

// Turns the code in each byte into its level plus `zero_point`, for a format that lists its levels.
ir::Value LookUpLevels(const Machine& machine, const BlockFormat& format, ir::Value codes,
                       int zero_point);

class BlockDecoder final : public BlockWeights {
 public:
  BlockDecoder(const Machine& machine, const BlockScheme& scheme, const BlockFormat& format,
               int vectors, std::unique_ptr<BlockBits> bits);

  [[nodiscard]] BlockSizes GetSizes() const override { return bits_->GetSizes(); }
  void StartPanel(ir::Value first, ir::Value blocks) override { bits_->StartPanel(first, blocks); }
  void StartTurn(int turn) override { bits_->StartTurn(turn); }
  void StartBlock() override { bits_->StartBlock(); }
  void EndSlice() override { bits_->EndSlice(); }

  ir::Value Scale(int vector) override;
  ir::Value Minimum(int vector) override;
  ir::Value SubMinimumPair(int vector, int pair) override;
  ir::Value SubScale(int vector, int group) override;
  ir::Value Part(int vector, int part) override;

 private:
  // The decoder keeps these for a vector's next parts to reuse.
  struct Carried {
    ir::Value signs;   // of 32 weights
    ir::Value digits;  // of 8
    ir::Value bytes;   // of 4
  };

  // Gives `count` items of a field, spread evenly over each 32-bit lane, and each `shift` bits up
  // its share.
  ir::Value Extract(int vector, const Field& field, int first_item, int count = 1, int shift = 0);
  ir::Value Signs(int vector, int first_weight);
  ir::Value SignsOfEight(int vector, int eight);
  ir::Value Trits(int vector, int step);
  ir::Value StepBytes(int vector, int step);

  const Machine& machine_;
  BlockScheme scheme_;
  const BlockFormat& format_;
  int vectors_;
  std::unique_ptr<BlockBits> bits_;
  std::array<Carried, kBlockPanelVectors> carried_;
  std::optional<CodeBook> code_book_;
  ir::Value fractions_;  // on the stack, what is left of each byte of trits
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_BLOCK_DECODER_H_
