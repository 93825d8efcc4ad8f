#include "codegen/kernels.h"

#include "codegen/attention/softmax.h"
#include "codegen/epilogue/finish.h"
#include "codegen/quantized/block_multiply.h"
#include "codegen/quantized/block_weights.h"
#include "codegen/quantized/dequantize.h"
#include "codegen/quantized/quantize.h"
#include "codegen/quantized/repack.h"
#include "codegen/rows/recurrence.h"
#include "codegen/rows/row_steps.h"
#include "codegen/tile/multiply.h"
#include "codegen/tile/relayout.h"

namespace innertile {
namespace {

using ir::kI64;
using ir::kPointer;
using ir::Values;

std::vector<ir::Type> Parameters(const KernelKey& key) {
  if (std::holds_alternative<FinishKey>(key)) return {kPointer, kPointer, kI64, kI64, kI64, kI64};
  if (std::holds_alternative<ActivateKey>(key)) return {kPointer, kI64, kI64};
  return {std::holds_alternative<PeakKey>(key) ? kI64 : kPointer};
}

struct Emitter {
  const Machine& machine;
  const Values& arguments;

  void operator()(const MultiplyKey& key) const { EmitMultiply(machine, key, arguments[0]); }
  void operator()(const RelayoutKey& key) const { EmitRelayout(machine, key, arguments[0]); }
  void operator()(const FinishKey& key) const { EmitFinish(machine, key, arguments); }
  void operator()(const ActivateKey& key) const { EmitActivate(machine, key, arguments); }
  void operator()(const BlockMultiplyKey& key) const {
    EmitBlockMultiply(machine, key, arguments[0]);
  }
  void operator()(const RepackKey& key) const { EmitRepack(machine, key, arguments[0]); }
  void operator()(const ExpandKey& key) const { EmitExpand(machine, key, arguments[0]); }
  void operator()(const QuantizeKey& key) const { EmitQuantize(machine, key, arguments[0]); }
  void operator()(const DequantizeKey& key) const { EmitDequantize(machine, key, arguments[0]); }
  void operator()(const DequantizingMultiplyKey& key) const {
    EmitDequantizingMultiply(machine, key, arguments[0]);
  }
  void operator()(const SoftmaxKey& key) const { EmitSoftmax(machine, key, arguments[0]); }
  void operator()(const RowKey& key) const { EmitRowStep(machine, key, arguments[0]); }
  void operator()(const RecurrenceKey& key) const { EmitRecurrence(machine, key, arguments[0]); }
  void operator()(const StepKey& key) const { EmitStep(machine, key, arguments[0]); }
  void operator()(const PeakKey& key) const { EmitPeak(machine, key, arguments[0]); }
};

}  // namespace

const Architecture& ArchitectureFor(Features features, Instructions instructions) {
  return instructions == Instructions::kPortable ? HostArchitecture() : ArchitectureOf(features);
}

void DefineKernel(Module& module, const KernelKey& key, Instructions instructions,
                  Linkage linkage) {
  const Machine machine = {WidestVectorUnit(Needs(key)), instructions == Instructions::kPortable};
  module.Define({SymbolName(key), machine.portable ? HostLlvmFeatures() : LlvmFeatures(Needs(key)),
                 Parameters(key), std::nullopt, linkage},
                [&](const Values& arguments) {
                  std::visit(Emitter{machine, arguments}, key);
                  return ir::Value();
                });
}

}  // namespace innertile
