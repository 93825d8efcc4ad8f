// The part of ir.h that computes: constants, arithmetic, casts and shuffles.
#include <vector>

#include "codegen/ir/ir.h"
#include "codegen/ir/llvm_state.h"

namespace innertile::ir {
namespace {

using llvm::CmpInst;
using llvm::Instruction;

bool IsFloat(Value value) { return value.GetType().kind == Kind::kFloat; }

Value Binary(Value left, Operand right, Instruction::BinaryOps on_integers,
             Instruction::BinaryOps on_floats) {
  return Value(Builder().CreateBinOp(IsFloat(left) ? on_floats : on_integers, left.Raw(),
                                     right.As(left.GetType()).Raw()));
}

Value Binary(Value left, Operand right, Instruction::BinaryOps operation) {
  return Binary(left, right, operation, operation);
}

Value Compare(Value left, Operand right, CmpInst::Predicate on_integers,
              CmpInst::Predicate on_floats) {
  return Value(Builder().CreateCmp(IsFloat(left) ? on_floats : on_integers, left.Raw(),
                                   right.As(left.GetType()).Raw()));
}

Value Cast(Value value, Type scalar, bool is_signed) {
  llvm::Type* type = Llvm(scalar.Times(value.Lanes()));
  return Value(Builder().CreateCast(
      llvm::CastInst::getCastOpcode(value.Raw(), is_signed, type, is_signed), value.Raw(), type));
}

}  // namespace

FunctionState*& CurrentFunction() {
  thread_local FunctionState* state = nullptr;
  return state;
}

const Architecture& CurrentArchitecture() { return *CurrentFunction()->architecture; }

llvm::Type* ToLlvm(Type type, llvm::LLVMContext& context) {
  llvm::Type* scalar = nullptr;
  if (type.kind == Kind::kPointer) {
    scalar = llvm::PointerType::get(context, 0);
  } else if (type.kind == Kind::kInteger) {
    scalar = llvm::Type::getIntNTy(context, type.bits);
  } else if (type.kind == Kind::kBrainFloat) {
    scalar = llvm::Type::getBFloatTy(context);
  } else if (type.bits == 16) {
    scalar = llvm::Type::getHalfTy(context);
  } else {
    scalar = type.bits == 32 ? llvm::Type::getFloatTy(context) : llvm::Type::getDoubleTy(context);
  }
  return type.lanes == 0 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
}

Type Value::GetType() const {
  const llvm::Type* type = value_->getType();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  const int lanes = vector == nullptr ? 0 : static_cast<int>(vector->getNumElements());
  if (type->isPtrOrPtrVectorTy()) return kPointer.Times(lanes);
  if (type->getScalarType()->isBFloatTy()) return kBF16.Times(lanes);
  return {type->isFPOrFPVectorTy() ? Kind::kFloat : Kind::kInteger,
          static_cast<int>(type->getScalarSizeInBits()), lanes};
}

std::optional<int64_t> Value::Known() const {
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value_);
  if (constant == nullptr || Lanes() != 0) return std::nullopt;
  return constant->getSExtValue();
}

Value Operand::As(Type type) const {
  if (value_.Exists()) return value_;
  if (type.kind == Kind::kPointer) return Value(llvm::Constant::getNullValue(Llvm(type)));
  if (type.kind == Kind::kFloat) return Value(llvm::ConstantFP::get(Llvm(type), real_));
  const llvm::APInt bits = llvm::APInt(64, integer_, true).sextOrTrunc(type.bits);
  return Value(llvm::ConstantInt::get(Llvm(type), bits));
}

Value Constant(Type type, Operand number) { return number.As(type); }
Value Index(int64_t number) { return Constant(kI64, number); }

Value ConstantLanes(Type scalar, int lanes, const std::function<int64_t(int)>& lane_value) {
  std::vector<llvm::Constant*> elements(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    elements[lane] = llvm::cast<llvm::Constant>(Constant(scalar, lane_value(lane)).Raw());
  }
  return Value(llvm::ConstantVector::get(elements));
}

