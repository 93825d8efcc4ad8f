#include "codegen/tile/matrix_registers.h"

#include <utility>

#include "codegen/tile/accumulate.h"
#include "codegen/tile/portable_model.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// What ldtilecfg reads: a palette, which is 0 for none, then each register's bytes a row, and rows.
constexpr int kConfigurationBytes = 64;
constexpr int kFirstRowBytes = 16;
constexpr int kFirstRows = 48;

void Emit(std::string_view name, const Values& arguments = {}) {
  CallLlvmIntrinsic(name, std::nullopt, arguments);
}

Value Register(int number) { return Constant(kI8, number); }

}  // namespace

MatrixRegisters::MatrixRegisters(const Machine& machine, const Intrinsic& intrinsic, Values rows)
    : machine_(machine), intrinsic_(intrinsic), rows_(std::move(rows)) {
  const int count = static_cast<int>(rows_.size());
  if (machine.portable) {
    memory_ = LocalBuffer(int64_t{count} * intrinsic.matrix->rows * RowBytes());
    return;
  }
  memory_ = LocalBuffer(int64_t{2} * kConfigurationBytes);
  const Value ours = memory_ + kConfigurationBytes;
  const auto fixed_byte = [&](int at) {
    if (at == 0) return 1;
    const bool is_width = at >= kFirstRowBytes && at < kFirstRowBytes + 2 * count && at % 2 == 0;
    return is_width ? RowBytes() : 0;
  };
  ir::Store(ConstantLanes(kI8, kConfigurationBytes, fixed_byte), ours);
  for (int i = 0; i < count; ++i) ir::Store(SignedCast(rows_[i], kI8), ours + (kFirstRows + i));
  Emit("llvm.x86.sttilecfg", {memory_});
  Emit("llvm.x86.ldtilecfg", {ours});
}

void MatrixRegisters::GiveBack() const {
  if (machine_.portable) return;
  If(
      ir::Load(kI8, memory_) == 0, [&] { Emit("llvm.x86.tilerelease"); },
      [&] { Emit("llvm.x86.ldtilecfg", {memory_}); });
}

Value MatrixRegisters::Modelled(int number) const {
  return memory_ + number * intrinsic_.matrix->rows * RowBytes();
}

void MatrixRegisters::CopyRows(int number, Value from, Value from_stride, Value to,
                               Value to_stride) const {
  For(0, rows_[number], 1, [&](Value row) {
    ir::Store(ir::Load(kI8.Times(RowBytes()), from + row * from_stride), to + row * to_stride);
  });
}

void MatrixRegisters::Load(int number, Value first_row, Value stride, Reads reads) const {
  if (machine_.portable)
    return CopyRows(number, first_row, stride, Modelled(number), Index(RowBytes()));
  Emit(reads == Reads::kOnce ? "llvm.x86.tileloaddt164" : "llvm.x86.tileloadd64",
       {Register(number), first_row, stride});
}

void MatrixRegisters::Store(int number, Value first_row, Value stride) const {
  if (machine_.portable)
    return CopyRows(number, Modelled(number), Index(RowBytes()), first_row, stride);
  Emit("llvm.x86.tilestored64", {Register(number), first_row, stride});
}

void MatrixRegisters::Zero(int number) const {
  if (!machine_.portable) return Emit("llvm.x86.tilezero", {Register(number)});
  For(0, rows_[number], 1, [&](Value row) {
    ir::Store(Constant(kI8.Times(RowBytes()), 0), Modelled(number) + row * RowBytes());
  });
}

void MatrixRegisters::Multiply(int acc, int lhs, int rhs) const {
  if (!machine_.portable) return Emit(intrinsic_.ir, {Register(acc), Register(lhs), Register(rhs)});
  const auto model = [&](const Values& in) {
    For(0, in[3] * RowBytes(), RowBytes(), [&](Value row) {
      const Value sums = ir::Load(AccumulatorType(intrinsic_), in[0] + row);
      ir::Store(RunMatrixModel(machine_, intrinsic_, sums, in[1] + row, in[2]), in[0] + row);
    });
    return in[0];
  };
  CallHelper("model_" + Name(intrinsic_), {Modelled(acc), Modelled(lhs), Modelled(rhs), rows_[acc]},
             model);
}

}  // namespace innertile
