// The bits of quantized blocks, for a vector of columns at a time: lane i of every value belongs to
// column i. A decoder asks for bits by their numbers in the format's public block, and so works
// alike on packed panels and on public rows.
#ifndef INNERTILE_CODEGEN_QUANTIZED_BLOCK_BITS_H_
#define INNERTILE_CODEGEN_QUANTIZED_BLOCK_BITS_H_

#include <memory>

#include "codegen/quantized/packed_bits.h"

namespace innertile {

// A block is read as a header, and then as equal slices that the same code serves.
struct BlockSizes {
  int header_bytes;  // of a panel
  int slice_values;
  int slice_bytes;
};

// A cursor walks along one panel's blocks.
class BlockCursor {
 public:
  BlockCursor() = default;
  BlockCursor(const BlockCursor&) = delete;
  BlockCursor& operator=(const BlockCursor&) = delete;
  virtual ~BlockCursor() = default;

  [[nodiscard]] virtual BlockSizes GetSizes() const = 0;
  virtual void StartPanel(ir::Value first, ir::Value blocks) = 0;
  virtual void StartBlock() = 0;
  // In a panel of several blocks, call this for each turn of the kernel's loop over a slice.
  virtual void StartTurn(int /*turn*/) {}
  virtual void EndSlice() = 0;
};

class BlockBits : public BlockCursor {
 public:
  // Bit i of each lane is `wanted[i]`, or zero for kNoBit. A slice's bits are numbered as the
  // first slice's are. The header's stay readable until the next block starts.
  virtual ir::Value Gather(int vector, const WordBits& wanted) = 0;
};

// Both arguments are addresses: of the pointer to the matrix, and of a PlanePosition. The position
// moves on from panel to panel, so StartPanel ignores its argument.
std::unique_ptr<BlockBits> PackedBlockBits(const BlockFormat& format, int lanes, ir::Value matrix,
                                           ir::Value position);

// A panel is `vectors` vectors of columns, `column_stride` apart, and a slice is a whole block.
std::unique_ptr<BlockBits> RowBlockBits(const BlockFormat& format, int lanes, int vectors,
                                        ir::Value column_stride);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_BLOCK_BITS_H_
