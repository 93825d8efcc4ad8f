// Another build of Innertile, in turns with this one. Separate runs of the two could not show a
// loss of a few percent, since a shared machine drifts by more than that.
#ifndef INNERTILE_BENCH_BASELINE_H_
#define INNERTILE_BENCH_BASELINE_H_

#include <string>
#include <vector>

#include "measure/library.h"
#include "scorecard.h"

namespace innertile::bench {

// Throws std::runtime_error if the file is no libinnertile.so.
measure::Build LoadBaseline(const std::string& path);

// These take the place of a suite's own target and measurement.
Target BaselineTarget(const Target& usual);
Outcome AgainstBaseline(const Context& context, const measure::Product& product);
Outcome AgainstBaseline(const Context& context,
                        const std::vector<measure::Contender>& ours_and_baseline);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_BASELINE_H_
