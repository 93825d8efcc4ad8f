#include "model/kernel_key.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "model/arithmetic.h"

namespace innertile {
namespace {

// Each field but the first has seven bits.
template <typename... Fields>
uint64_t Concatenate(Fields... fields) {
  uint64_t code = 0;
  ((code = code << 7 | static_cast<uint64_t>(fields)), ...);
  return code;
}

// A kernel that uses no intrinsic depends only on the vector unit.
int UnitOf(const auto& key) { return IndexOf(WidestVectorUnit(key.needs)); }

uint64_t CodeOf(const MultiplyKey& key) {
  return Concatenate(IndexOf(*key.intrinsic), key.form, key.stored, key.unbiases, key.rows,
                     key.vectors, key.lhs_by_columns);
}
uint64_t CodeOf(const RelayoutKey& key) {
  return Concatenate(UnitOf(key), key.source, key.order, key.layout.type, key.layout.lanes,
                     key.layout.vectors, key.layout.group);
}
uint64_t CodeOf(const FinishKey& key) {
  return Concatenate(UnitOf(key), key.acc, key.result, key.has_matrices);
}
uint64_t CodeOf(const ActivateKey& key) { return Concatenate(UnitOf(key), key.type); }
uint64_t CodeOf(const Intrinsic& intrinsic, const BlockScheme& scheme) {
  const int flags = (scheme.has_zero ? 1 : 0) + (scheme.has_scale ? 2 : 0) +
                    4 * static_cast<int>(scheme.minimums) + (scheme.has_float_sub_scales ? 16 : 0) +
                    (scheme.folds_sub_scales ? 32 : 0);
  return Concatenate(IndexOf(intrinsic), scheme.block / kStepValues, scheme.group / kStepValues,
                     scheme.run / kStepValues, flags);
}
// Only the kernels that decode a format gather.
int FormatCode(const BlockFormat* format, const BlockScheme& scheme) {
  return format == nullptr ? 0 : 2 * IndexOf(*format) + (scheme.gathers ? 2 : 1);
}
uint64_t CodeOf(const BlockMultiplyKey& key) {
  return Concatenate(CodeOf(key.GetIntrinsic(), key.scheme), FormatCode(key.format, key.scheme),
                     kMostCountedRows * static_cast<int>(key.form) + key.rows);
}
uint64_t CodeOf(const RepackKey& key) {
  return Concatenate(UnitOf(key), IndexOf(*key.format), key.inverse);
}
uint64_t CodeOf(const ExpandKey& key) {
  return Concatenate(CodeOf(*key.scheme.expanded_intrinsic, key.scheme),
                     FormatCode(key.format, key.scheme), key.from);
}
uint64_t CodeOf(const QuantizeKey& key) { return CodeOf(*key.scheme.intrinsic, key.scheme); }
uint64_t CodeOf(const DequantizeKey& key) { return Concatenate(UnitOf(key), IndexOf(*key.format)); }
uint64_t CodeOf(const DequantizingMultiplyKey& key) {
  return Concatenate(IndexOf(*key.intrinsic), IndexOf(*key.format), key.rows, key.vectors);
}
uint64_t CodeOf(const SoftmaxKey& key) { return Concatenate(UnitOf(key), key.step, key.result); }
uint64_t CodeOf(const RowKey& key) { return Concatenate(UnitOf(key), key.operation, key.result); }
uint64_t CodeOf(const RecurrenceKey& key) {
  return Concatenate(UnitOf(key), key.recalls, key.decays_by_column);
}
uint64_t CodeOf(const StepKey& key) { return Concatenate(IndexOf(*key.intrinsic)); }
uint64_t CodeOf(const PeakKey& key) { return Concatenate(IndexOf(*key.intrinsic)); }

std::string Join(std::initializer_list<std::string_view> words) {
  std::string name;
  for (const std::string_view word : words) {
    if (!name.empty() && !word.empty()) name += '_';
    name += word;
  }
  return name;
}

std::string Times(int first, int second) {
  return std::to_string(first) + "x" + std::to_string(second);
}

std::string NameOf(const MultiplyKey& key) {
  constexpr std::array<std::string_view, 3> kForms = {"panels", "rows", "dots"};
  const int columns = key.form == RhsForm::kDots ? key.vectors : key.vectors * key.intrinsic->lanes;
  return Join({"multiply", Name(*key.intrinsic), Times(key.rows, columns), Name(key.stored),
               kForms[static_cast<size_t>(key.form)], key.unbiases ? "unbiased" : "",
               key.lhs_by_columns ? "transposed" : ""});
}
std::string NameOf(const RelayoutKey& key) {
  constexpr std::array<std::string_view, 3> kOrders = {"copy", "transpose", "gather"};
  return Join(
      {"relayout", WidestVectorUnit(key.needs).name, kOrders[static_cast<size_t>(key.order)],
       Name(key.source), "to", Name(key.layout.type),
       Times(key.layout.vectors, key.layout.lanes) + "x" + std::to_string(key.layout.group)});
}
std::string NameOf(const FinishKey& key) {
  return Join({"finish", WidestVectorUnit(key.needs).name, Name(key.acc), "to", Name(key.result),
               key.has_matrices ? "with_matrices" : ""});
}
std::string NameOf(const ActivateKey& key) {
  return Join({"activate", WidestVectorUnit(key.needs).name, Name(key.type)});
}
std::string NameOf(const BlockScheme& scheme) {
  return Join({"blocks", Times(scheme.block, scheme.group) + "x" + std::to_string(scheme.run),
               scheme.has_zero ? "zero" : "", scheme.has_scale ? "scale" : "",
               scheme.minimums == Minimums::kNone ? "" : "minimum",
               scheme.has_float_sub_scales ? "floats" : "",
               scheme.folds_sub_scales ? "folded" : ""});
}
std::string NameOf(const BlockMultiplyKey& key) {
  return Join({"multiply", Name(key.GetIntrinsic()),
               Times(key.rows, key.Vectors() * key.scheme.Lanes()),
               key.format == nullptr ? NameOf(key.scheme) : std::string(key.format->name),
               key.form == BlockForm::kRows ? "in_place" : "",
               key.format != nullptr && key.scheme.gathers ? "gathered" : ""});
}
std::string NameOf(const RepackKey& key) {
  return Join(
      {key.inverse ? "unpack" : "repack", WidestVectorUnit(key.needs).name, key.format->name});
}
std::string NameOf(const ExpandKey& key) {
  return Join({"expand", Name(*key.scheme.expanded_intrinsic), key.format->name,
               key.from == BlockForm::kRows ? "in_place" : "",
               key.scheme.gathers ? "gathered" : ""});
}
std::string NameOf(const QuantizeKey& key) {
  return Join({"quantize", Name(*key.scheme.intrinsic), NameOf(key.scheme)});
}
std::string NameOf(const DequantizeKey& key) {
  return Join({"dequantize", WidestVectorUnit(key.needs).name, key.format->name});
}
std::string NameOf(const DequantizingMultiplyKey& key) {
  return Join({"multiply", Name(*key.intrinsic),
               Times(key.rows, key.vectors * key.intrinsic->lanes), key.format->name,
               "dequantized"});
}
std::string NameOf(const SoftmaxKey& key) {
  constexpr std::array<std::string_view, 3> kSteps = {"weigh", "merge", "store"};
  return Join({"softmax", WidestVectorUnit(key.needs).name, kSteps[static_cast<size_t>(key.step)],
               key.result == Element::kNone ? "" : Name(key.result)});
}
std::string NameOf(const RowKey& key) {
  return Join(
      {"rows", WidestVectorUnit(key.needs).name, InfoOf(key.operation).name, Name(key.result)});
}
std::string NameOf(const RecurrenceKey& key) {
  return Join({"recur", WidestVectorUnit(key.needs).name, key.recalls ? "delta" : "plain",
               key.decays_by_column ? "by_column" : ""});
}
std::string NameOf(const StepKey& key) { return Join({"step", Name(*key.intrinsic)}); }
std::string NameOf(const PeakKey& key) { return Join({"peak", Name(*key.intrinsic)}); }

}  // namespace

PanelLayout RhsLayout(const Intrinsic& intrinsic, Element stored) {
  // An eighth of the registers across leaves room for six rows, the tile with the fewest loads.
  // A matrix unit has room for two by two accumulators beside their operands.
  return {.type = stored,
          .lanes = intrinsic.lanes,
          .vectors = std::max(intrinsic.Registers() / 8, 2),
          .group = intrinsic.k};
}

PanelLayout FittedToWidth(PanelLayout layout, int64_t width) {
  layout.vectors =
      static_cast<int>(std::clamp<int64_t>(CeilDiv(width, layout.lanes), 1, layout.vectors));
  return layout;
}

PanelLayout RowLayout(Features features, Element type) {
  const int vector_bytes = WidestVectorUnit(features).bytes;
  return {.type = type,
          .lanes = vector_bytes / Bytes(type),
          .vectors = static_cast<int>(kCacheLine) / vector_bytes,
          .group = 1};
}

PanelLayout LhsLayout(const Intrinsic& intrinsic) {
  if (intrinsic.Rows() == 1) return RowLayout(intrinsic.needs, intrinsic.lhs);
  return {
      .type = intrinsic.StoredLhs(), .lanes = intrinsic.Rows(), .vectors = 1, .group = intrinsic.k};
}

uint64_t Code(const KernelKey& key) {
  static_assert(std::variant_size_v<KernelKey> < 16);
  return std::visit([](const auto& each) { return CodeOf(each); }, key) << 4 | (key.index() + 1);
}

Features Needs(const KernelKey& key) {
  return std::visit(
      [](const auto& each) {
        if constexpr (requires { each.needs; }) {
          return each.needs;
        } else if constexpr (requires { each.GetIntrinsic(); }) {
          return each.GetIntrinsic().needs;
        } else if constexpr (requires { each.scheme; }) {
          return each.scheme.intrinsic->needs;
        } else {
          return each.intrinsic->needs;
        }
      },
      key);
}

std::string SymbolName(const KernelKey& key) {
  return std::visit([](const auto& each) { return NameOf(each); }, key);
}

}  // namespace innertile
