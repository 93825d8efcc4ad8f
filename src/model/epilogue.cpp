#include "model/epilogue.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace innertile {
namespace {

using enum Action;

constexpr size_t kMostOperations = 32;

constexpr auto kKinds = std::to_array<OperationKind>({
    {"alpha", "alpha=NUMBER", kTimesNumber, ExtraOperand::kNone, 1},
    {"beta", "beta=NUMBER", kPlusScaledC, ExtraOperand::kNone, 1},
    {"scale", "scale", kTimesOperand, ExtraOperand::kRow},
    {"bias", "bias", kPlusOperand, ExtraOperand::kRow},
    {"mul", "mul", kTimesOperand, ExtraOperand::kMatrix},
    {"add", "add", kPlusOperand, ExtraOperand::kMatrix},
    {"relu", "relu", kActivate, ExtraOperand::kNone, 0, Activation::kRelu},
    {"gelu", "gelu", kActivate, ExtraOperand::kNone, 0, Activation::kGelu},
    {"gelu_tanh", "gelu_tanh", kActivate, ExtraOperand::kNone, 0, Activation::kGeluTanh},
    {"silu", "silu", kActivate, ExtraOperand::kNone, 0, Activation::kSilu},
    {"clamp", "clamp=LOW:HIGH", kClamp, ExtraOperand::kNone, 2},
    {"requantize", "requantize=SCALE:ZERO_POINT", kRequantize, ExtraOperand::kNone, 2},
});

std::vector<std::string> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words(1);
  for (const char letter : text) {
    if (separators.find(letter) != std::string_view::npos) {
      words.emplace_back();
    } else if (letter != ' ') {
      words.back() += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return words;
}

[[noreturn]] void Refuse(std::string_view operation, std::string_view cause) {
  throw std::invalid_argument("epilogue step '" + std::string(operation) + "' " +
                              std::string(cause));
}

Operation ParseOperation(const std::string& text) {
  const std::vector<std::string> words = Split(text, "=:");
  const auto* kind = std::ranges::find(kKinds, words[0], &OperationKind::name);
  if (kind == kKinds.end()) {
    std::string usages;
    for (const OperationKind& each : kKinds)
      usages.append(usages.empty() ? "" : ", ").append(each.usage);
    Refuse(text, "is unknown; the steps are " + usages);
  }
  Operation operation = {kind, {}};
  bool is_well_formed = std::ssize(words) == 1 + kind->numbers;
  for (int i = 0; is_well_formed && i < kind->numbers; ++i) {
    std::string_view number = words[1 + i];
    if (number.starts_with('+')) number.remove_prefix(1);
    const auto [end, error] = std::from_chars(number.begin(), number.end(), operation.numbers[i]);
    is_well_formed =
        error == std::errc() && end == number.end() && !std::isnan(operation.numbers[i]);
  }
  if (!is_well_formed) Refuse(text, "must be written " + std::string(kind->usage));
  return operation;
}

bool IsWholeWithin(double number, double low, double high) {
  return number == std::trunc(number) && number >= low && number <= high;
}

void CheckStep(const Operation& operation, const Epilogue& epilogue) {
  const OperationKind& kind = *operation.kind;
  const auto [first, second] = operation.numbers;
  if (kind.action == kClamp && first > second) Refuse(kind.name, "has LOW above HIGH");
  if (kind.action == kRequantize) {
    if (&operation != &epilogue.operations.back()) Refuse(kind.name, "must be the last");
    if (epilogue.result != Element::kI8) Refuse(kind.name, "gives i8 and no other type");
    if (first <= 0 || !std::isnormal(static_cast<float>(first))) {
      Refuse(kind.name, "needs a positive, finite scale");
    }
    if (!IsWholeWithin(second, INT8_MIN, INT8_MAX)) {
      Refuse(kind.name, "needs a whole zero point from -128 to 127");
    }
  }
  if (IsFloat(epilogue.Math())) return;
  if (kind.activation > Activation::kRelu || !IsWholeWithin(first, INT32_MIN, INT32_MAX) ||
      !IsWholeWithin(second, INT32_MIN, INT32_MAX)) {
    Refuse(kind.name, "does not keep to 32-bit whole numbers; ask for a result of f32");
  }
}

}  // namespace

int Epilogue::Operands() const {
  return static_cast<int>(std::ranges::count_if(operations, [](const Operation& operation) {
    return operation.kind->operand != ExtraOperand::kNone;
  }));
}

Epilogue ParseEpilogue(std::string_view text, Element acc, Element result) {
  Epilogue epilogue = {.result = result};
  for (const std::string& operation : Split(text, ",")) {
    if (!operation.empty() && operation != "none")
      epilogue.operations.push_back(ParseOperation(operation));
  }
  if (epilogue.operations.size() > kMostOperations) {
    throw std::invalid_argument("an epilogue has at most " + std::to_string(kMostOperations) +
                                " steps");
  }
  const bool requantizes =
      !epilogue.operations.empty() && epilogue.operations.back().kind->action == kRequantize;
  if (result == Element::kNone) epilogue.result = requantizes ? Element::kI8 : acc;
  for (const Operation& operation : epilogue.operations) CheckStep(operation, epilogue);
  const bool takes_floats = requantizes || Accumulator(epilogue.result) == Element::kF32;
  if (epilogue.result != acc && (acc == Element::kF64 || !takes_floats)) {
    throw std::invalid_argument(
        "a result of " + std::string(Name(epilogue.result)) + " cannot hold sums of " +
        std::string(Name(acc)) +
        (epilogue.result == Element::kI8 && !requantizes ? " without a requantize step" : ""));
  }
  return epilogue;
}

std::string Spell(const Epilogue& epilogue) {
  std::string text;
  for (const Operation& operation : epilogue.operations) {
    text.append(text.empty() ? "" : ",").append(operation.kind->name);
    for (int i = 0; i < operation.kind->numbers; ++i) {
      std::array<char, 32> digits = {};
      std::to_chars(digits.begin(), digits.end(), operation.numbers[i]);
      text.append(i == 0 ? "=" : ":").append(digits.data());
    }
  }
  return text.empty() ? "none" : text;
}

}  // namespace innertile
