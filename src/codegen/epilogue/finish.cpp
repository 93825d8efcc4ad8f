#include "codegen/epilogue/finish.h"

#include "codegen/epilogue/activation.h"
#include "codegen/epilogue/store_steps.h"
#include "codegen/tile/tile_loop.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

int LastActivation(Element math) {
  return static_cast<int>(IsFloat(math) ? Activation::kSilu : Activation::kRelu);
}

EpilogueOperation WithMatrix(const Machine& machine, Element element, int lanes, Value store,
                             const TilePlace& place, size_t step) {
  const Value matrix = INNERTILE_ADDRESS(store, StoreArgs, matrices) +
                       static_cast<int64_t>(step * sizeof(StepMatrix));
  const auto data = [=] { return INNERTILE_FIELD(kPointer, matrix, StepMatrix, data); };
  const auto load = [=, &machine](int row) {
    const Value stride = INNERTILE_FIELD(kI64, matrix, StepMatrix, column_stride);
    const Value first = RowAt<StepMatrix>(matrix, data(), place.row + row) + place.column * stride;
    const Type type = TypeOf(element).Times(lanes);
    // One value may serve a whole row, as an expert's weight does.
    const Value values = IfElse(
        stride == 0, [&] { return Splat(Load(type.Scalar(), first), lanes); },
        [&] { return LoadLanes(machine, type, {first, stride, place.columns}); });
    return Convert(machine, values, element, EpilogueType(element));
  };
  return {.action = kMatrixSteps[step].multiplies ? Action::kTimesOperand : Action::kPlusOperand,
          .applies = [=] { return data() != 0; },
          .operand_of = load};
}

// Each step tests whether it applies.
std::vector<EpilogueOperation> AllSteps(const Machine& machine, const FinishKey& key, Value store,
                                        const TilePlace& place, int lanes) {
  const Element math = EpilogueType(key.result);
  const Type type = TypeOf(math).Times(lanes);
  const auto with_vector = [&](Action action, Value values) {
    const auto load = [=, &machine] {
      return IfElse(
          HasFlag(store, kVectorsPerRow),
          [&] { return Splat(Load(type.Scalar(), values + place.row * Bytes(math)), type.lanes); },
          [&] {
            return LoadUpTo(machine, type, values + place.column * Bytes(math), place.columns);
          });
    };
    return EpilogueOperation{action, [=] { return values != 0; }, load};
  };
  std::vector chain = {
      with_vector(Action::kTimesOperand, INNERTILE_STORE_FIELD(kPointer, weight_scale)),
      TimesAlpha(store, type),
      with_vector(Action::kTimesOperand, INNERTILE_STORE_FIELD(kPointer, scale)),
      PlusBetaC(store, type),
      with_vector(Action::kPlusOperand, INNERTILE_STORE_FIELD(kPointer, bias))};
  for (int each = 1; each <= LastActivation(math); ++each) {
    chain.push_back({.action = Action::kActivate,
                     .applies = [=] { return INNERTILE_STORE_FIELD(kI64, activation) == each; },
                     .activation = static_cast<Activation>(each),
                     .odds = Odds::kUnlikely});
  }
  for (size_t step = 0; key.has_matrices && step < kMatrixSteps.size(); ++step) {
    chain.push_back(WithMatrix(machine, key.result, type.lanes, store, place, step));
  }
  return chain;
}

// Finishes one vector of each of some rows of C. They share their tests, and their scale and bias.
void FinishVectors(const Machine& machine, const FinishKey& key, bool has_steps, Value store,
                   const TilePlace& place, const Values& sums_addresses, const Values& out_rows,
                   Value column_stride) {
  const Type sums_type = TypeOf(key.acc).Times(machine.unit.bytes / Bytes(key.acc));
  Accumulators sums(1);
  for (const Value address : sums_addresses) sums[0].emplace_back(Load(sums_type, address));
  std::vector<EpilogueOperation> chain;
  if (has_steps) {
    For(0, INNERTILE_STORE_FIELD(kI64, partial_count), 1, [&](Value partial) {
      const Value stride = INNERTILE_STORE_FIELD(kI64, partial_row_stride);
      Value row = INNERTILE_STORE_FIELD(kPointer, partials) +
                  partial * INNERTILE_STORE_FIELD(kI64, partial_stride) + place.row * stride +
                  place.column * Bytes(key.acc);
      for (const Variable& sum : sums[0]) {
        sum.Add(LoadUpTo(machine, sums_type, row, place.columns));
        row = row + stride;
      }
    });
    chain = AllSteps(machine, key, store, place, sums_type.lanes);
  }
  EmitEpilogue(machine, {key.acc, EpilogueType(key.result), key.result}, chain, ValuesOf(sums)[0],
               [&](int row) {
                 return LanesInMemory{out_rows[row] + place.column * column_stride, column_stride,
                                      place.columns};
               });
}

