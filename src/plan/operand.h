// An operand is one side of a product, as three facts:
//
//   source   where and how the caller's bytes lie
//   staging  what brings a cache block of them to the kernel
//   layout   what the kernel then reads
//
// Both sides are seen as depth by width. The lhs's width is the product's rows, and the rhs's is
// its columns.
#ifndef INNERTILE_PLAN_OPERAND_H_
#define INNERTILE_PLAN_OPERAND_H_

#include <cstdint>

#include "model/arithmetic.h"
#include "model/kernel_key.h"

namespace innertile {

struct WeightsLayout;

// plan/storage.cpp says how kernels may reach each of these, and runtime/operands/storage_code.cpp
// does it.
enum class Storage : uint8_t {
  kStrided,       // elements at any two strides
  kGatheredRows,  // strided along the depth; a table says where each row begins
  kPackedPanels,  // dense weights in a WeightsLayout
  kPackedBlocks,  // quantized ones
  kBlockRows,     // each column is a run of quantized blocks, as a row of a GGUF tensor is
  kBlockSteps,    // each step of the depth is such a run, as a key's value in a quantized cache is
  kComplex,       // complex numbers at any two strides, which only staging makes real
};

struct Source {
  Storage storage;
  Element type;  // kNone for quantized blocks
  // The strides count bytes, and are 0 for packed weights. Block rows step from one byte of a
  // column to the next.
  int64_t depth_stride;
  int64_t width_stride;
  const WeightsLayout* weights;  // null for a plain operand
  // Staging spreads each complex number over this many steps of the depth, and of the width.
  uint8_t depth_spread = 1;
  uint8_t width_spread = 1;

  [[nodiscard]] bool IsPacked() const {
    return storage == Storage::kPackedPanels || storage == Storage::kPackedBlocks;
  }
  [[nodiscard]] bool IsAlongDepth() const { return depth_stride == UnitStride(); }
  [[nodiscard]] bool IsAlongWidth() const {
    return (storage == Storage::kStrided || storage == Storage::kComplex) &&
           width_stride == UnitStride();
  }
  [[nodiscard]] int64_t UnitStride() const { return type == Element::kNone ? 1 : Bytes(type); }
};

enum class Staging : uint8_t {
  kNone,        // kernels read the source
  kRelayout,    // pads, converts, interleaves or transposes
  kExpand,      // decodes quantized weights
  kDequantize,  // all the way to f32
  kQuantize,    // rounds activations to bytes
  kComplex,     // writes complex numbers as the real ones that give their product
};

enum class Form : uint8_t {
  kPanels,
  kAlongWidth,  // plain lines, each contiguous across the width
  kAlongDepth,  // plain lines, each contiguous along the depth
  kQuantizedRows,
  kPackedBlocks,
  kBlockRows,
  kBlockSteps,
  kExpandedBlocks,
  kScalars,  // no kernel: plain loops read one number at a time
};

// How the columns after the last whole panel are multiplied.
enum class Edge : uint8_t {
  kWholeTile,     // the usual kernel may read a whole tile there
  kNarrowerTile,  // by a kernel with fewer vectors
  kStaged,        // a kernel would read past the operand's end, so they are staged first
};

// A layout is made of cells. Each is one panel wide, and as deep as one step of the intrinsic or
// one block of the format.
struct Layout {
  Form form;
  PanelLayout panel;  // what a relayout into it writes; for blocks, only the lanes count
  int panel_width;
  int cell_depth;  // a power of two
  int cell_bytes;
  int turn_depth;  // of one turn of the kernels' inner loop
  Edge edge;
  const WeightsLayout* blocks = nullptr;  // has the format and scheme of a quantized form

  [[nodiscard]] int64_t Cells(int64_t depth) const {
    return (depth + cell_depth - 1) >> Log2(cell_depth);
  }
  [[nodiscard]] int64_t PanelCount(int64_t width) const { return CeilDiv(width, panel_width); }
  [[nodiscard]] int64_t PanelBytes(int64_t depth) const { return Cells(depth) * cell_bytes; }
  // The bytes from one staged panel to the next. The spare line keeps them in different cache sets.
  [[nodiscard]] int64_t PanelPitch(int64_t depth) const {
    return panel_width == 1 ? Pitch(PanelBytes(depth))
                            : RoundUp(PanelBytes(depth), kCacheLine) + kCacheLine;
  }
  [[nodiscard]] bool IsDecodedByKernel() const {
    return form == Form::kPackedBlocks || form == Form::kBlockRows;
  }
};

struct Operand {
  Source source;
  Staging staging;
  Layout layout;

  [[nodiscard]] bool IsStaged() const { return staging != Staging::kNone; }
  // Quantizing and gathering cost too much to repeat for each block of columns.
  [[nodiscard]] bool StagesWholeRows() const {
    return staging == Staging::kQuantize || source.storage == Storage::kGatheredRows;
  }
};

}  // namespace innertile

#endif  // INNERTILE_PLAN_OPERAND_H_
