// A key says everything that a generated function depends on. The planner names kernels by key, the
// build emits one function for each key, and the runtime finds the function by the key's code.
#ifndef INNERTILE_MODEL_KERNEL_KEY_H_
#define INNERTILE_MODEL_KERNEL_KEY_H_

#include <cstdint>
#include <string>
#include <variant>

#include "model/block_scheme.h"
#include "model/element.h"
#include "model/intrinsic.h"
#include "model/row_abi.h"
#include "model/target.h"

namespace innertile {

// How a multiply kernel finds its rhs.
enum class RhsForm : uint8_t {
  kPanels,  // in a PanelLayout; a tile narrower than the usual panel takes any step
  kRows,    // k contiguous rows, interleaved as they are loaded
  kDots,    // contiguous columns: lanes run along K and are summed at the end
};

// The one value from which both a relayout and the kernel that reads its output are generated.
// The width is cut into panels of `vectors * lanes` and the depth into steps of `group`:
//
//   [panel][step][vector][lane][group]
struct PanelLayout {
  Element type;
  int lanes;
  int vectors;
  int group;

  [[nodiscard]] constexpr int Width() const { return lanes * vectors; }
  [[nodiscard]] constexpr int VectorBytes() const { return lanes * group * Bytes(type); }
  [[nodiscard]] constexpr int StepBytes() const { return vectors * VectorBytes(); }
};

PanelLayout RhsLayout(const Intrinsic& intrinsic, Element stored);

// The same layout, cut to as many vectors as this width needs.
PanelLayout FittedToWidth(PanelLayout layout, int64_t width);

// Plain rows, as kernels read their lhs: the width runs along K and each step is a row.
PanelLayout RowLayout(Features features, Element type);

// How kernels read an lhs that has been staged: as plain rows, or for a tall intrinsic, as panels
// of that many rows.
PanelLayout LhsLayout(const Intrinsic& intrinsic);

inline constexpr int kDotColumns = 4;

// A register tile of `rows` by `vectors`, swept along the columns of a block.
struct MultiplyKey {
  const Intrinsic* intrinsic;
  RhsForm form;
  Element stored;  // of the rhs; converted as it is loaded
  bool unbiases;   // the rhs reaches the intrinsic moved by 128
  int rows;
  int vectors;                  // for kDots, columns
  bool lhs_by_columns = false;  // a step's values are side by side, and steps a stride apart
};

// Which way the source of a relayout is contiguous.
enum class SourceOrder : uint8_t { kAlongWidth, kAlongDepth, kStrided };

struct RelayoutKey {
  Features needs;
  Element source;
  SourceOrder order;
  PanelLayout layout;
};

// A finish kernel does all of the epilogue and the store that a multiply kernel does not do from
// its registers.
struct FinishKey {
  Features needs;
  Element acc;
  Element result;
  bool has_matrices = false;  // it takes kMatrixSteps too, which would slow the others
};

// This kernel applies an activation by itself, to results that are still in the cache.
struct ActivateKey {
  Features needs;
  Element type;
};

// How a kernel finds the blocks of quantized weights.
enum class BlockForm : uint8_t {
  kExpanded,  // already decoded into operands
  kPacked,    // in packed panels
  kRows,      // in the format's public layout, where each column is a run of blocks
};

// The block kernel of this height is told how many rows it has, and takes any number up to this.
inline constexpr int kMostCountedRows = 40;

// A tile of `rows` by one panel, on quantized activations.
struct BlockMultiplyKey {
  BlockScheme scheme;
  BlockForm form;
  const BlockFormat* format;  // that it decodes; null for expanded weights
  int rows;

  [[nodiscard]] const Intrinsic& GetIntrinsic() const {
    return form == BlockForm::kExpanded ? *scheme.expanded_intrinsic : *scheme.intrinsic;
  }
  [[nodiscard]] bool CountsRows() const { return rows == kMostCountedRows; }
  // On public rows a kernel is unrolled through a whole block. With two vectors of a long block it
  // would outgrow a Zen 3's cache of decoded instructions, which costs a quarter of its speed.
  [[nodiscard]] int Vectors() const {
    return form == BlockForm::kRows && scheme.block > 32 ? 1 : kBlockPanelVectors;
  }
};

// Moves blocks from a format's public layout to packed panels, or back.
struct RepackKey {
  Features needs;
  const BlockFormat* format;
  bool inverse;
};

// Decodes blocks into expanded panels, so that many rows share that work.
struct ExpandKey {
  BlockScheme scheme;
  BlockForm from;
  const BlockFormat* format;
};

// Rounds a row of f32 to blocks of activations.
struct QuantizeKey {
  BlockScheme scheme;
};

// Makes panels of f32 from an operand in which each step of the depth is a run of blocks.
struct DequantizeKey {
  Features needs;
  const BlockFormat* format;  // of 32 values
};

// A tile of f32 sums whose rhs is such runs, dequantized as they are loaded. It is one block of the
// format wide, or one usual panel if that is wider.
struct DequantizingMultiplyKey {
  const Intrinsic* intrinsic;
  const BlockFormat* format;
  int rows;
  int vectors;
};

enum class SoftmaxStep : uint8_t {
  kWeigh,  // turns a block's scores into weights, and rescales each state to its new largest score
  kMerge,  // adds the states of later keys to those of earlier ones
  kStore,  // divides the weighted values by the sum of the weights
};

struct SoftmaxKey {
  Features needs;
  SoftmaxStep step;
  Element result = Element::kNone;  // for kStore
};

struct RowKey {
  Features needs;
  RowOperation operation;
  Element result = Element::kF32;  // only kStore has others
};

// Linear attention's update of a state.
struct RecurrenceKey {
  Features needs;
  bool recalls;  // it is the delta rule, which writes only what the state does not yet give back
  bool decays_by_column;
};

// The bare intrinsic in a loop, to measure the machine's limit.
struct PeakKey {
  const Intrinsic* intrinsic;
};
inline constexpr int kPeakIntrinsicsPerIteration = 48;

// One step of the intrinsic and one of its portable model, to hold them to each other.
struct StepKey {
  const Intrinsic* intrinsic;
};

using KernelKey =
    std::variant<MultiplyKey, RelayoutKey, FinishKey, BlockMultiplyKey, RepackKey, ExpandKey,
                 QuantizeKey, PeakKey, StepKey, DequantizeKey, DequantizingMultiplyKey, SoftmaxKey,
                 ActivateKey, RowKey, RecurrenceKey>;

uint64_t Code(const KernelKey& key);  // distinct for distinct keys, and never 0
Features Needs(const KernelKey& key);
std::string SymbolName(const KernelKey& key);

}  // namespace innertile

#endif  // INNERTILE_MODEL_KERNEL_KEY_H_
