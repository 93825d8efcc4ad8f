// The part of ir.h that has effects: memory, calls and control flow.
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/SourceMgr.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "codegen/ir/ir.h"
#include "codegen/ir/llvm_state.h"
#include "model/arithmetic.h"

namespace innertile::ir {
namespace {

llvm::Module& CurrentModule() { return *CurrentFunction()->function->getParent(); }

llvm::BasicBlock* NewBlock(const char* name) {
  return llvm::BasicBlock::Create(Builder().getContext(), name, CurrentFunction()->function);
}

llvm::AllocaInst* AllocateAtEntry(llvm::Type* type) {
  llvm::BasicBlock& entry = CurrentFunction()->function->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::MDNode* Weights(Odds odds) {
  if (odds == Odds::kEven) return nullptr;
  llvm::MDBuilder metadata(Builder().getContext());
  return odds == Odds::kLikely ? metadata.createBranchWeights(30, 1)
                               : metadata.createBranchWeights(1, 30);
}

std::string Spell(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << *Llvm(type);
  return text;
}

void ReplaceAll(std::string& text, std::string_view word, const std::string& replacement) {
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at)) {
    text.replace(at, word.size(), replacement);
  }
}

std::vector<llvm::Value*> RawValues(std::span<const Value> values) {
  std::vector<llvm::Value*> raw;
  for (const Value value : values) raw.push_back(value.Raw());
  return raw;
}

llvm::FunctionType* SignatureFor(llvm::Type* result, std::span<const Value> arguments) {
  std::vector<llvm::Type*> types;
  for (const Value value : arguments) types.push_back(value.Raw()->getType());
  return llvm::FunctionType::get(result, types, false);
}

}  // namespace

Value ConstantBytes(std::string_view name, std::span<const std::byte> bytes) {
  const llvm::StringRef text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  llvm::Constant* data = llvm::ConstantDataArray::getString(Builder().getContext(), text, false);
  auto* global = CurrentModule().getOrInsertGlobal(name, data->getType());
  global->setInitializer(data);
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::PrivateLinkage);
  global->setAlignment(llvm::Align(64));
  return Value(global);
}

Value Load(Type type, Value address) {
  return Value(Builder().CreateAlignedLoad(Llvm(type), address.Raw(), llvm::Align(1)));
}
void Store(Value value, Value address) {
  Builder().CreateAlignedStore(value.Raw(), address.Raw(), llvm::Align(1));
}
Value LoadInPlace(Type type, Value address) {
  return Value(Builder().CreateAlignedLoad(Llvm(type), address.Raw(), llvm::Align(1), true));
}
void StoreInPlace(Value value, Value address) {
  Builder().CreateAlignedStore(value.Raw(), address.Raw(), llvm::Align(1), true);
}
Value MaskedLoad(Type type, Value address, Value mask) {
  return Value(Builder().CreateMaskedLoad(Llvm(type), address.Raw(), llvm::Align(1), mask.Raw(),
                                          Constant(type, 0).Raw()));
}
void MaskedStore(Value value, Value address, Value mask) {
  Builder().CreateMaskedStore(value.Raw(), address.Raw(), llvm::Align(1), mask.Raw());
}
Value Gather(Type scalar, Value base, Value byte_offsets) {
  return Value(Builder().CreateMaskedGather(Llvm(scalar.Times(byte_offsets.Lanes())),
                                            (base + byte_offsets).Raw(), llvm::Align(1)));
}

void Prefetch(Value address, CacheLevel level, Access access) {
  const int locality = level == CacheLevel::kL1 ? 3 : 2;
  Builder().CreateIntrinsic(llvm::Intrinsic::prefetch, {Llvm(kPointer)},
                            {address.Raw(), Builder().getInt32(access == Access::kWrite ? 1 : 0),
                             Builder().getInt32(locality), Builder().getInt32(1)});
}

Value LocalBuffer(int64_t bytes) {
  FunctionState& state = *CurrentFunction();
  bytes = RoundUp(bytes, kCacheLine);
  if (bytes > state.stack_left) {
    if (!state.scratch.Exists())
      throw StackBudgetExceeded(state.function->getName().str() + " exceeds the stack budget");
    state.scratch_used += bytes;
    return state.scratch + (state.scratch_used - bytes);
  }
  state.stack_left -= bytes;
  llvm::AllocaInst* buffer = AllocateAtEntry(llvm::ArrayType::get(Llvm(kI8), bytes));
  buffer->setAlignment(llvm::Align(64));
  return Value(buffer);
}

void OfferScratch(Value scratch) { CurrentFunction()->scratch = scratch; }

int64_t ScratchBytesUsed() { return CurrentFunction()->scratch_used; }

Value Opaque(Value value) {
  const Architecture& architecture = CurrentArchitecture();
  if (value.GetType().Bytes() > architecture.widest_vector_bytes) {
    const int half = value.Lanes() / 2;
    return Concatenate(Values{Opaque(Slice(value, 0, half)), Opaque(Slice(value, half, half))});
  }
  const std::string constraints =
      "=" + std::string(value.Lanes() == 0 ? "r" : architecture.vector_constraint) + ",0";
  llvm::FunctionType* signature = SignatureFor(value.Raw()->getType(), {&value, 1});
  return Value(Builder().CreateCall(
      signature, llvm::InlineAsm::get(signature, "", constraints, true), {value.Raw()}));
}

void Call(Value function, std::span<const Value> arguments) {
  Builder().CreateCall(SignatureFor(Builder().getVoidTy(), arguments), function.Raw(),
                       RawValues(arguments));
}

Value CallFunction(const std::string& name, std::optional<Type> result,
                   std::span<const Value> arguments) {
  llvm::FunctionType* signature =
      SignatureFor(result ? Llvm(*result) : Builder().getVoidTy(), arguments);
  return Value(Builder().CreateCall(CurrentModule().getOrInsertFunction(name, signature),
                                    RawValues(arguments)));
}

