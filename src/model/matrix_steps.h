// The last steps of an output each combine the result with a matrix of C's shape and type. Checks,
// jobs and finish kernels all loop over this table, so they know no step by name.
#ifndef INNERTILE_MODEL_MATRIX_STEPS_H_
#define INNERTILE_MODEL_MATRIX_STEPS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace innertile {

struct MatrixStep {
  std::string_view name;
  bool multiplies;  // or else it adds
};

// They apply in this order, after the activation.
inline constexpr auto kMatrixSteps = std::to_array<MatrixStep>({
    {.name = "gate", .multiplies = true},
    {.name = "residual", .multiplies = false},
});

template <typename T>
using ForMatrixSteps = std::array<T, kMatrixSteps.size()>;

}  // namespace innertile

#endif  // INNERTILE_MODEL_MATRIX_STEPS_H_
