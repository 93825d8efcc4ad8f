// A compiled problem's epilogue: steps that each sum x takes, in order, on its way to C.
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

enum class StepAction : uint8_t {
  kTimesNumber,
  kPlusScaledC,
  kTimesOperand,
  kPlusOperand,
  kActivate,
  kClamp,
  kRequantize,
};

// What the caller passes for a step.
enum class StepOperand : uint8_t { kNone, kRow, kMatrix };

struct StepKind {
  std::string_view name;
  std::string_view usage;
  StepAction action;
  StepOperand operand;
  int numbers;
  Activation activation;
};

struct Step {
  const StepKind* kind;
  std::array<double, 2> numbers;
};

struct Epilogue {
  std::vector<Step> steps;
  Element result;

  // The type of the arithmetic and of the operands.
  [[nodiscard]] Element Math() const {
    return result == Element::kI8 ? Element::kF32 : EpilogueType(result);
  }
  [[nodiscard]] int Operands() const;
};

// From text such as "bias,relu,clamp=0:6". With Element::kNone the result has its default type.
// Throws std::invalid_argument.
Epilogue ParseEpilogue(std::string_view text, Element acc, Element result);

std::string Spell(const Epilogue& epilogue);

}  // namespace innertile

#endif  // INNERTILE_MODEL_EPILOGUE_H_
