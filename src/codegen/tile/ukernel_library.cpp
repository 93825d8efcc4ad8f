#include "codegen/tile/ukernel_library.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "codegen/ir/llvm_state.h"
#include "codegen/tile/accumulate.h"
#include "plan/compiled_plan.h"
#include "ukernels/built_in.h"

namespace innertile {
namespace {

[[noreturn]] void Refuse(std::string_view origin, const std::string& cause) {
  throw std::invalid_argument(std::string(origin) + ": " + cause);
}

std::unique_ptr<llvm::Module> Parse(std::string_view origin, std::string_view bitcode,
                                    llvm::LLVMContext& context) {
  auto module = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, origin), context);
  if (!module) {
    Refuse(origin, "not LLVM 22 bitcode (" + llvm::toString(module.takeError()) +
                       "); make it with clang-22 -c -emit-llvm");
  }
  if (llvm::verifyModule(**module)) Refuse(origin, "the bitcode is damaged");
  return std::move(*module);
}

bool NamesAnIntrinsic(const std::string& symbol) {
  for (const Intrinsic& row : Intrinsics()) {
    for (size_t type = 1; type < kElements.size(); ++type) {
      const auto rhs = static_cast<Element>(type);
      if (symbol == UkernelSymbol(row, false, rhs) || symbol == UkernelSymbol(row, true, rhs)) {
        return true;
      }
    }
  }
  return false;
}

void CheckDeclaration(std::string_view origin, const llvm::Function& function) {
  const std::string symbol = function.getName().str();
  if (!NamesAnIntrinsic(symbol)) Refuse(origin, symbol + " is named after no intrinsic");
  llvm::IRBuilder<> types(function.getContext());
  llvm::Type* pointer = types.getPtrTy();
  llvm::Type* size = types.getInt64Ty();
  llvm::Type* factor = types.getInt32Ty();
  const auto* wanted = llvm::FunctionType::get(
      types.getVoidTy(), {pointer, size, pointer, pointer, size, factor, factor, factor}, false);
  if (function.getFunctionType() != wanted) {
    Refuse(origin, symbol +
                       " has the wrong signature; it must be void(const void* lhs, int64_t "
                       "lhs_stride, const void* rhs, void* acc, int64_t turns, int intrinsics_m, "
                       "int intrinsics_n, int intrinsics_k)");
  }
}

// To run on any CPU, a ukernel has its instruction replaced by the model, and loses its register
// pins.
void UseModel(llvm::Function& function, const Intrinsic& intrinsic, const Machine& machine) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call == nullptr || call->arg_empty()) continue;
    const std::string callee = call->getCalledOperand()->getName().str();
    llvm::Value* result = call->getArgOperand(0);
    if (call->getCalledFunction() != nullptr && call->getCalledFunction()->isTargetIntrinsic() &&
        intrinsic.ir.find(callee) != std::string_view::npos) {
      ir::FunctionState state = {llvm::IRBuilder<>(call), &function, &HostArchitecture()};
      ir::CurrentFunction() = &state;
      const auto operand = [&](int from_end) {
        return ir::Value(call->getArgOperand(call->arg_size() - from_end));
      };
      const ir::Value acc =
          call->arg_size() == 3 ? operand(3) : ir::Constant(AccumulatorType(intrinsic), 0);
      result = Accumulate(machine, intrinsic, acc, operand(1), operand(2)).Raw();
      ir::CurrentFunction() = nullptr;
    } else if (!call->isInlineAsm() || call->getType() != result->getType() ||
               !llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString().empty()) {
      continue;
    }
    call->replaceAllUsesWith(result);
    call->eraseFromParent();
  }
}

}  // namespace

UkernelLibrary::UkernelLibrary(const Target& target) : target_(target) {
  if (Has(target.features, kSse2)) Read("the built-in ukernels", BuiltInUkernels(), false);
}

void UkernelLibrary::Add(std::string_view origin, std::string_view bitcode) {
  Read(origin, bitcode, true);
}

void UkernelLibrary::Read(std::string_view origin, std::string_view bitcode, bool all_must_run) {
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = Parse(origin, bitcode, context);
  if (module->getTargetTriple().getArchName().str() != ArchitectureOf(target_.features).name) {
    Refuse(origin, "compiled for the wrong target, " + module->getTargetTriple().str());
  }
  std::set<std::string> present = innertile::LlvmFeaturesOf(target_);
  present.insert("outline-atomics");  // a choice of Clang's, not a part of the CPU
  bool has_any = false;
  for (const llvm::Function& function : *module) {
    if (function.isDeclaration() || !function.getName().starts_with(kUkernelPrefix)) continue;
    has_any = true;
    CheckDeclaration(origin, function);
    Entry entry = {bitcode};
    std::string lacking;
    for (const llvm::StringRef feature :
         llvm::split(function.getFnAttribute("target-features").getValueAsString(), ',')) {
      if (!feature.starts_with("+")) continue;
      entry.llvm_features += "," + feature.str();
      if (!present.contains(feature.substr(1).str())) lacking += " " + feature.substr(1).str();
    }
    if (lacking.empty()) {
      entries_[function.getName().str()] = entry;
    } else if (all_must_run) {
      Refuse(origin, function.getName().str() + " is compiled for the wrong target: " +
                         std::string(target_.name) + " lacks" + lacking);
    }
  }
  if (!has_any) Refuse(origin, "no function's name begins with " + std::string(kUkernelPrefix));
}

std::set<std::string> UkernelLibrary::Symbols() const {
  std::set<std::string> symbols;
  for (const auto& [symbol, entry] : entries_) symbols.insert(symbol);
  return symbols;
}

const std::string& UkernelLibrary::LlvmFeaturesOf(const std::string& symbol) const {
  return entries_.at(symbol).llvm_features;
}

void UkernelLibrary::Link(const std::string& symbol, const Intrinsic& intrinsic,
                          const Machine& machine, const std::string& llvm_features,
                          Module& module) const {
  llvm::Module& host = module.OpenToForeignCode();
  std::unique_ptr<llvm::Module> guest =
      Parse(symbol, entries_.at(symbol).bitcode, host.getContext());
  guest->setTargetTriple(host.getTargetTriple());
  guest->setDataLayout(host.getDataLayout());
  llvm::StripDebugInfo(*guest);
  for (llvm::Function& function : *guest) {
    if (function.isDeclaration()) continue;
    function.setAttributes(function.getAttributes().removeFnAttributes(host.getContext()));
    function.addFnAttr(llvm::Attribute::AlwaysInline);
    function.addFnAttr("target-features", llvm_features);
    function.addFnAttr("min-legal-vector-width", "512");
    if (function.getName() != symbol) function.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (machine.portable) UseModel(function, intrinsic, machine);
  }
  if (llvm::Linker::linkModules(host, std::move(guest))) Refuse(symbol, "cannot be linked");
  host.getFunction(symbol)->setLinkage(llvm::GlobalValue::InternalLinkage);
}

}  // namespace innertile
