// Compiles one problem into a module with its code and its descriptor.
#ifndef INNERTILE_CODEGEN_COMPILED_COMPILE_PROBLEM_H_
#define INNERTILE_CODEGEN_COMPILED_COMPILE_PROBLEM_H_

#include <memory>
#include <string>
#include <vector>

#include "codegen/ir/module.h"
#include "codegen/kernels.h"
#include "plan/compiled_plan.h"

namespace innertile {

struct Bitcode {
  std::string origin;  // for errors
  std::string bytes;
};

struct CompileOptions {
  std::string name;
  int64_t stack_budget = kDefaultStackBudget;
  bool ukernels = false;
  std::vector<Bitcode> own_ukernels;  // any of these turns ukernels on
  Instructions instructions = Instructions::kReal;
  System system = System::kLinux;
};

struct CompiledModule {
  std::unique_ptr<Module> module;
  std::string plan;
  bool needs_runtime;
};

inline std::string DescriptorSymbol(const std::string& name) { return name + "_kernel"; }

// Defines the descriptor. Throws std::invalid_argument for what cannot be compiled.
CompiledModule CompileProblem(const CompiledProblem& problem, const CompileOptions& options);

// Adds the C function of that name. It gives a status, and takes A, B, C, the epilogue's operands
// and the dynamic ones of M, N and K.
void DefineEntryPoint(const CompiledProblem& problem, const std::string& name,
                      const CompiledModule& compiled);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_COMPILED_COMPILE_PROBLEM_H_
