#include "codegen/ir/module.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <mutex>
#include <stdexcept>

#include "codegen/ir/llvm_state.h"

namespace innertile {
namespace {

// The emitters have already unrolled, hoisted and ordered everything, so the passes only tidy up.
constexpr const char* kPasses =
    "always-inline,function(sroa,early-cse,instsimplify,adce,simplifycfg<no-speculate-blocks>),"
    "globaldce";

// A ukernel's loops get their constant bounds only once it is inlined.
constexpr const char* kUnrollingPasses =
    "always-inline,globaldce,function(sroa,instsimplify,simplifycfg,loop(loop-rotate,loop-unroll-"
    "full),instsimplify),";

// A function's frame takes these bytes of the stack budget, for saved registers, alignment, and
// values that wait out an inner loop.
constexpr int64_t kFrameOverhead = 1024;

// Windows grows a stack only by the next page, so a large frame first calls a function that touches
// its %rax bytes from the top down. MinGW and MSVC each lack the other's, so a module has its own.
constexpr const char* kStackProbe = "innertile.probe";
constexpr const char* kStackProbeCode = R"(
  .text
  .seh_proc innertile.probe
innertile.probe:
  pushq %rcx
  .seh_pushreg %rcx
  pushq %rax
  .seh_pushreg %rax
  .seh_endprologue
  leaq 24(%rsp), %rcx
  subq %rax, %rcx
1:
  testb %al, (%rcx,%rax)
  subq $4096, %rax
  ja 1b
  testb %al, (%rcx)
  popq %rax
  popq %rcx
  retq
  .seh_endproc
)";

void InitializeLlvm() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  // A tile fills the register file exactly. Each of these passes would reorder its instructions or
  // add induction variables, and so make it spill.
  std::vector options = {"innertile", "-disable-lsr", "-enable-misched=false",
                         "-pre-RA-sched=source",
                         // When registers are assigned in order, a basic block's values always fit
                         // if their count does.
                         "-greedy-reverse-local-assignment"};
  // Only a code generator that is linked in knows its options.
  for (const char* option : {"-x86-machine-combiner=false", "-aarch64-enable-mcr=false"}) {
    const llvm::StringRef name = llvm::StringRef(option).drop_front().split('=').first;
    if (llvm::cl::getRegisteredOptions().contains(name)) options.push_back(option);
  }
  llvm::cl::ParseCommandLineOptions(static_cast<int>(options.size()), options.data());
}

std::unique_ptr<llvm::TargetMachine> CreateMachine(const Architecture& architecture,
                                                   std::string_view cpu, System system) {
  if (system == System::kWindows && architecture.name != "x86_64") {
    throw std::invalid_argument(
        "there is no code for Windows on Arm; choose an x86-64 target, such as haswell");
  }
  static std::once_flag once;
  std::call_once(once, InitializeLlvm);
  const llvm::Triple triple(std::string(architecture.name) + (system == System::kWindows
                                                                  ? "-pc-windows-gnu"
                                                                  : "-unknown-linux-gnu"));
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) throw std::runtime_error(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, cpu, "", options, llvm::Reloc::PIC_));
}

// LLVM would end the process on an error that has no handler.
void CollectError(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

void SetLinkage(llvm::GlobalValue& symbol, Linkage linkage) {
  if (linkage == Linkage::kLibrary) symbol.setVisibility(llvm::GlobalValue::HiddenVisibility);
  if (linkage == Linkage::kPrivate) symbol.setLinkage(llvm::GlobalValue::InternalLinkage);
}

void DefineConstant(llvm::Module& module, const std::string& name, Linkage linkage,
                    llvm::Constant* value) {
  llvm::GlobalVariable* data = module.getOrInsertGlobal(name, value->getType());
  data->setInitializer(value);
  data->setConstant(true);
  SetLinkage(*data, linkage);
}

void AddStackProbe(llvm::Module& module) {
  module.appendModuleInlineAsm(kStackProbeCode);
  for (llvm::Function& function : module) function.addFnAttr("probe-stack", kStackProbe);
}

void RunPasses(llvm::Module& module, llvm::TargetMachine& machine, bool unrolls) {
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
  if (llvm::Error error = builder.parsePassPipeline(
          passes, std::string(unrolls ? kUnrollingPasses : "") + kPasses)) {
    throw std::logic_error(llvm::toString(std::move(error)));
  }
  passes.run(module, modules);
}

}  // namespace

struct Module::State {
  State(const Architecture& of_code, System system)
      : architecture(of_code), machine(CreateMachine(of_code, of_code.llvm_cpu, system)) {}

