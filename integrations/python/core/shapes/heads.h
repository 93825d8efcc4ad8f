// Operands with any number of leading axes, and the calls of the C interface that cover them.
#ifndef INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_HEADS_H_
#define INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_HEADS_H_

#include <initializer_list>
#include <vector>

#include "python/core/arrays/array.h"

namespace innertile::python {

// Axes count back from the last. All from kBatch on are the batch's.
constexpr size_t kColumn = 1, kRow = 2, kHead = 3, kBatch = 4;

// An operand of [..., heads, rows, columns], wherever it comes from. It owns no memory. Strides
// count elements, or bytes for a block format. An operand that is left out has no shape.
struct Heads {
  void* data = nullptr;
  innertile_type type = 0;
  std::vector<npy_intp> shape;
  std::vector<npy_intp> strides;

  // A missing axis has one element, and an axis of one element has no stride, so that it
  // broadcasts.
  int64_t size(size_t axis) const { return axis <= shape.size() ? shape[shape.size() - axis] : 1; }
  int64_t stride(size_t axis) const { return size(axis) == 1 ? 0 : strides[shape.size() - axis]; }

  // The same values, with one more axis of one element in this place.
  Heads WithAxis(size_t axis) const;

  // The C interface's description of the batch that starts `offset` from `data`.
  template <typename Operand = innertile_heads_input>
  Operand Describe(int64_t offset, int64_t batch_stride) const {
    const bool is_blocks = innertile_type_block_values(type) > 1;
    const int64_t unit = is_blocks ? 1 : innertile_type_block_bytes(type);
    return {.data = static_cast<std::byte*>(data) + offset * unit,
            .type = type,
            .batch_stride = batch_stride,
            .head_stride = stride(kHead),
            .row_stride = stride(kRow),
            .column_stride = stride(kColumn)};
  }
};

// The C interface takes one axis of the batch, so each index of the others is a call.
class Calls {
 public:
  Calls(const Heads& out, std::initializer_list<const Heads*> others);

  // How many batches each call takes.
  int64_t batches() const { return axes_.front().size; }

  template <typename Operand = innertile_heads_input>
  Operand Part(const Heads& heads, int64_t call) const {
    int64_t offset = 0;
    for (const Axis& axis : std::span(axes_).subspan(1)) {
      offset += call % axis.size * heads.stride(axis.innermost);
      call /= axis.size;
    }
    return heads.Describe<Operand>(offset, heads.stride(axes_.front().innermost));
  }

  // Passes each call's number to `run`, without the GIL, and raises the first error.
  template <typename Run>
  void Make(const Run& run) const {
    CheckWithoutGil([&] {
      innertile_status status = INNERTILE_OK;
      for (int64_t call = 0; call < count_ && status == INNERTILE_OK; ++call) status = run(call);
      // Too great a depth, or a format of long blocks, is a bad argument to a Python caller.
      return status == INNERTILE_UNSUPPORTED ? INNERTILE_INVALID_ARGUMENT : status;
    });
  }

 private:
  // Neighbours that every operand steps through evenly become one axis.
  struct Axis {
    size_t innermost;
    int64_t size;
  };

  std::vector<Axis> axes_;  // the innermost is first
  int64_t count_ = 1;
};

}  // namespace innertile::python

#endif  // INNERTILE_INTEGRATIONS_PYTHON_CORE_SHAPES_HEADS_H_
