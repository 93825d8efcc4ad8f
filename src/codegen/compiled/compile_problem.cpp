#include "codegen/compiled/compile_problem.h"

#include <cstddef>
#include <optional>
#include <stdexcept>

#include "codegen/compiled/compiled_loops.h"
#include "codegen/tile/ukernel_library.h"
#include "innertile/innertile.h"
#include "plan/describe.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// No C identifier has a dot, so these clash with none.
std::string LoopsSymbol(const std::string& name) { return name + ".loops"; }
std::string PlanSymbol(const std::string& name) { return name + ".plan"; }

void DefineDescriptor(const CompiledPlan& plan, const CompileOptions& options,
                      const CompiledModule& compiled, int64_t scratch_bytes) {
  const CompiledProblem& problem = plan.problem;
  const bool portable = options.instructions == Instructions::kPortable;
  const DataWord loops = LoopsSymbol(options.name);
  const DataWord none = 0;
  const Intrinsic& intrinsic = *plan.tile.intrinsic;
  const std::array<DataWord, sizeof(KernelDescriptor) / 8> words = {
      kDescriptorVersion,
      static_cast<int64_t>(portable ? HostArchitecture().baseline : intrinsic.needs),
      PlanSymbol(options.name),
      problem.m,
      problem.n,
      problem.k,
      Bytes(problem.a),
      Bytes(problem.epilogue.result),
      problem.epilogue.Operands(),
      compiled.needs_runtime ? none : loops,
      compiled.needs_runtime ? loops : none,
      scratch_bytes,
      plan.tiling.swapped ? plan.tiling.TileColumns() : plan.tile.rows,
      plan.tiling.swapped ? plan.tile.rows : plan.tiling.TileColumns(),
      static_cast<int64_t>(Rate(intrinsic)),
      options.stack_budget};
  compiled.module->DefineText(PlanSymbol(options.name), compiled.plan);
  compiled.module->DefineWords(DescriptorSymbol(options.name), Linkage::kPublic, words);
}

CompiledModule Compile(const CompiledPlan& plan, const CompileOptions& options,
                       const std::optional<UkernelLibrary>& ukernels, bool needs_runtime) {
  const Intrinsic& intrinsic = *plan.tile.intrinsic;
  const Machine machine = {WidestVectorUnit(intrinsic.needs),
                           options.instructions == Instructions::kPortable};
  std::string features = LlvmFeatures(intrinsic.needs);
  if (!plan.ukernel.empty()) features += ukernels->LlvmFeaturesOf(plan.ukernel);
  if (machine.portable) features = HostLlvmFeatures();

  CompiledModule compiled = {
      std::make_unique<Module>(ArchitectureFor(intrinsic.needs, options.instructions),
                               options.system),
      DescribeInLine(plan), needs_runtime};
  if (!plan.ukernel.empty()) {
    ukernels->Link(plan.ukernel, intrinsic, machine, features, *compiled.module);
  }
  int64_t scratch_bytes = 0;
  compiled.module->Define({.name = LoopsSymbol(options.name),
                           .llvm_features = features,
                           .parameters = std::vector(needs_runtime ? 5 : 4, kPointer),
                           .linkage = Linkage::kPrivate,
                           .stack_budget = options.stack_budget},
                          [&](const Values& arguments) {
                            EmitCompiledLoops(machine, plan, arguments);
                            scratch_bytes = ScratchBytesUsed();
                            return Value();
                          });
  compiled.plan += " scratch=" + std::to_string(scratch_bytes);
  compiled.plan += " stack_budget=" + std::to_string(options.stack_budget);
  DefineDescriptor(plan, options, compiled, scratch_bytes);
  return compiled;
}

}  // namespace

CompiledModule CompileProblem(const CompiledProblem& problem, const CompileOptions& options) {
  if (options.stack_budget < 0) throw std::invalid_argument("the stack budget is negative");
  std::optional<UkernelLibrary> ukernels;
  if (options.ukernels || !options.own_ukernels.empty()) ukernels.emplace(problem.target);
  for (const Bitcode& own : options.own_ukernels) ukernels->Add(own.origin, own.bytes);
  const CompiledPlan plan =
      MakeCompiledPlan(problem, ukernels ? std::optional(ukernels->Symbols()) : std::nullopt);
  try {
    // It is the runtime that asks Linux for a matrix unit's registers.
    return Compile(plan, options, ukernels,
                   !IsSmall(problem) || plan.tile.intrinsic->matrix != nullptr);
  } catch (const StackBudgetExceeded&) {
    return Compile(plan, options, ukernels, true);  // scratch comes from the runtime
  }
}

void DefineEntryPoint(const CompiledProblem& problem, const std::string& name,
                      const CompiledModule& compiled) {
  const std::array sizes = {problem.m, problem.n, problem.k};
  const int operand_count = problem.epilogue.Operands();
  Signature signature = {name, "", std::vector(3 + operand_count, kPointer), kI32,
                         Linkage::kPublic};
  signature.parameters.resize(signature.parameters.size() + std::ranges::count(sizes, kDynamic),
                              kI64);
  compiled.module->Define(signature, [&](const Values& arguments) {
    const Value operands =
        operand_count == 0 ? Constant(kPointer, 0) : LocalBuffer(8L * operand_count);
    for (int i = 0; i < operand_count; ++i) Store(arguments[3 + i], operands + 8 * i);
    const Values pointers = {arguments[0], arguments[1], arguments[2], operands};
    if (!compiled.needs_runtime) {
      CallFunction(LoopsSymbol(name), std::nullopt, pointers);
      return Constant(kI32, int{INNERTILE_OK});
    }
    // The struct's fields are all a word wide or padded to one.
    Values fields = {Index(sizeof(innertile_kernel_call))};
    int next = 3 + operand_count;
    for (const int64_t size : sizes)
      fields.push_back(size == kDynamic ? arguments[next++] : Index(size));
    fields.insert(fields.end(), pointers.begin(), pointers.end());
    fields.resize(sizeof(innertile_kernel_call) / 8, Index(0));
    const Value call = LocalBuffer(sizeof(innertile_kernel_call));
    for (int i = 0; i < std::ssize(fields); ++i) Store(fields[i], call + 8 * i);
    return CallFunction("innertile_kernel_run", kI32,
                        Values{AddressOfData(DescriptorSymbol(name)), call});
  });
}

}  // namespace innertile
