// Memory and values to multiply.
#ifndef INNERTILE_TOOLS_MEASURE_OPERANDS_H_
#define INNERTILE_TOOLS_MEASURE_OPERANDS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "innertile/innertile.h"

namespace innertile::measure {

// Uninitialised, and aligned to 64 bytes. Large buffers of ordinary pages are recycled, because
// faulting them in takes longer than a measurement. For one thread.
class Buffer {
 public:
  enum class Pages : uint8_t { kOrdinary, kHuge };

  Buffer() = default;
  explicit Buffer(size_t bytes, Pages pages = Pages::kOrdinary);

  // The same bytes in a read-only mapping of a temporary file, in ordinary pages that are in
  // memory.
  static Buffer MappedCopyOf(const Buffer& source);

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

std::string TypeName(innertile_type type);
bool IsBlockFormat(innertile_type type);
bool IsInteger(innertile_type type);

// The bytes that hold this many values, in whole blocks.
int64_t ByteCount(innertile_type type, int64_t values);

// No zeros: floats have a magnitude from 1/16 to 1, and integers span their whole range. Block
// formats get random bytes, with scales of the size that models have.
void FillRandom(innertile_type type, std::byte* data, int64_t values, uint64_t seed);

// Element `index` of an array of a plain type.
double LoadValue(innertile_type type, const std::byte* data, int64_t index);

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_OPERANDS_H_
