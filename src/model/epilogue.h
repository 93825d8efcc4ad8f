// A compiled problem's epilogue is a list of operations, which each sum goes through on its way to
// C.
#ifndef INNERTILE_MODEL_EPILOGUE_H_
#define INNERTILE_MODEL_EPILOGUE_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/element.h"
#include "model/kernel_abi.h"

namespace innertile {

enum class Action : uint8_t {
  kTimesNumber,
  kPlusScaledC,
  kTimesOperand,
  kPlusOperand,
  kActivate,
  kClamp,
  kRequantize,
};

// What the caller passes for an operation.
enum class ExtraOperand : uint8_t { kNone, kRow, kMatrix };

struct OperationKind {
  std::string_view name;
  std::string_view usage;
  Action action;
  ExtraOperand operand;
  int numbers;
  Activation activation;
};

struct Operation {
  const OperationKind* kind;
  std::array<double, 2> numbers;
};

struct Epilogue {
  std::vector<Operation> operations;
  Element result;

  // The type of the arithmetic and of the operands.
  [[nodiscard]] Element Math() const {
    return result == Element::kI8 ? Element::kF32 : EpilogueType(result);
  }
  [[nodiscard]] int Operands() const;
};

// Parses text such as "bias,relu,clamp=0:6". With Element::kNone the result has its default type.
// Throws std::invalid_argument.
Epilogue ParseEpilogue(std::string_view text, Element acc, Element result);

std::string Spell(const Epilogue& epilogue);

}  // namespace innertile

#endif  // INNERTILE_MODEL_EPILOGUE_H_