void FinishAnywhere(const Machine& machine, const FinishKey& key, bool has_steps,
                    const Values& arguments) {
  const Value store = arguments[0];
  const Value sums_row_stride = arguments[2];
  const Value columns = arguments[4];
  const Value first_column = arguments[5];
  const int lanes = machine.unit.bytes / Bytes(key.acc);
  const Variable sums(arguments[1]);
  const Variable row(INNERTILE_STORE_FIELD(kI64, first_row));
  const Value end_row = *row + arguments[3];
  const auto finish_rows = [&](int count, Value column_stride,
                               const std::function<Value(Value)>& lanes_from) {
    For(*row, end_row - (count - 1), count, [&](Value first) {
      Values out_rows;
      for (int i = 0; i < count; ++i) {
        out_rows.push_back(
            RowAt<StoreArgs>(store, INNERTILE_STORE_FIELD(kPointer, out), first + i));
      }
      For(0, columns, lanes, [&](Value column) {
        Values from;
        for (int i = 0; i < count; ++i)
          from.push_back(*sums + sums_row_stride * i + column * Bytes(key.acc));
        FinishVectors(machine, key, has_steps, store,
                      {first, first_column + column, Index(count), lanes_from(column)}, from,
                      out_rows, column_stride);
      });
      sums.Add(sums_row_stride * count);
      row.Add(count);
    });
  };
  const Value column_stride = INNERTILE_STORE_FIELD(kI64, column_stride);
  if (!machine.unit.overwrites_operands) {
    If(((columns & (lanes - 1)) == 0) & (column_stride == Bytes(key.result)) &
           ((INNERTILE_STORE_FIELD(kI64, flags) & kVectorsPerRow) == 0),
       [&] {
         finish_rows(kRowsFinishedTogether, Index(Bytes(key.result)),
                     [&](Value) { return Index(lanes); });
       });
  }
  finish_rows(1, column_stride, [&](Value column) { return columns - column; });
}

// For a tile that is not whole, this does what a multiply kernel does from its registers. Without
// masks, the ragged end is a narrower vector for each bit of its length.
void FinishShortChain(const Machine& machine, Element acc, const Values& arguments) {
  const Value store = arguments[0];
  const Value columns = arguments[4];
  const int bytes = Bytes(acc);
  const Value row_stride = INNERTILE_STORE_FIELD(kI64, row_stride);
  const Value first_row =
      INNERTILE_STORE_FIELD(kPointer, out) + INNERTILE_STORE_FIELD(kI64, first_row) * row_stride;
  const auto finish_columns = [&](Value column, int lanes, Value count) {
    const Type type = TypeOf(acc).Times(lanes);
    const Value offset = (arguments[5] + column) * bytes;
    const auto load_bias = [&](Value bias, int) {
      return LoadFirst(machine, type, bias + offset, count);
    };
    const auto each_row = [&](const std::vector<EpilogueOperation>& chain) {
      const Variable sums(arguments[1] + column * bytes);
      const Variable out(first_row + offset);
      Repeat(arguments[3], [&] {
        EmitEpilogue(machine, {acc, acc, acc}, chain, {Load(type, *sums)},
                     [&](int) { return LanesInMemory{*out, Index(bytes), count, false}; });
        sums.Add(arguments[2]);
        out.Add(row_stride);
      });
    };
    If(
        HasFlag(store, kTimesAlpha | kPlusBetaC) | (INNERTILE_STORE_FIELD(kPointer, bias) != 0),
        [&] {
          each_row({TimesAlpha(store, type), PlusBetaC(store, type), PlusBias(store, load_bias)});
        },
        [&] { each_row({}); });
  };
  const int lanes = machine.unit.bytes / bytes;
  const Value whole = columns & -lanes;
  For(0, whole, lanes, [&](Value column) { finish_columns(column, lanes, Index(lanes)); });
  if (machine.unit.MasksFreely()) {
    If(whole < columns, [&] { finish_columns(whole, lanes, columns - whole); });
    return;
  }
  for (int piece = lanes / 2; piece > 0; piece /= 2) {
    If((columns & piece) != 0,
       [&] { finish_columns(columns & (-2 * piece), piece, Index(piece)); });
  }
}

}  // namespace

void EmitFinish(const Machine& machine, const FinishKey& key, const Values& arguments) {
  const Value store = arguments[0];
  const auto with_steps = [&] { FinishAnywhere(machine, key, true, arguments); };
  if (key.acc != key.result || key.has_matrices) return with_steps();
  // Experts' rows and a transposed C usually have no steps, so they are spared the tests.
  const auto anywhere = [&] {
    If(((INNERTILE_STORE_FIELD(kI64, flags) & (kHasNoSteps | kPlusBetaC)) == kHasNoSteps) &
           (INNERTILE_STORE_FIELD(kI64, partial_count) == 0),
       [&] { FinishAnywhere(machine, key, false, arguments); }, with_steps);
  };
  If(HasFlag(store, kNeedsFinish), anywhere,
     [&] { FinishShortChain(machine, key.acc, arguments); });
}

void EmitActivate(const Machine& machine, const ActivateKey& key, const Values& arguments) {
  const Value store = arguments[0];
  const Value columns = arguments[2];
  const int bytes = Bytes(key.type);
  const Type type = TypeOf(key.type).Times(machine.unit.bytes / bytes);
  const Type several = type.Times(type.lanes * kVectorsActivatedTogether);
  const Value whole = columns & -several.lanes;
  const Value row_stride = INNERTILE_STORE_FIELD(kI64, row_stride);
  const Variable row(INNERTILE_STORE_FIELD(kPointer, out));
  const auto activate_row = [&](Activation activation) {
    For(0, whole, several.lanes, [&](Value column) {
      const Value at = *row + column * bytes;
      Store(Activate(machine, activation, Load(several, at)), at);
    });
    For(whole, columns, type.lanes, [&](Value column) {
      const Value at = *row + column * bytes;
      const Value values = LoadUpTo(machine, type, at, columns - column);
      StoreUpTo(machine, Activate(machine, activation, values), at, columns - column);
    });
    row.Add(row_stride);
  };
  const Value wanted = INNERTILE_STORE_FIELD(kI64, activation);
  for (int each = 1; each <= LastActivation(key.type); ++each) {
    If(wanted == each,
       [&] { Repeat(arguments[1], [&] { activate_row(static_cast<Activation>(each)); }); });
  }
}

}  // namespace innertile
