// A small vocabulary for writing LLVM IR, so that an emitter reads like the code that it emits.
// Each call appends to the function that this thread is defining (see Module::Define).
// Integers have no sign of their own: comparisons are signed, and other operations say.
#ifndef INNERTILE_CODEGEN_IR_IR_H_
#define INNERTILE_CODEGEN_IR_IR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "model/target.h"

namespace llvm {
class Value;
}  // namespace llvm

namespace innertile::ir {

enum class Kind : uint8_t { kInteger, kFloat, kBrainFloat, kPointer };

struct Type {
  Kind kind;
  int bits;
  int lanes = 0;  // 0 for a scalar

  [[nodiscard]] constexpr Type Times(int count) const { return {kind, bits, count}; }
  [[nodiscard]] constexpr Type Scalar() const { return {kind, bits, 0}; }
  [[nodiscard]] constexpr Type AsInteger() const { return {Kind::kInteger, bits, lanes}; }
  [[nodiscard]] constexpr int Bytes() const { return bits / 8 * (lanes == 0 ? 1 : lanes); }
  bool operator==(const Type&) const = default;
};

inline constexpr Type kI8 = {Kind::kInteger, 8};
inline constexpr Type kI16 = {Kind::kInteger, 16};
inline constexpr Type kI32 = {Kind::kInteger, 32};
inline constexpr Type kI64 = {Kind::kInteger, 64};
inline constexpr Type kF16 = {Kind::kFloat, 16};
inline constexpr Type kBF16 = {Kind::kBrainFloat, 16};  // only to be moved about
inline constexpr Type kF32 = {Kind::kFloat, 32};
inline constexpr Type kF64 = {Kind::kFloat, 64};
inline constexpr Type kPointer = {Kind::kPointer, 64};

class Value {
 public:
  Value() = default;
  explicit Value(llvm::Value* value) : value_(value) {}
  [[nodiscard]] llvm::Value* Raw() const { return value_; }
  [[nodiscard]] Type GetType() const;
  [[nodiscard]] int Lanes() const { return GetType().lanes; }
  [[nodiscard]] std::optional<int64_t> Known() const;  // if it is a constant integer
  [[nodiscard]] bool Exists() const { return value_ != nullptr; }

 private:
  llvm::Value* value_ = nullptr;
};
using Values = std::vector<Value>;

// A value, or a number that takes the type of the value beside it.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is what this class is for.
  Operand(Value value) : value_(value) {}
  Operand(int number) : integer_(number), real_(number) {}
  Operand(int64_t number) : integer_(number), real_(static_cast<double>(number)) {}
  Operand(double number) : real_(number) {}
  // NOLINTEND(google-explicit-constructor)
  [[nodiscard]] Value As(Type type) const;

 private:
  Value value_;
  int64_t integer_ = 0;
  double real_ = 0;
};

// The architecture that the current function is written for.
const Architecture& CurrentArchitecture();

Value Constant(Type type, Operand number);
Value Index(int64_t number);
Value ConstantLanes(Type scalar, int lanes, const std::function<int64_t(int)>& lane_value);
Value ConstantBytes(std::string_view name, std::span<const std::byte> bytes);  // their address

// Adding to a pointer moves it by bytes.
Value operator+(Value left, Operand right);
Value operator-(Value left, Operand right);
Value operator*(Value left, Operand right);
Value operator/(Value left, Operand right);  // floats only
Value operator&(Value left, Operand right);
Value operator|(Value left, Operand right);
Value operator^(Value left, Operand right);
Value operator<<(Value left, Operand right);
Value operator>>(Value left, Operand right);  // shifts in zeros
Value ShiftRightSigned(Value left, Operand right);
Value operator<(Value left, Operand right);
Value operator<=(Value left, Operand right);
Value operator>(Value left, Operand right);
Value operator>=(Value left, Operand right);
Value operator==(Value left, Operand right);
Value operator!=(Value left, Operand right);  // true for NaN
Value Select(Value condition, Value if_true, Operand if_false);
// For floats, these give `right` if either is NaN, as x86 does.
Value Min(Value left, Operand right);
Value Max(Value left, Operand right);
Value Abs(Value value);
Value Fma(Value left, Operand right, Operand addend);

