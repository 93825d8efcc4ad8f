// The machine's arithmetic limit: loops of bare intrinsics, generated from the intrinsic table.
#ifndef INNERTILE_TOOLS_MEASURE_PEAK_H_
#define INNERTILE_TOOLS_MEASURE_PEAK_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "innertile/innertile.h"

namespace innertile::measure {

struct PeakLoop {
  std::string_view intrinsic;
  double operations_per_iteration;  // a multiply-add counts as two
  void (*run)(int64_t iterations);  // on the calling thread, in registers
};

// Every instruction sequence that the target in use has for these operand types. The peak is the
// fastest of them. Dense integers get exact sequences only; block formats get all 8-bit ones.
std::vector<PeakLoop> PeakLoops(innertile_type a, innertile_type b);

struct CheckedIntrinsic {
  PeakLoop loop;
  bool agrees;  // with its portable model, bit for bit, on random operands
};

// Every instruction sequence that this process may run, whether or not the target uses it.
std::vector<CheckedIntrinsic> CheckIntrinsics();

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_PEAK_H_