Value operator+(Value left, Operand right) {
  if (left.GetType().kind == Kind::kPointer) {
    return Value(Builder().CreatePtrAdd(left.Raw(), right.As(kI64).Raw()));
  }
  return Binary(left, right, Instruction::Add, Instruction::FAdd);
}
Value operator-(Value left, Operand right) {
  if (left.GetType().kind == Kind::kPointer) return left + (Index(0) - right);
  return Binary(left, right, Instruction::Sub, Instruction::FSub);
}
Value operator*(Value left, Operand right) {
  return Binary(left, right, Instruction::Mul, Instruction::FMul);
}
Value operator/(Value left, Operand right) { return Binary(left, right, Instruction::FDiv); }
Value operator&(Value left, Operand right) { return Binary(left, right, Instruction::And); }
Value operator|(Value left, Operand right) { return Binary(left, right, Instruction::Or); }
Value operator^(Value left, Operand right) { return Binary(left, right, Instruction::Xor); }
Value operator<<(Value left, Operand right) { return Binary(left, right, Instruction::Shl); }
Value operator>>(Value left, Operand right) { return Binary(left, right, Instruction::LShr); }
Value ShiftRightSigned(Value left, Operand right) { return Binary(left, right, Instruction::AShr); }

Value operator<(Value left, Operand right) {
  return Compare(left, right, CmpInst::ICMP_SLT, CmpInst::FCMP_OLT);
}
Value operator<=(Value left, Operand right) {
  return Compare(left, right, CmpInst::ICMP_SLE, CmpInst::FCMP_OLE);
}
Value operator>(Value left, Operand right) {
  return Compare(left, right, CmpInst::ICMP_SGT, CmpInst::FCMP_OGT);
}
Value operator>=(Value left, Operand right) {
  return Compare(left, right, CmpInst::ICMP_SGE, CmpInst::FCMP_OGE);
}
Value operator==(Value left, Operand right) {
  return Compare(left, right, CmpInst::ICMP_EQ, CmpInst::FCMP_OEQ);
}
Value operator!=(Value left, Operand right) {
  return Compare(left, right, CmpInst::ICMP_NE, CmpInst::FCMP_UNE);
}

Value Select(Value condition, Value if_true, Operand if_false) {
  if (const auto known = condition.Known())
    return *known != 0 ? if_true : if_false.As(if_true.GetType());
  return Value(
      Builder().CreateSelect(condition.Raw(), if_true.Raw(), if_false.As(if_true.GetType()).Raw()));
}
Value Min(Value left, Operand right) { return Select(left < right, left, right); }
Value Max(Value left, Operand right) { return Select(left > right, left, right); }
Value Abs(Value value) {
  return Value(Builder().CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value.Raw()));
}
Value Fma(Value left, Operand right, Operand addend) {
  const Type type = left.GetType();
  return Value(Builder().CreateFMA(left.Raw(), right.As(type).Raw(), addend.As(type).Raw()));
}

Value SignedCast(Value value, Type scalar) { return Cast(value, scalar, true); }
Value UnsignedCast(Value value, Type scalar) { return Cast(value, scalar, false); }
Value BitCast(Value value, Type type) {
  return Value(Builder().CreateBitCast(value.Raw(), Llvm(type)));
}
Value Reinterpret(Value value, Type scalar) {
  return BitCast(value, scalar.Times(value.GetType().Bytes() / scalar.Bytes()));
}

Value Splat(Value scalar, int lanes) {
  return Value(Builder().CreateVectorSplat(lanes, scalar.Raw()));
}
Value Lane(Value vector, int lane) {
  return Value(Builder().CreateExtractElement(vector.Raw(), lane));
}
Value FromLanes(std::span<const Value> scalars) {
  llvm::Value* vector =
      llvm::PoisonValue::get(Llvm(scalars[0].GetType().Times(static_cast<int>(scalars.size()))));
  for (size_t lane = 0; lane < scalars.size(); ++lane) {
    vector = Builder().CreateInsertElement(vector, scalars[lane].Raw(), lane);
  }
  return Value(vector);
}

Value Shuffle(Value first, Value second, int lanes, const std::function<int(int)>& source) {
  std::vector<int> mask(lanes);
  for (int lane = 0; lane < lanes; ++lane) mask[lane] = source(lane);
  return Value(Builder().CreateShuffleVector(first.Raw(), second.Raw(), mask));
}
Value Shuffle(Value vector, int lanes, const std::function<int(int)>& source) {
  return Shuffle(vector, Value(llvm::PoisonValue::get(vector.Raw()->getType())), lanes, source);
}
Value Slice(Value vector, int first, int lanes) {
  return Shuffle(vector, lanes, [&](int lane) { return first + lane; });
}
Value Concatenate(std::span<const Value> vectors) {
  Values parts(vectors.begin(), vectors.end());
  for (size_t count = parts.size(); count > 1; count /= 2) {
    for (size_t i = 0; i < count / 2; ++i) {
      parts[i] = Shuffle(parts[2 * i], parts[2 * i + 1], 2 * parts[2 * i].Lanes(),
                         [](int lane) { return lane; });
    }
  }
  return parts[0];
}

}  // namespace innertile::ir
