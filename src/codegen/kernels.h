// The code generator's front door: a key in, a function out. Its emitters live in folders:
//
//   ir/         the vocabulary that they write in, and modules
//   tile/       dense multiply kernels, and relayouts
//   quantized/  the kernels of block formats
//   epilogue/   stores, finish kernels and activations
//   attention/  the softmax
//   compiled/   whole problems, which have a door of their own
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
