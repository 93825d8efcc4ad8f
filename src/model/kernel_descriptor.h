// How a compiled problem reaches the runtime. Users keep these in their object files, so a
// version's layout and meaning never change: a later runtime adds a version and goes on serving
// this one.
#ifndef INNERTILE_MODEL_KERNEL_DESCRIPTOR_H_
#define INNERTILE_MODEL_KERNEL_DESCRIPTOR_H_

#include <cstdint>

namespace innertile {

inline constexpr int64_t kDescriptorVersion = 2;
inline constexpr int64_t kDynamic = -1;

// A part is a rectangle of C. It begins at a tile, and ends at one or at the edge.
struct KernelPart {
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t m_begin;
  int64_t m_end;
  int64_t n_begin;
  int64_t n_end;
  void* scratch;  // the thread's own, aligned to a cache line
};

using WholeFunction = void(const void* a, const void* b, void* c, const void* const* operands);
using PartFunction = void(const void* a, const void* b, void* c, const void* const* operands,
                          const KernelPart* part);

// Every field is one 64-bit word.
struct KernelDescriptor {
  int64_t version;
  int64_t features;  // that the CPU must have
  const char* plan;
  int64_t m;  // or kDynamic
  int64_t n;
  int64_t k;
  int64_t input_bytes;  // of an element of A or B
  int64_t result_bytes;
  int64_t operands;
  WholeFunction* whole;  // for a small static problem; then the rest is unused
  PartFunction* part;
  int64_t scratch_bytes;
  int64_t tile_m;
  int64_t tile_n;
  int64_t products_per_cycle;
  // Version 1 ends here.
  int64_t stack_bytes;  // the most that its functions put on a thread's stack
};

}  // namespace innertile

#endif  // INNERTILE_MODEL_KERNEL_DESCRIPTOR_H_
