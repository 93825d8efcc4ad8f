// What the runtime does with each storage: find a part of it, list its bytes for prefetching, and
// stage it. Nothing else in the runtime asks which storage an operand has.
#ifndef INNERTILE_RUNTIME_OPERANDS_STORAGE_CODE_H_
#define INNERTILE_RUNTIME_OPERANDS_STORAGE_CODE_H_

#include <cstddef>
#include <cstdint>

#include "model/kernel_abi.h"
#include "plan/operand.h"
#include "plan/problem.h"
#include "runtime/numbers.h"
#include "runtime/operands/prefetch.h"

namespace innertile {

// Where an operand's first value is.
struct Origin {
  const std::byte* data;
  const int64_t* row_offsets = nullptr;  // of gathered rows, from `data`
  PrefetchArgs* upcoming = nullptr;      // what a transpose should fetch meanwhile
};

// A box is a part of an operand. It begins at a panel, and at a cache block of depth.
struct Box {
  Range depth;
  Range width;
};

// A view says where kernels find a box.
struct PanelView {
  const std::byte* first;  // for packed blocks, the whole matrix
  int64_t cell_stride;     // for block rows, from column to column
  int64_t panel_stride;
  PlanePosition position;  // for packed blocks
};

struct StagingCode {
  RelayoutFunction* relayout;
  BlockFunction* blocks;  // expands or quantizes
  Conjugates conjugates;
  Complex factor;  // multiplies a complex rhs, since kernels have only a real alpha
};

// A function is null where no plan asks it of that storage.
struct StorageCode {
  PanelView (*locate)(const Operand& operand, const std::byte* data, const Box& box);
  Runs (*runs)(const Source& source, const std::byte* data, const Box& box);
  // Puts panels `pitch` apart, or closer, and says how far.
  int64_t (*stage)(const Operand& operand, const StagingCode& code, Origin origin, const Box& box,
                   std::byte* to, int64_t pitch);
  // Says what a kernel should prefetch if it decodes the whole box in one call of `turns` turns.
  PrefetchArgs (*just_ahead)(const Operand& operand, const std::byte* data, const Box& box,
                             int64_t turns);
};

const StorageCode& CodeFor(Storage storage);

// Calls a relayout from RelayoutFor(). `first` is the first value of the part to move.
void Relayout(RelayoutFunction* kernel, const Source& source, const std::byte* first, int64_t depth,
              int64_t width, Form form, std::byte* to, int64_t cell_bytes, int64_t pitch,
              PrefetchArgs* upcoming = nullptr);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_OPERANDS_STORAGE_CODE_H_
