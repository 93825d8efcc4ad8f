// The problems of the sweep, which look for cliffs between the shapes that were tuned.
#ifndef INNERTILE_BENCH_SWEEP_H_
#define INNERTILE_BENCH_SWEEP_H_

#include <string>
#include <vector>

#include "measure/workload.h"
#include "suites.h"

namespace innertile::bench {

// A smaller count gives the first problems of a larger one, on any machine.
std::vector<measure::Product> RandomProducts(const Context& context, int default_count);

// Each format with each M.
std::vector<measure::Product> BatchProducts(const Context& context);

// From a row's first two cells, such as "f32 5×60×7 NT 8/7/61". Throws std::exception with the
// cause.
measure::Product ParseProblem(const std::string& text);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_SWEEP_H_