Value AddressOfData(const std::string& name) { return Value(CurrentModule().getNamedGlobal(name)); }

Value InlineIr(std::string_view text, Type result, std::span<const std::string_view> names,
               std::span<const Value> arguments) {
  std::string body = "(";
  for (size_t i = 0; i < names.size(); ++i) {
    body += (i == 0 ? "" : ", ") + Spell(arguments[i].GetType()) + " %" + std::string(names[i]);
  }
  body += ") alwaysinline {" + std::string(text) + "\n  ret $acc %result\n}";
  ReplaceAll(body, "$acc", Spell(result));
  ReplaceAll(body, "$in", Spell(arguments.back().GetType()));

  const std::string name = "inline" + std::to_string(std::hash<std::string>()(body));
  if (CurrentModule().getFunction(name) == nullptr) {
    const std::string source = "define internal " + Spell(result) + " @" + name + body;
    llvm::SMDiagnostic error;
    if (llvm::parseAssemblyInto(llvm::MemoryBufferRef(source, name), &CurrentModule(), nullptr,
                                error)) {
      throw std::invalid_argument(error.getMessage().str() + " in " + source);
    }
  }
  return Value(Builder().CreateCall(CurrentModule().getFunction(name), RawValues(arguments)));
}

Value CallHelper(const std::string& name, const Values& arguments,
                 const std::function<Value(const Values&)>& body) {
  llvm::Function* helper = CurrentModule().getFunction(name);
  if (helper == nullptr) {
    FunctionState* caller = CurrentFunction();
    helper = llvm::Function::Create(SignatureFor(arguments[0].Raw()->getType(), arguments),
                                    llvm::Function::InternalLinkage, name, CurrentModule());
    helper->setAttributes(caller->function->getAttributes());
    FunctionState state = {
        llvm::IRBuilder<>(llvm::BasicBlock::Create(helper->getContext(), "entry", helper)), helper,
        caller->architecture, caller->stack_left};
    Values parameters;
    for (llvm::Argument& parameter : helper->args()) parameters.emplace_back(&parameter);
    CurrentFunction() = &state;
    state.builder.CreateRet(body(parameters).Raw());
    CurrentFunction() = caller;
  }
  return Value(Builder().CreateCall(helper, RawValues(arguments)));
}

Value CallLlvmIntrinsic(std::string_view name, std::optional<Type> result,
                        std::span<const Value> arguments) {
  return Value(Builder().CreateIntrinsic(result ? Llvm(*result) : Builder().getVoidTy(),
                                         llvm::Intrinsic::lookupIntrinsicID(name),
                                         RawValues(arguments)));
}

Variable::Variable(Value initial) : type_(initial.GetType()), slot_(AllocateAtEntry(Llvm(type_))) {
  Set(initial);
}
Value Variable::operator*() const { return Value(Builder().CreateLoad(Llvm(type_), slot_.Raw())); }
void Variable::Set(Value value) const { Builder().CreateStore(value.Raw(), slot_.Raw()); }

void If(Value condition, const Body& then, const Body& otherwise, Odds odds) {
  if (const std::optional<int64_t> known = condition.Known()) {
    const Body& taken = *known != 0 ? then : otherwise;
    if (taken) taken();
    return;
  }
  llvm::BasicBlock* then_block = NewBlock("then");
  llvm::BasicBlock* else_block = NewBlock("else");
  llvm::BasicBlock* after = NewBlock("after");
  Builder().CreateCondBr(condition.Raw(), then_block, else_block, Weights(odds));
  Builder().SetInsertPoint(then_block);
  then();
  Builder().CreateBr(after);
  Builder().SetInsertPoint(else_block);
  if (otherwise) otherwise();
  Builder().CreateBr(after);
  Builder().SetInsertPoint(after);
}

Value IfElse(Value condition, const std::function<Value()>& then,
             const std::function<Value()>& otherwise) {
  if (const auto known = condition.Known()) return *known != 0 ? then() : otherwise();
  std::vector<std::pair<llvm::Value*, llvm::BasicBlock*>> results;
  const auto record = [&](const std::function<Value()>& branch) {
    llvm::Value* result = branch().Raw();
    results.emplace_back(result, Builder().GetInsertBlock());
  };
  If(condition, [&] { record(then); }, [&] { record(otherwise); });
  llvm::PHINode* merged = Builder().CreatePHI(results[0].first->getType(), 2);
  for (const auto& [result, block] : results) merged->addIncoming(result, block);
  return Value(merged);
}

void DoWhile(const std::function<Value()>& body) {
  llvm::BasicBlock* loop = NewBlock("loop");
  Builder().CreateBr(loop);
  Builder().SetInsertPoint(loop);
  const Value again = body();
  llvm::BasicBlock* done = NewBlock("done");
  Builder().CreateCondBr(again.Raw(), loop, done);
  Builder().SetInsertPoint(done);
}

void For(Operand begin, Value end, Operand step, const std::function<void(Value)>& body) {
  const Value first = begin.As(kI64);
  if (const auto known = (first + step >= end).Known(); known && *known != 0)
    return If(first < end, [&] { body(first); });
  const Variable index(first);
  If(first < end, [&] {
    DoWhile([&] {
      body(*index);
      index.Add(step);
      return *index < end;
    });
  });
}

void Repeat(Operand times, const Body& body) {
  const Value count = times.As(kI64);
  if (count.Known() == 1) return body();
  const Variable left(count);
  If(count > 0, [&] {
    DoWhile([&] {
      body();
      left.Add(-1);
      return *left != 0;
    });
  });
}

}  // namespace innertile::ir
