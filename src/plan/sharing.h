// Threads can stage a whole operand once, together, in the first stage of a job, instead of a cache
// block each. That changes only where kernels find the operand, and so no bit of the result.
#ifndef INNERTILE_PLAN_SHARING_H_
#define INNERTILE_PLAN_SHARING_H_

#include <cstdint>

#include "plan/blocking.h"

namespace innertile {

// A shared operand is [batch][slab of depth][panel][cell]. A slab of the rhs is one cache block
// deep, so that a block is contiguous; the lhs is one slab. A piece is what is staged at a time.
struct SharedOperand {
  int64_t slab_depth = 0;  // 0 if the operand is not shared
  int64_t slab_bytes = 0;
  int64_t pitch = 0;  // from panel to panel
  int64_t batch_bytes = 0;
  int64_t piece_depth = 0;
  int64_t piece_width = 0;
  int64_t pieces = 0;  // in all batches

  [[nodiscard]] bool Exists() const { return slab_depth != 0; }
  [[nodiscard]] int64_t Offset(const Layout& layout, int64_t k, int64_t position) const {
    return k / slab_depth * slab_bytes + position / layout.panel_width * pitch +
           layout.PanelBytes(k % slab_depth);
  }
};

// The depth must not be 0.
SharedOperand SharedLhs(const Tiling& tiling, const Blocking& blocking);
SharedOperand SharedRhs(const Tiling& tiling, const Blocking& blocking);

}  // namespace innertile

#endif  // INNERTILE_PLAN_SHARING_H_
