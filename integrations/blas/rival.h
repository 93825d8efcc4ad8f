// Which calls the program's own BLAS does faster. Sizes decide that and never a timing, so that a
// program gets the same bits in every run. `bench/blas/run sweep` checks these limits.
#ifndef INNERTILE_INTEGRATIONS_BLAS_RIVAL_H_
#define INNERTILE_INTEGRATIONS_BLAS_RIVAL_H_

#include <innertile/innertile.h>

#include <algorithm>
#include <cstdint>

namespace innertile::blas {

enum class Rival : uint8_t {
  kNone,       // the program has no BLAS with the routine, or wants nothing handed back
  kReference,  // Netlib's plain loops
  kTuned,      // OpenBLAS, MKL and any that is not known
  kTakesAll,   // every call is handed back, before any argument is read
};

enum class Routine : uint8_t { kGemm, kGemv, kRankUpdate, kGemmt, kBatch };

struct Work {
  Routine routine;
  innertile_type type;  // of the inputs
  int64_t m, n, k;
  bool a_has_contiguous_rows, b_has_contiguous_rows;
};

[[gnu::always_inline]] inline bool IsFaster(Rival rival, const Work& work) {
  const int64_t least = std::min({work.m, work.n, work.k});
  const int64_t volume = work.m * work.n * work.k;
  if (rival == Rival::kReference) return volume < 4096;
  return least < 32 || volume < 100 * 100 * 100;
}

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_RIVAL_H_