// These keep the lanes and change the scalar type.
Value SignedCast(Value value, Type scalar);
Value UnsignedCast(Value value, Type scalar);
// These keep the bits. Reinterpret() gives as many lanes as those fill.
Value Reinterpret(Value value, Type scalar);
Value BitCast(Value value, Type type);

// Adding this to an f32 leaves no bits for a fraction, and the nearest whole number at the bottom
// of the mantissa. RoundIntoLowBits() gives those bits as i32, of which only the low 22 count.
inline constexpr double kWholeMantissa = 0x1.8p23;
inline Value RoundIntoLowBits(Value floats) { return Reinterpret(floats + kWholeMantissa, kI32); }

Value Splat(Value scalar, int lanes);
Value Lane(Value vector, int lane);
Value FromLanes(std::span<const Value> scalars);
// Lane i of the result is lane source(i) of `first` followed by `second`.
Value Shuffle(Value first, Value second, int lanes, const std::function<int(int)>& source);
Value Shuffle(Value vector, int lanes, const std::function<int(int)>& source);
Value Slice(Value vector, int first, int lanes);
Value Concatenate(std::span<const Value> vectors);  // a power of two of them

// Nothing is assumed about alignment.
Value Load(Type type, Value address);
void Store(Value value, Value address);
// This load and this store stay where they are written, so that they cost a loop no register.
Value LoadInPlace(Type type, Value address);
void StoreInPlace(Value value, Value address);
Value MaskedLoad(Type type, Value address, Value mask);  // zeros elsewhere
void MaskedStore(Value value, Value address, Value mask);
Value Gather(Type scalar, Value base, Value byte_offsets);

enum class CacheLevel : uint8_t { kL1, kL2 };
enum class Access : uint8_t { kRead, kWrite };  // writing takes the line from any other core
void Prefetch(Value address, CacheLevel level, Access access = Access::kRead);

struct StackBudgetExceeded : std::length_error {
  using std::length_error::length_error;
};

// The buffer is aligned to a cache line. It is on the stack while the function's total stays within
// its budget, and otherwise in the scratch that the function was offered; with none, this throws.
Value LocalBuffer(int64_t bytes);
void OfferScratch(Value scratch);
int64_t ScratchBytesUsed();

// Gives the value in a register, with its origin hidden, so that the optimizer cannot rearrange
// across it.
Value Opaque(Value value);

void Call(Value function, std::span<const Value> arguments);
// Calls a function of this module or another by its name.
Value CallFunction(const std::string& name, std::optional<Type> result,
                   std::span<const Value> arguments);
Value AddressOfData(const std::string& name);
// Inlines LLVM IR that makes %result from arguments with the given names.
Value InlineIr(std::string_view text, Type result, std::span<const std::string_view> names,
               std::span<const Value> arguments);
// Calls a function of this module that gives a value like its first argument. `body` defines it.
Value CallHelper(const std::string& name, const Values& arguments,
                 const std::function<Value(const Values&)>& body);
Value CallLlvmIntrinsic(std::string_view name, std::optional<Type> result,
                        std::span<const Value> arguments);

// A variable is a mutable local, which ends up in a register.
class Variable {
 public:
  explicit Variable(Value initial);
  [[nodiscard]] Value operator*() const;
  void Set(Value value) const;
  void Add(Operand amount) const { Set(**this + amount); }

 private:
  Type type_;
  Value slot_;
};

// Where the conditions and counts below are constants, only what can run is emitted.
using Body = std::function<void()>;
enum class Odds : uint8_t { kEven, kLikely, kUnlikely };
void If(Value condition, const Body& then, const Body& otherwise = {}, Odds odds = Odds::kEven);
Value IfElse(Value condition, const std::function<Value()>& then,
             const std::function<Value()>& otherwise);
void DoWhile(const std::function<Value()>& body);  // the body gives the condition
void For(Operand begin, Value end, Operand step, const std::function<void(Value)>& body);
void Repeat(Operand times, const Body& body);

}  // namespace innertile::ir

#endif  // INNERTILE_CODEGEN_IR_IR_H_
