#include "measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <stdexcept>
#include <utility>

namespace innertile::measure {

Summary Summarize(Samples samples) {
  if (samples.empty()) throw std::invalid_argument("no samples to summarise");
  std::ranges::sort(samples);
  const size_t count = samples.size();
  return {.median = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
          .low = samples.front(),
          .high = samples.back()};
}

Summary Ratio(const Samples& numerator, const Samples& denominator) {
  if (numerator.size() != denominator.size()) {
    throw std::invalid_argument("a ratio needs the same rounds on both sides");
  }
  Samples ratios(numerator.size());
  for (size_t i = 0; i < ratios.size(); ++i) ratios[i] = numerator[i] / denominator[i];
  return Summarize(std::move(ratios));
}

double GeometricMean(const Samples& samples) {
  if (samples.empty()) throw std::invalid_argument("no samples to average");
  double logarithms = 0;
  for (const double sample : samples) logarithms += std::log(sample);
  return std::exp(logarithms / static_cast<double>(samples.size()));
}

}  // namespace innertile::measure
