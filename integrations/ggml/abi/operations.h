// The operations that the plug-in serves. Releases renumber them, and give them new meanings as new
// sources and parameters. So a node goes by ggml's name for its operation, positions are learnt
// from nodes that ggml's public functions make, and a node that uses any other position stays with
// ggml.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_OPERATIONS_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_OPERATIONS_H_

#include <optional>
#include <vector>

#include "ggml/abi/tensor.h"

namespace innertile::ggml {

// A position that this ggml may lack.
using Position = std::optional<size_t>;

struct Operation {
  const char* name;
  // Sources and parameters that every release has, at the start of their lists.
  size_t first_sources;
  size_t first_params;

  Position sum_precision;     // parameter: f32 sums meet every one that is known
  Position source_precision;  // parameter: how coarsely activations may be rounded
  Position hint;  // parameter: W is special, such as a Hadamard matrix, and ggml knows a shortcut
  Position most_keys;  // parameter: a promise about the mask, which Innertile does not need
  Position sinks;      // source
  Position rows;       // source

  std::optional<int32_t> number;  // of those in Operations, which ggml's threads look up often

  // Whether all its other sources and parameters are empty.
  [[nodiscard]] bool Understands(const Tensor& node) const;
};

// These have enough work in one node to be served on their own too.
struct Operations {
  Operation mul_mat = {.name = "MUL_MAT", .first_sources = 2};
  Operation mul_mat_id = {.name = "MUL_MAT_ID", .first_sources = 3};
  Operation attention = {.name = "FLASH_ATTN_EXT", .first_sources = 4, .first_params = 3};
  Operation delta_rule = {.name = "GATED_DELTA_NET", .first_sources = 6, .first_params = 1};
  Operation scan = {.name = "SSM_SCAN", .first_sources = 7, .first_params = 1};
  Operation convolution = {.name = "SSM_CONV", .first_sources = 2};
  // Those that compute nothing.
  std::array<int32_t, 5> views;

  // Null for any other.
  [[nodiscard]] const Operation* Of(const Tensor& node) const;
  [[nodiscard]] bool IsProduct(const Operation* operation) const {
    return operation == &mul_mat || operation == &mul_mat_id;
  }
  [[nodiscard]] bool IsView(const Tensor& node) const;
};

// The values of ggml_prec, from the finest down.
enum Precision { kAnyPrecision = 0, kF32Precision = 10, kBf16Precision = 15, kQ8Precision = 30 };

// Older releases want a mask to have this many rows at least.
inline constexpr int64_t kMaskRows = 64;

void LearnOperations();
const Operations& TheOperations();

inline int32_t ParamAt(const Tensor& node, Position at) { return at ? node.params()[*at] : 0; }
inline const Tensor* SourceAt(const Tensor& node, Position at) {
  return at ? node.sources()[*at] : nullptr;
}

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_OPERATIONS_H_
