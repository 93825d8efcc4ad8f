// A peer packs B once; the rest of its cycle are byte copies, which is quicker to set up.
#ifndef INNERTILE_BENCH_PEERS_COPIES_H_
#define INNERTILE_BENCH_PEERS_COPIES_H_

#include <cstddef>
#include <cstring>

#include "measure/operands.h"

namespace innertile::bench {

class Copies {
 public:
  Copies() = default;
  Copies(const void* original, size_t bytes, size_t count)
      : stride_((bytes + 63) / 64 * 64), buffer_(stride_ * count) {
    for (size_t i = 0; i < count; ++i) std::memcpy((*this)[i], original, bytes);
  }

  void* operator[](size_t i) const { return buffer_.data() + (i * stride_); }

 private:
  size_t stride_ = 0;
  measure::Buffer buffer_;
};

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_PEERS_COPIES_H_
