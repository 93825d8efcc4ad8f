// One call of a compiled problem, as chunks: strips of C, each a whole number of tiles wide.
#ifndef INNERTILE_RUNTIME_COMPILED_JOB_H_
#define INNERTILE_RUNTIME_COMPILED_JOB_H_

#include <cstddef>

#include "model/kernel_descriptor.h"
#include "runtime/report.h"
#include "runtime/threads/team.h"

namespace innertile {

struct CompiledCall {
  int64_t m;
  int64_t n;
  int64_t k;
  const void* a;
  const void* b;
  void* c;
  const void* const* operands;
};

// C must not be empty.
void RunCompiled(const KernelDescriptor& kernel, const CompiledCall& call, Threads threads,
                 Reporter& reporter);

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_COMPILED_JOB_H_
