// What the runtime passes to generated code. The code generator reads these fields by their
// offsets, so the two sides cannot disagree. All strides here count bytes.
#ifndef INNERTILE_MODEL_KERNEL_ABI_H_
#define INNERTILE_MODEL_KERNEL_ABI_H_

#include <cstddef>
#include <cstdint>

#include "model/element.h"
#include "model/matrix_steps.h"

namespace innertile {

// The values are those of the C interface's constants.
enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu };

// An alpha or a beta, in the type that a store computes in.
union Factor {
  double f64;
  float f32;
  int32_t i32;
};

constexpr Factor FactorOf(double value, Element type) {
  if (type == Element::kF64) return {.f64 = value};
  if (type == Element::kF32) return {.f32 = static_cast<float>(value)};
  return {.i32 = static_cast<int32_t>(static_cast<int64_t>(value))};
}

struct StoreArgs;

// Stores `rows` by `columns` sums, which belong `first_column` columns into `store`.
using FinishFunction = void(const StoreArgs* store, const std::byte* sums, int64_t sums_row_stride,
                            int64_t rows, int64_t columns, int64_t first_column);

// Applies the store's activation to `rows` by `columns` values that are already in its `out`.
using ActivateFunction = void(const StoreArgs* store, int64_t rows, int64_t columns);

// These are the bits of StoreArgs::flags.
inline constexpr int64_t kTimesAlpha = 1;
inline constexpr int64_t kPlusBetaC = 2;
// This bit says that there is more to do than those two and a bias along the columns. Without it,
// the activation is left to an ActivateFunction.
inline constexpr int64_t kNeedsFinish = 4;
inline constexpr int64_t kVectorsPerRow = 8;  // scale and bias follow the rows: C is transposed
inline constexpr int64_t kBetaIsOne = 16;     // beside kPlusBetaC
inline constexpr int64_t kOutIsNear = 32;     // cached, or one short stream: not worth prefetching
inline constexpr int64_t kHasMatrices = 64;   // beside kNeedsFinish: StoreArgs::matrices are set
inline constexpr int64_t kBetaIsComplex = 128;  // the runtime applies it, and kernels see a 1
inline constexpr int64_t kHasNoSteps = 256;     // sums need only to reach their places

// The matrix of one of kMatrixSteps. It is addressed as StoreArgs::out is.
struct StepMatrix {
  const std::byte* data;  // null if the step is left out
  int64_t row_stride;
  int64_t column_stride;
  const int64_t* row_offsets;
};

// out = activation(alpha * scale * (sums + partials) + beta * out + bias) * gate + residual
struct StoreArgs {
  std::byte* out;
  int64_t row_stride;
  int64_t column_stride;
  int64_t flags;
  Factor alpha;
  Factor beta;
  FinishFunction* finish;
  const int64_t* row_offsets;  // if not null, row i is at out + row_offsets[i]
  const std::byte* partials;
  int64_t partial_row_stride;
  int64_t partial_count;
  int64_t partial_stride;
  const std::byte* weight_scale;  // the weights' own, applied before alpha
  const std::byte* scale;
  const std::byte* bias;
  int64_t activation;
  int64_t first_row;  // where a finish kernel's sums belong; only a matrix unit's kernels move it
  ForMatrixSteps<StepMatrix> matrices;
};

// These name the memory that will be needed next. In each turn of its inner loop a kernel fetches
// `bytes` at `next` and moves on by `hop`; at the end of each lap it moves by `leap` as well. It
// leaves its place here for the next call. Laps are measured in ticks, since they need not be whole
// turns.
inline constexpr int64_t kTicksPerTurn = 16;
struct PrefetchArgs {
  const std::byte* next;
  int64_t ticks_left;  // the lap ends when this is negative
  int64_t bytes;
  int64_t hop;
  int64_t lap_ticks;
  int64_t leap;
  int64_t into_l1;  // rather than L2; only kernels that decode blocks look at this
};

// Packed blocks are dealt to a few planes in turn, so that reading them in order makes as many
// streams.
struct PlanePosition {
  int64_t cell;  // counts the blocks of panels, from the start of the matrix
  int64_t plane_bytes;
  int64_t log2_planes;
};

// A dense kernel's inner loop takes this many steps of its intrinsic in one turn.
inline constexpr int kStepsPerTurn = 8;
inline constexpr int kDotStepsPerTurn = 2;  // each a whole vector along the depth
// A dense kernel prefetches its panel this many steps ahead, even past the end.
inline constexpr int64_t kPanelStepsAhead = 12;

// A tall intrinsic's block kernel pairs up its quantized rows on the stack, which bounds their
// number and their depth.
inline constexpr int kMostPairedRows = 6;
inline constexpr int64_t kDeepestPairedRows = 2048;

struct MultiplyArgs {
  const std::byte* lhs;
  int64_t lhs_row_stride;   // for a tall intrinsic's panels, from one to the next
  int64_t lhs_step_stride;  // for an lhs by columns
  const std::byte* rhs;
  int64_t rhs_step_stride;   // for RhsForm::kRows, from row to row; for BlockForm::kRows, column
  int64_t rhs_panel_stride;  // for RhsForm::kDots, from column to column
  int64_t depth;
  int64_t first_column;  // within `store`
  int64_t columns;
  PlanePosition position;  // for packed blocks, where `rhs` is the whole matrix
  PrefetchArgs prefetch;
  StoreArgs store;
  int64_t rows;  // most kernels have theirs built in, and do not read this
};
using MultiplyFunction = void(MultiplyArgs* args);

// A relayout writes whole vectors and whole steps, padded with zeros.
struct RelayoutArgs {
  const std::byte* source;
  int64_t source_width_stride;
  int64_t source_depth_stride;
  std::byte* packed;
  int64_t step_stride;
  int64_t panel_stride;
  int64_t width;
  int64_t depth;
  // If not null, a transpose fetches this in place of its own next rows. A turn is one vector of
  // columns, 16 bytes deep as they are packed.
  PrefetchArgs* prefetch;
};
using RelayoutFunction = void(const RelayoutArgs* args);

// A block function repacks, unpacks or expands one panel, or quantizes one row.
struct BlockArgs {
  const std::byte* from;
  std::byte* to;
  int64_t blocks;
  int64_t column_stride;   // in the format's public layout
  int64_t zero_point;      // for quantizing
  PlanePosition position;  // on the packed side, whose pointer is to the whole matrix
};
using BlockFunction = void(const BlockArgs* args);

using PeakFunction = void(int64_t iterations);

// `vectors` are acc, lhs and rhs, and then room for the instruction's result and for the model's.
// Each has a vector for each row of a matrix unit's registers.
using StepFunction = void(std::byte* vectors);
inline constexpr int kStepVectorBytes = 64;

// The table that the build emits beside the kernels. It ends with a code of 0.
struct CatalogueEntry {
  uint64_t code;
  void (*function)();
};

}  // namespace innertile

#endif  // INNERTILE_MODEL_KERNEL_ABI_H_
