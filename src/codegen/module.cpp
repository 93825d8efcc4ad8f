#include "codegen/module.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <array>
#include <mutex>
#include <stdexcept>

#include "codegen/llvm_state.h"

namespace innertile {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

// The emitters have already unrolled, hoisted and ordered everything, so the passes only tidy up.
constexpr const char* kPasses =
    "always-inline,function(sroa,early-cse,instsimplify,adce,simplifycfg<no-speculate-blocks>),"
    "globaldce";

void InitializeLlvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  // A tile fills the register file exactly. Each of these passes would reorder its instructions or
  // add induction variables, and so make it spill.
  constexpr std::array kOptions = {"innertile", "-disable-lsr", "-enable-misched=false",
                                   "-pre-RA-sched=source", "-x86-machine-combiner=false"};
  llvm::cl::ParseCommandLineOptions(kOptions.size(), kOptions.data());
}

std::unique_ptr<llvm::TargetMachine> CreateMachine() {
  static std::once_flag once;
  std::call_once(once, InitializeLlvm);
  const llvm::Triple triple(kTriple);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw std::runtime_error(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, "x86-64", "", options, llvm::Reloc::PIC_));
}

void RunPasses(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, kPasses)) {
    throw std::logic_error(llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
}

}  // namespace

struct Module::State {
  int64_t stack_budget = 0;
  std::unique_ptr<llvm::TargetMachine> machine = CreateMachine();
  llvm::LLVMContext context;
  llvm::Module module{"innertile", context};
};

Module::Module(int64_t stack_budget) : state_(std::make_unique<State>()) {
  state_->stack_budget = stack_budget;
  state_->module.setTargetTriple(llvm::Triple(kTriple));
  state_->module.setDataLayout(state_->machine->createDataLayout());
}

Module::~Module() = default;

void Module::Define(const std::string& name, const std::string& llvm_features,
                    const std::vector<ir::Type>& parameters,
                    const std::function<void(const ir::Values&)>& body) {
  llvm::LLVMContext& context = state_->context;
  std::vector<llvm::Type*> types;
  types.reserve(parameters.size());
  for (const ir::Type type : parameters) types.push_back(ir::ToLlvm(type, context));
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), types, false),
                             llvm::Function::ExternalLinkage, name, state_->module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  function->setAlignment(llvm::Align(kCacheLine));
  function->setDoesNotThrow();
  function->setUWTableKind(llvm::UWTableKind::Async);
  function->addFnAttr("target-features", llvm_features);
  function->addFnAttr("tune-cpu", "generic");
  // Without this, LLVM splits 512-bit vectors in two.
  function->addFnAttr("min-legal-vector-width", "512");

  ir::FunctionState state = {
      llvm::IRBuilder<>(llvm::BasicBlock::Create(context, "entry", function)), function,
      state_->stack_budget};
  ir::CurrentFunction() = &state;
  ir::Values arguments;
  for (llvm::Argument& argument : function->args()) arguments.emplace_back(&argument);
  body(arguments);
  state.builder.CreateRetVoid();
  ir::CurrentFunction() = nullptr;

  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyFunction(*function, &stream)) throw std::logic_error(name + ": " + faults);
}

void Module::DefineTable(const std::string& name,
                         std::span<const std::pair<uint64_t, std::string>> entries) {
  llvm::IRBuilder<> builder(state_->context);
  llvm::StructType* row = llvm::StructType::get(builder.getInt64Ty(), builder.getPtrTy());
  std::vector<llvm::Constant*> rows;
  for (const auto& [code, symbol] : entries) {
    auto* function = llvm::cast<llvm::Function>(
        state_->module.getOrInsertFunction(symbol, builder.getVoidTy()).getCallee());
    function->setVisibility(llvm::GlobalValue::HiddenVisibility);
    rows.push_back(llvm::ConstantStruct::get(row, builder.getInt64(code), function));
  }
  rows.push_back(llvm::Constant::getNullValue(row));
  llvm::ArrayType* type = llvm::ArrayType::get(row, rows.size());
  llvm::GlobalVariable* table = state_->module.getOrInsertGlobal(name, type);
  table->setInitializer(llvm::ConstantArray::get(type, rows));
  table->setConstant(true);
  table->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

std::string Module::Compile(Output output) {
  RunPasses(state_->module, *state_->machine);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (output == Output::kIr) {
    stream << state_->module;
  } else {
    llvm::legacy::PassManager passes;
    state_->machine->addPassesToEmitFile(passes, stream, nullptr,
                                         output == Output::kObject
                                             ? llvm::CodeGenFileType::ObjectFile
                                             : llvm::CodeGenFileType::AssemblyFile);
    passes.run(state_->module);
  }
  return std::string(bytes);
}

std::string HostLlvmFeatures() {
  std::string features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    if (!features.empty()) features += ',';
    features += (feature.second ? "+" : "-") + feature.first().str();
  }
  return features;
}

}  // namespace innertile
