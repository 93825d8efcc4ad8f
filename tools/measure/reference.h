// No result is timed before it has been checked, on sampled outputs, against plain scalar sums.
#ifndef INNERTILE_TOOLS_MEASURE_REFERENCE_H_
#define INNERTILE_TOOLS_MEASURE_REFERENCE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "innertile/innertile.h"
#include "measure/rounds.h"
#include "measure/workload.h"

namespace innertile::measure {

// The oracle for block formats: decodes whole blocks into `values`.
using Dequantizer =
    std::function<void(innertile_type type, const std::byte* blocks, std::span<float> values)>;

class Reference {
 public:
  Reference(Workload& workload, const Dequantizer& dequantize);

  // Runs the workload's first call, and notes its time in the contender. Returns what is wrong
  // with the result, or nothing. Integers must be exact.
  [[nodiscard]] std::string Check(Contender& contender) const;

 private:
  struct Sample {
    int64_t index = 0;
    double expected = 0;
    double tolerance = 0;
  };

  [[nodiscard]] Sample Compute(int64_t row, int64_t column, const Dequantizer& dequantize) const;

  Workload* workload_;
  std::vector<Sample> samples_;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_REFERENCE_H_
