// The kernels that work on f32 a row at a time, and what the runtime passes to them. Row steps,
// the convolution and the recurrence are all built from these. Strides count bytes.
#ifndef INNERTILE_MODEL_ROW_ABI_H_
#define INNERTILE_MODEL_ROW_ABI_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "model/target.h"

namespace innertile {

// Up to kReplaceNan, the values are those of the C interface's constants.
enum class RowOperation : uint8_t {
  kStore,
  kAdd,
  kMultiply,
  kDivide,
  kRotatePairs,
  kRotateHalves,
  kScale,
  kClamp,
  kRelu,
  kGelu,
  kGeluTanh,
  kSilu,
  kSigmoid,
  kTanh,
  kSoftplus,
  kExp,
  kSquare,
  kRmsNorm,
  kLayerNorm,
  kL2Norm,
  kSoftmax,
  kReplaceNan,
  kAddWeighted,
  kConvolve,
  // These transpose three rows whose columns lie end to end, as the past of four taps does.
  kSplitTriples,
  kJoinTriples,
};

struct RowOperationInfo {
  std::string_view name;
  int cycles;  // for one vector in L1, from a count of its instructions
  bool has_operand = false;
  bool needs_whole_rows = false;
};

inline constexpr auto kRowOperations = std::to_array<RowOperationInfo>({
    {"store", 1},
    {"add", 1, true},
    {"multiply", 1, true},
    {"divide", 4, true},
    {"rotate_pairs", 3, true, true},
    {"rotate_halves", 2, true, true},
    {"scale", 1},
    {"clamp", 1},
    {"relu", 1},
    {"gelu", 10},
    {"gelu_tanh", 9},
    {"silu", 8},
    {"sigmoid", 8},
    {"tanh", 10},
    {"softplus", 13},
    {"exp", 6},
    {"square", 1},
    {"rms_norm", 2, false, true},
    {"layer_norm", 3, false, true},
    {"l2_norm", 2, false, true},
    {"softmax", 9, false, true},
    {"replace_nan", 1},
    {"add_weighted", 2, true},
    {"convolve", 4, true},
    {"split_triples", 3},
    {"join_triples", 3},
});

constexpr const RowOperationInfo& InfoOf(RowOperation operation) {
  return kRowOperations[static_cast<size_t>(operation)];
}

// Nothing is touched beyond a row's columns. `to` may be `from`, or the operand.
struct RowArgs {
  const std::byte* from;
  int64_t from_stride;
  std::byte* to;
  int64_t to_stride;
  int64_t to_column_stride;  // only kStore reads this; for the rest, values lie side by side
  int64_t rows;
  int64_t columns;

  const std::byte* operand;
  int64_t operand_stride;
  int64_t operand_column_stride;  // that of an f32, or 0 where one value serves a row
  const std::byte* weights;       // one for each row, for kAddWeighted
  int64_t weight_stride;
  // A rotation turns this many columns. kConvolve multiplies this many rows, from each one on, by
  // the operand's rows, and adds them up.
  int64_t count;
  float first;
  float second;
};
using RowFunction = void(const RowArgs* args);

// The recurrence takes the depth a cache line at a time, and this many rows of the state at once:
// each needs two sums in registers.
inline constexpr int64_t kRecurrenceDepthStep = 16;
inline constexpr int64_t kMostRecurrenceRows = 16;  // in one call
constexpr int RecurrenceRows(const VectorUnit& unit) { return unit.registers / 4; }

// Some tokens pass over a strip of a state's rows, which stays in L1. The first token reads `from`
// and writes `to`, and the others update `to`.
struct RecurrenceArgs {
  const std::byte* from;
  std::byte* to;
  int64_t state_stride;
  int64_t rows;    // a multiple of RecurrenceRows()
  int64_t depth;   // a multiple of kRecurrenceDepthStep
  int64_t tokens;  // at least 1

  // These have a row for each token, `key_stride` apart.
  const std::byte* queries;
  const std::byte* keys;
  const std::byte* recall_keys;    // the keys, times the decays if each column has its own
  const std::byte* column_decays;  // if each column has its own
  int64_t key_stride;
  std::byte* values;  // a token's v for these rows, which S·q replaces
  int64_t value_stride;
  const float* decays;  // one for each token, unless each column has its own
  const float* gains;   // one for each token: beta, or the step
};
using RecurrenceFunction = void(const RecurrenceArgs* args);

}  // namespace innertile

#endif  // INNERTILE_MODEL_ROW_ABI_H_
