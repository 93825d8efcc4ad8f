// The steps of the catalogue's epilogue that multiply kernels and finish kernels both have. Each is
// chosen at run time, by the StoreArgs that `store` points to.
#ifndef INNERTILE_CODEGEN_EPILOGUE_STORE_STEPS_H_
#define INNERTILE_CODEGEN_EPILOGUE_STORE_STEPS_H_

#include "codegen/epilogue/epilogue.h"
#include "model/kernel_abi.h"

namespace innertile {

#define INNERTILE_STORE_FIELD(type, field) INNERTILE_FIELD(type, store, StoreArgs, field)

inline ir::Value HasFlag(ir::Value store, int64_t flag) {
  return (INNERTILE_STORE_FIELD(ir::kI64, flags) & flag) != 0;
}

// `fields` points to a StepMatrix, or to the StoreArgs, and `first` is its row 0.
template <typename Struct>
ir::Value RowAt(ir::Value fields, ir::Value first, ir::Value row) {
  const ir::Value offsets = INNERTILE_FIELD(ir::kPointer, fields, Struct, row_offsets);
  return first + ir::IfElse(
                     offsets != 0, [&] { return Load(ir::kI64, offsets + row * 8); },
                     [&] { return row * INNERTILE_FIELD(ir::kI64, fields, Struct, row_stride); });
}

inline EpilogueOperation TimesAlpha(ir::Value store, ir::Type type) {
  return {.action = Action::kTimesNumber,
          .applies = [=] { return HasFlag(store, kTimesAlpha); },
          .operand = [=] { return Splat(INNERTILE_STORE_FIELD(type.Scalar(), alpha), type.lanes); },
          .odds = ir::Odds::kUnlikely};
}

inline EpilogueOperation PlusBetaC(ir::Value store, ir::Type type) {
  return {.action = Action::kPlusScaledC,
          .applies = [=] { return HasFlag(store, kPlusBetaC); },
          .operand = [=] { return Splat(INNERTILE_STORE_FIELD(type.Scalar(), beta), type.lanes); }};
}

// `load` gives the part of the bias that a vector needs, from its start and the vector's number.
inline EpilogueOperation PlusBias(ir::Value store,
                                  const std::function<ir::Value(ir::Value, int)>& load) {
  return {.action = Action::kPlusOperand,
          .applies = [=] { return INNERTILE_STORE_FIELD(ir::kPointer, bias) != 0; },
          .operand_of = [=](int i) { return load(INNERTILE_STORE_FIELD(ir::kPointer, bias), i); },
          .odds = ir::Odds::kUnlikely};
}

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_STORE_STEPS_H_
