#include <bit>

#include "platform/os.h"

namespace innertile::os {

CpuSet SetOf(std::span<const int> cpus) {
  CpuSet set = {};
  for (const int cpu : cpus) {
    if (cpu >= 0 && cpu < int{8 * sizeof set}) set[cpu / 64] |= uint64_t{1} << cpu % 64;
  }
  return set;
}

std::vector<int> CpusIn(const CpuSet& set) {
  std::vector<int> cpus;
  for (int word = 0; word < std::ssize(set); ++word) {
    for (uint64_t bits = set[word]; bits != 0; bits &= bits - 1) {
      cpus.push_back(64 * word + std::countr_zero(bits));
    }
  }
  return cpus;
}

}  // namespace innertile::os
