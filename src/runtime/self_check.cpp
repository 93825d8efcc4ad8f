#include "runtime/self_check.h"

#include <cstring>
#include <random>
#include <vector>

#include "platform/cpu.h"

namespace innertile {
namespace {

// Integers take any value. Floats are near 1 or -1, so their products neither overflow nor vanish.
void Fill(Element type, std::byte* values, int64_t bytes, std::minstd_rand& random) {
  for (int64_t i = 0; i < bytes; ++i) {
    const bool has_exponent = IsFloat(type) && (i + 1) % Bytes(type) == 0;
    const auto bits = static_cast<uint8_t>(random() >> 8);
    values[i] = static_cast<std::byte>(has_exponent ? (bits & 0x80) | 0x3f : bits);
  }
}

}  // namespace

bool AgreesWithModel(const Intrinsic& intrinsic, StepFunction* step, int products) {
  const int64_t slot = int64_t{kStepVectorBytes} * KernelRowStep(intrinsic);
  std::vector<std::byte> slots(5 * slot);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the same on every run
  // Some instructions ignore the caller's rounding, which their models would follow.
  const uint32_t callers_mode = FloatMode();
  SetFloatMode(kDefaultFloatMode);
  bool agrees = true;
  for (int product = 0; product < products && agrees; ++product) {
    std::byte* next = slots.data();
    for (const Element type : {intrinsic.acc, intrinsic.lhs, intrinsic.rhs}) {
      Fill(type, next, slot, random);
      next += slot;
    }
    step(slots.data());
    agrees = std::memcmp(next, next + slot, slot) == 0;
  }
  SetFloatMode(callers_mode);
  return agrees;
}

void DropFaultyMatrixUnits(const KernelTable& kernels, Host& host) {
  for (const Intrinsic& row : Intrinsics()) {
    if (row.matrix == nullptr || !Has(host.target.features, row.needs)) continue;
    const StepKey key = {&row};
    if (!kernels.Contains(key)) {
      host.GiveUp(row.needs, "this build has no kernels for it");
    } else if (!AgreesWithModel(row, kernels.Find<StepFunction>(key), 1)) {
      host.GiveUp(row.needs, "its results differ from its model's");
    }
  }
}

}  // namespace innertile
