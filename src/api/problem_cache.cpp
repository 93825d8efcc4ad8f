#include "api/problem_cache.h"

#include <array>
#include <bit>

#include "api/checked_output.h"
#include "api/library.h"
#include "api/weights.h"
#include "runtime/threads/thread_owned.h"

namespace innertile {
namespace {

constexpr size_t kEntries = 8;

constexpr int kMostRank = 3;

// The keys hold every field that CheckProblem reads, and what they point to. Most problems need
// only the first.
using Key = std::array<int64_t, 18>;
struct RareKey {
  std::array<std::array<int64_t, 4>, kMostRank> batch;
  ForMatrixSteps<std::array<int64_t, 4 + kMostRank>> matrices;

  bool operator==(const RareKey&) const = default;
};

int64_t At(const int64_t* values, int i) { return values == nullptr ? 0 : values[i]; }

RareKey RareKeyOf(const innertile_problem& problem) {
  RareKey key = {};
  for (int i = 0; i < problem.batch_rank; ++i) {
    key.batch[i] = {problem.batch_shape[i], At(problem.a.batch_strides, i),
                    At(problem.b.batch_strides, i), At(problem.c.batch_strides, i)};
  }
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    const innertile_input& matrix = MatrixOf(problem, step);
    if (matrix.data == nullptr) continue;
    key.matrices[step] = {1, matrix.type, matrix.row_stride, matrix.column_stride};
    for (int i = 0; i < problem.batch_rank; ++i)
      key.matrices[step][4 + i] = At(matrix.batch_strides, i);
  }
  return key;
}

// This is out of line, so that problems which do not need it have the registers to themselves.
[[gnu::noinline]] bool HasRareKey(const innertile_problem& problem, const RareKey& key) {
  return RareKeyOf(problem) == key;
}

Key KeyOf(const innertile_problem& problem, bool has_matrices) {
  const auto pair = [](int32_t high, int32_t low) {
    return int64_t{high} << 32 | static_cast<uint32_t>(low);
  };
  const bool packed = problem.weights != nullptr;
  const int32_t threads = TheLibrary().ThreadCount(problem.threads);
  const int32_t flags = (problem.scale == nullptr ? 0 : 1) | (problem.bias == nullptr ? 0 : 2) |
                        (packed ? 4 : 0) | (has_matrices ? 8 : 0) | problem.batch_rank << 4;
  return {problem.m,
          problem.n,
          problem.k,
          problem.a.row_stride,
          problem.a.column_stride,
          packed ? static_cast<int64_t>(problem.weights->serial) : problem.b.row_stride,
          problem.b.column_stride,
          problem.c.row_stride,
          problem.c.column_stride,
          std::bit_cast<int64_t>(problem.alpha),
          std::bit_cast<int64_t>(problem.beta),
          std::bit_cast<int64_t>(problem.alpha_imaginary),
          std::bit_cast<int64_t>(problem.beta_imaginary),
          pair(problem.conjugate_a, problem.conjugate_b),
          pair(problem.triangle, problem.real_diagonal),
          pair(problem.a.type, problem.b.type),
          pair(problem.c.type, problem.activation),
          pair(threads, flags)};
}

bool Same(const Key& first, const Key& second) {
  int64_t difference = 0;
  for (size_t i = 0; i < first.size(); ++i) difference |= first[i] ^ second[i];
  return difference == 0;
}

struct Cache {
  std::array<Key, kEntries> keys = {};  // no problem's key is all zeros
  std::array<RareKey, kEntries> rare_keys;
  std::array<CheckedProblem, kEntries> problems;
  size_t last_used = 0;
  size_t last_filled = 0;
};

}  // namespace

const CheckedProblem* CheckThroughCache(const innertile_problem& problem) {
  if (problem.routing != nullptr) return nullptr;
  const int32_t rank = problem.batch_rank;
  if (rank != 0 && (rank < 0 || rank > kMostRank || problem.batch_shape == nullptr)) return nullptr;
  Cache* own = ThreadOwned<Cache>::Get();
  if (own == nullptr) return nullptr;
  const bool has_matrices = HasMatrices(problem);
  const Key key = KeyOf(problem, has_matrices);
  for (size_t i = 0; i < kEntries; ++i) {
    const size_t entry = (own->last_used + i) % kEntries;
    if (!Same(own->keys[entry], key)) continue;
    if ((rank != 0 || has_matrices) && !HasRareKey(problem, own->rare_keys[entry])) continue;
    own->last_used = entry;
    return &own->problems[entry];
  }
  const size_t entry = own->last_used = own->last_filled = (own->last_filled + 1) % kEntries;
  own->keys[entry] = {};
  CheckProblem(problem, own->problems[entry]);
  own->keys[entry] = key;
  own->rare_keys[entry] = RareKeyOf(problem);
  return &own->problems[entry];
}

}  // namespace innertile
