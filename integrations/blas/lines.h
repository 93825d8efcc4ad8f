// The memory of a BLAS operand, for finding a result that overlaps an input.
#ifndef INNERTILE_INTEGRATIONS_BLAS_LINES_H_
#define INNERTILE_INTEGRATIONS_BLAS_LINES_H_

#include <cstdint>

namespace innertile::blas {

// There are `count` runs of `length` bytes, whose starts are `pitch` bytes apart. A vector has a
// run for each element.
struct Lines {
  uint64_t start;
  uint64_t count;
  uint64_t length;
  uint64_t pitch;

  template <typename T>
  static Lines Of(const T* data, int64_t count, int64_t length, int64_t pitch) {
    return {reinterpret_cast<uint64_t>(data), static_cast<uint64_t>(count), length * sizeof(T),
            pitch * sizeof(T)};
  }

  // This is quick, but false too for blocks of one larger matrix that share nothing.
  [[nodiscard]] bool IsFarFrom(const Lines& other) const {
    return start - other.start >= other.count * other.pitch && other.start - start >= count * pitch;
  }
};

// The answer is exact. Each pitch is at least its length.
bool ShareAByte(Lines first, Lines second);

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_LINES_H_
