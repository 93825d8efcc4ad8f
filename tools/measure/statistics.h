// Clocks drift, so a benchmark compares within each round and only then summarises the rounds.
#ifndef INNERTILE_TOOLS_MEASURE_STATISTICS_H_
#define INNERTILE_TOOLS_MEASURE_STATISTICS_H_

#include <vector>

namespace innertile::measure {

// One value for each round.
using Samples = std::vector<double>;

struct Summary {
  double median = 0;
  double low = 0;
  double high = 0;
};

// These throw std::invalid_argument when there is no sample, or the rounds do not pair up.
Summary Summarize(Samples samples);
Summary Ratio(const Samples& numerator, const Samples& denominator);
double GeometricMean(const Samples& samples);

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_STATISTICS_H_