  const Architecture& architecture;
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module module{"innertile", context};
  bool has_foreign_code = false;
  std::string errors;
};

Module::Module(const Architecture& architecture, System system)
    : state_(std::make_unique<State>(architecture, system)) {
  state_->module.setTargetTriple(state_->machine->getTargetTriple());
  state_->module.setDataLayout(state_->machine->createDataLayout());
  state_->context.setDiagnosticHandlerCallBack(CollectError, &state_->errors);
}

Module::~Module() = default;

void Module::Define(const Signature& signature,
                    const std::function<ir::Value(const ir::Values&)>& body) {
  llvm::LLVMContext& context = state_->context;
  std::vector<llvm::Type*> types;
  types.reserve(signature.parameters.size());
  for (const ir::Type type : signature.parameters) types.push_back(ir::ToLlvm(type, context));
  llvm::Type* result =
      signature.result ? ir::ToLlvm(*signature.result, context) : llvm::Type::getVoidTy(context);
  llvm::Function* function =
      llvm::Function::Create(llvm::FunctionType::get(result, types, false),
                             llvm::Function::ExternalLinkage, signature.name, state_->module);
  SetLinkage(*function, signature.linkage);
  function->setAlignment(llvm::Align(kCacheLine));
  function->setDoesNotThrow();
  function->setUWTableKind(llvm::UWTableKind::Async);
  function->addFnAttr("target-features", signature.llvm_features);
  function->addFnAttr("tune-cpu", "generic");
  // Without this, LLVM splits 512-bit vectors in two.
  function->addFnAttr("min-legal-vector-width", "512");

  ir::FunctionState state = {
      llvm::IRBuilder<>(llvm::BasicBlock::Create(context, "entry", function)), function,
      &state_->architecture, signature.stack_budget - kFrameOverhead};
  ir::CurrentFunction() = &state;
  ir::Values arguments;
  for (llvm::Argument& argument : function->args()) arguments.emplace_back(&argument);
  const ir::Value returned = body(arguments);
  state.builder.Insert(llvm::ReturnInst::Create(context, returned.Raw()));
  ir::CurrentFunction() = nullptr;

  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyFunction(*function, &stream))
    throw std::logic_error(signature.name + ": " + faults);
}

void Module::DefineWords(const std::string& name, Linkage linkage,
                         std::span<const DataWord> words) {
  llvm::Module& module = state_->module;
  llvm::IRBuilder<> builder(state_->context);
  std::vector<llvm::Constant*> fields;
  for (const DataWord& word : words) {
    if (const auto* number = std::get_if<int64_t>(&word)) {
      fields.push_back(builder.getInt64(*number));
      continue;
    }
    const auto& symbol = std::get<std::string>(word);
    if (module.getNamedValue(symbol) == nullptr) {
      module.getOrInsertFunction(symbol, builder.getVoidTy());
      SetLinkage(*module.getNamedValue(symbol), Linkage::kLibrary);
    }
    fields.push_back(module.getNamedValue(symbol));
  }
  DefineConstant(module, name, linkage, llvm::ConstantStruct::getAnon(fields));
}

void Module::DefineText(const std::string& name, const std::string& text) {
  DefineConstant(state_->module, name, Linkage::kPrivate,
                 llvm::ConstantDataArray::getString(state_->context, text));
}

llvm::Module& Module::OpenToForeignCode() {
  state_->has_foreign_code = true;
  return state_->module;
}

std::string Module::Compile(EmittedForm output) {
  RunPasses(state_->module, *state_->machine, state_->has_foreign_code);
  if (state_->machine->getTargetTriple().isOSWindows()) AddStackProbe(state_->module);
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (output == EmittedForm::kIr) {
    stream << state_->module;
  } else {
    llvm::legacy::PassManager passes;
    state_->machine->addPassesToEmitFile(passes, stream, nullptr,
                                         output == EmittedForm::kObject
                                             ? llvm::CodeGenFileType::ObjectFile
                                             : llvm::CodeGenFileType::AssemblyFile);
    passes.run(state_->module);
  }
  if (!state_->errors.empty()) throw std::runtime_error(state_->errors);
  return std::string(bytes);
}

std::set<std::string> LlvmFeaturesOf(const Target& target) {
  const auto machine =
      CreateMachine(ArchitectureOf(target.features), target.LlvmName(), System::kLinux);
  std::set<std::string> names;
  for (const auto& feature : machine->getMCSubtargetInfo()->getEnabledProcessorFeatures()) {
    names.insert(feature.Key);
  }
  return names;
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
