// A tensor's values in Innertile's terms, and other views of them.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_ARRAY_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_ARRAY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "innertile/innertile.h"

namespace innertile::ggml {

// Dimensions go from the innermost outward.
using Extents = std::array<int64_t, 4>;

// The addresses from an array's first byte to its last.
struct Reach {
  const std::byte* begin;
  const std::byte* end;

  [[nodiscard]] bool Overlaps(const Reach& other) const {
    return begin < other.end && other.begin < end;
  }
};

struct Array {
  innertile_type type = 0;  // 0 where Innertile lacks it
  Extents sizes = {};
  Extents strides = {};  // in bytes
  std::byte* data = nullptr;

  static Array Contiguous(innertile_type type, const Extents& sizes, void* data);

  bool operator==(const Array&) const = default;
  // This is equality, but for the strides of dimensions that have one element.
  [[nodiscard]] bool HasTheElementsOf(const Array& other) const;

  [[nodiscard]] bool Exists() const { return type != 0; }
  [[nodiscard]] int64_t Count() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  [[nodiscard]] int64_t Bytes() const;  // without gaps or repeats
  [[nodiscard]] Reach reach() const;
  [[nodiscard]] bool IsBlockFormat() const { return innertile_type_block_values(type) > 1; }
  [[nodiscard]] bool IsFloat() const {
    return type == INNERTILE_F32 || type == INNERTILE_F16 || type == INNERTILE_BF16;
  }
  // Whether weights and caches may have its type, though it is no block format.
  [[nodiscard]] bool IsStoredFloat() const { return IsFloat() || type == INNERTILE_F8_E4M3; }
  // Whether it is not empty, and has whole Steps().
  [[nodiscard]] bool IsWalkable() const;
  // Whether it also has no gaps in a row, as products and attention need.
  [[nodiscard]] bool IsRegular() const;
  // The strides as Innertile counts them: a plain type's in elements, a block format's in bytes.
  [[nodiscard]] Extents Steps() const;

  [[nodiscard]] Array Slice(int dimension, int64_t first, int64_t count) const;
  [[nodiscard]] Array Swapped(int first_dimension, int second_dimension) const;
  // These are empty where no strides can give that shape.
  [[nodiscard]] std::optional<Array> Reshaped(const Extents& shape) const;
  [[nodiscard]] std::optional<Array> BroadcastTo(const Extents& shape) const;

  // From the innermost outward, the dimensions become columns, rows, heads and batches.
  [[nodiscard]] innertile_heads_input Input() const;
  [[nodiscard]] innertile_heads_output Output() const;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_ARRAY_H_
