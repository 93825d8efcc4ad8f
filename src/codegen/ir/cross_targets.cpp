// This is apart from module.cpp, so that the JIT links only its own CPU's code generator.
#include <llvm/Support/TargetSelect.h>

#include "codegen/ir/module.h"

namespace innertile {

void EnableOtherArchitectures() {
  llvm::InitializeAllTargetInfos();
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();
}

}  // namespace innertile
