// Which calls the program's own BLAS does faster. Sizes decide that and never a timing, so that a
// program gets the same bits in every run. `bench/blas/run sweep` checks these limits.
#ifndef INNERTILE_INTEGRATIONS_BLAS_RIVAL_H_
#define INNERTILE_INTEGRATIONS_BLAS_RIVAL_H_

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
  bool is_complex;
  uint64_t m, n, k;
  bool sums_along_lines;  // A's stored lines run along K

  [[nodiscard]] uint64_t Volume() const { return m * n * k; }
  [[nodiscard]] bool IsTriangle() const {
    return routine == Routine::kRankUpdate || routine == Routine::kGemmt;
  }
};

// The limits are from 1,800 random calls on two Zen 3 cores.
inline bool ReferenceIsFaster(const Work& work) {
  if (work.Volume() < 4096) return true;
  if (work.routine == Routine::kGemv) return work.k < 5 || (!work.sums_along_lines && work.m < 16);
  return work.IsTriangle() && work.n < 16;
}

// The same calls were set against the faster of OpenBLAS and MKL. Innertile often wins from 2^12
// multiplications on, but only from 2^18 on does it seldom lose.
inline bool TunedIsFaster(const Work& work) {
  const uint64_t volume = work.Volume();
  if (volume < 1 << 18) return true;
  const uint64_t least = std::min({work.m, work.n, work.k});
  if (work.routine == Routine::kGemv) {
    // A fixed split keeps each thread's share of a matrix in its own cache, which dynamic chunks do
    // not. So Innertile wins only where the matrix comes from memory, by adding many lines at once.
    return work.is_complex || work.sums_along_lines || work.m < 1024 || volume < 6 << 20;
  }
  if (work.IsTriangle()) return work.n < (work.is_complex ? 64 : 16);
  if (work.routine == Routine::kBatch && least < 8) return true;
  if (std::min(work.m, work.n) < 8 && work.k < 16 && work.k > 1) return true;
  if (least == 1) return volume < 1 << 21;
  return work.is_complex && least >= 16 && work.k > 32 && volume < 1 << 27;
}

inline bool IsFaster(Rival rival, const Work& work) {
  return rival == Rival::kTuned ? TunedIsFaster(work)
                                : rival == Rival::kReference && ReferenceIsFaster(work);
}

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_RIVAL_H_
