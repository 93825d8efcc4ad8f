// The code generator's front door: a key in, a function out. Its emitters live in the folders
// beside this file, which docs/architecture.md lists.
#ifndef INNERTILE_CODEGEN_KERNELS_H_
#define INNERTILE_CODEGEN_KERNELS_H_

#include <cstdint>

#include "codegen/ir/module.h"
#include "model/kernel_key.h"

namespace innertile {

enum class Instructions : uint8_t {
  kReal,
  kPortable,  // models in place of intrinsics, compiled for the CPU that runs the compiler
};

const Architecture& ArchitectureFor(Features features, Instructions instructions);

// Defines the function SymbolName(key).
void DefineKernel(Module& module, const KernelKey& key, Instructions instructions,
                  Linkage linkage = Linkage::kLibrary);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_KERNELS_H_
