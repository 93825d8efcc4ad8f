// The bytes that a strided operand occupies, for finding overlaps.
#ifndef INNERTILE_API_FOOTPRINT_H_
#define INNERTILE_API_FOOTPRINT_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/matmul/prepared_problem.h"

namespace innertile {

class Footprint {
 public:
  Footprint() = default;  // of nothing
  explicit Footprint(int64_t element_bytes) : element_bytes_(element_bytes), end_(element_bytes) {}

  // The stride counts elements. Fails, naming the field, if no address space is that large.
  void AddDimension(int64_t size, int64_t stride, std::string_view operand, std::string_view field);

  [[nodiscard]] bool IsEmpty() const { return element_bytes_ == 0; }

  // Fails, naming the strides, if two elements share a byte.
  void RequireDistinctElements(std::string_view operand) const;

  // The answer is exact, but for strides so tangled that the search gives up; those count as
  // overlapping.
  [[nodiscard]] bool Overlaps(const void* data, const Footprint& other,
                              const void* other_data) const {
    const int64_t distance =
        reinterpret_cast<intptr_t>(other_data) - reinterpret_cast<intptr_t>(data);
    if (distance + other.begin_ >= end_ || distance + other.end_ <= begin_) return false;
    return !IsEmpty() && !other.IsEmpty() && SharesAByte(other, distance);
  }

 private:
  struct Dimension {
    int64_t size;
    int64_t stride;  // in bytes, and not negative
    std::string_view field;
  };

  [[nodiscard]] bool SharesAByte(const Footprint& other, int64_t distance) const;

  int64_t element_bytes_ = 0;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  int rank_ = 0;
  std::array<Dimension, kMostBatchRank + 2> dimensions_;
};

}  // namespace innertile

#endif  // INNERTILE_API_FOOTPRINT_H_
