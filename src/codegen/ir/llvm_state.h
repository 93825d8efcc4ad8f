// The one header that includes LLVM's IR, and the state that ir.h appends to.
#ifndef INNERTILE_CODEGEN_IR_LLVM_STATE_H_
#define INNERTILE_CODEGEN_IR_LLVM_STATE_H_

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <cstdint>

#include "codegen/ir/ir.h"

namespace innertile::ir {

struct FunctionState {
  llvm::IRBuilder<> builder;
  llvm::Function* function;
  const Architecture* architecture;
  int64_t stack_left;
  Value scratch;
  int64_t scratch_used;
};

// The function that this thread is defining.
FunctionState*& CurrentFunction();

llvm::Type* ToLlvm(Type type, llvm::LLVMContext& context);

inline llvm::IRBuilder<>& Builder() { return CurrentFunction()->builder; }
inline llvm::Type* Llvm(Type type) { return ToLlvm(type, Builder().getContext()); }

}  // namespace innertile::ir

#endif  // INNERTILE_CODEGEN_IR_LLVM_STATE_H_
