// What the runtime passes to the kernels of attention's running softmax. Strides count bytes.
//
// A row is one query of one head. Its state, after some of the keys, is three sets of f32:
//
//   [the largest score][a vector whose lanes add up to the sum of the weights][the weighted values]
//
// where a key's weight is exp(its score - the largest score).
#ifndef INNERTILE_MODEL_SOFTMAX_ABI_H_
#define INNERTILE_MODEL_SOFTMAX_ABI_H_

#include <cstddef>
#include <cstdint>

#include "model/arithmetic.h"

namespace innertile {

inline constexpr int64_t kStateSumsOffset = kCacheLine;
inline constexpr int64_t kStateValuesOffset = 2 * kCacheLine;

struct QueryRow {
  const std::byte* mask;  // its entry for key 0
  std::byte* out;
  int64_t position;  // of the key that is level with the query
  Range visible;     // from the first key that it sees to the last
  Range in_block;    // the same, within the block of keys at hand
  float mask_slope;
  float alibi;
  float sink;         // -inf for none
  int32_t is_finite;  // of its result, once that is stored
};

struct SoftmaxArgs {
  QueryRow* rows;
  int64_t row_count;
  std::byte* states;
  int64_t state_stride;
  int64_t value_depth;

  // SoftmaxStep::kWeigh reads the fields from here on. Each row has room for whole vectors of
  // scores.
  std::byte* scores;
  int64_t scores_stride;
  int64_t first_key;  // a multiple of the vector's lanes
  int64_t keys;
  int64_t mask_type;  // an Element
  int64_t mask_stride;
  const int32_t* cache_rows;  // if not null, a negative one hides its key
  float softcap;              // if not 0, the scores come divided by it
  int32_t has_alibi;

  const std::byte* later_states;  // for kMerge
  int64_t out_stride;             // for kStore
};
using SoftmaxFunction = void(const SoftmaxArgs* args);

}  // namespace innertile

#endif  // INNERTILE_MODEL_SOFTMAX_ABI_H_
