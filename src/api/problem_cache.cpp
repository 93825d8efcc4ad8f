#include "api/problem_cache.h"

#include <array>
#include <bit>

#include "api/library.h"
#include "api/weights.h"
#include "runtime/threads/thread_owned.h"

namespace innertile {
namespace {

constexpr size_t kEntries = 8;

constexpr int kMostRank = 3;

// Every field that CheckProblem reads, and for a batch what they point to.
using Key = std::array<int64_t, 18>;
using BatchKey = std::array<std::array<int64_t, 4>, kMostRank>;

BatchKey BatchKeyOf(const innertile_problem& problem) {
  BatchKey key = {};
  for (int i = 0; i < problem.batch_rank; ++i) {
    const auto at = [i](const int64_t* values) { return values == nullptr ? 0 : values[i]; };
    key[i] = {problem.batch_shape[i], at(problem.a.batch_strides), at(problem.b.batch_strides),
              at(problem.c.batch_strides)};
  }
  return key;
}

Key KeyOf(const innertile_problem& problem) {
  const auto pair = [](int32_t high, int32_t low) {
    return int64_t{high} << 32 | static_cast<uint32_t>(low);
  };
  const bool packed = problem.weights != nullptr;
  const int32_t threads = TheLibrary().ThreadCount(problem.threads);
  const int32_t flags = (problem.scale == nullptr ? 0 : 1) | (problem.bias == nullptr ? 0 : 2) |
                        (packed ? 4 : 0) | problem.batch_rank << 3;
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
  std::array<BatchKey, kEntries> batch_keys;
  std::array<CheckedProblem, kEntries> problems;
  size_t last_used = 0;
  size_t last_filled = 0;
};

}  // namespace

const CheckedProblem* CheckThroughCache(const innertile_problem& problem) {
  if (problem.routing != nullptr || problem.parallel_for != nullptr) return nullptr;
  const int32_t rank = problem.batch_rank;
  if (rank != 0 && (rank < 0 || rank > kMostRank || problem.batch_shape == nullptr)) return nullptr;
  Cache* own = ThreadOwned<Cache>::Get();
  if (own == nullptr) return nullptr;
  const Key key = KeyOf(problem);
  for (size_t i = 0; i < kEntries; ++i) {
    const size_t entry = (own->last_used + i) % kEntries;
    if (!Same(own->keys[entry], key)) continue;
    if (rank != 0 && own->batch_keys[entry] != BatchKeyOf(problem)) continue;
    own->last_used = entry;
    return &own->problems[entry];
  }
  const size_t entry = own->last_used = own->last_filled = (own->last_filled + 1) % kEntries;
  own->keys[entry] = {};
  CheckProblem(problem, own->problems[entry]);
  own->keys[entry] = key;
  own->batch_keys[entry] = BatchKeyOf(problem);
  return &own->problems[entry];
}

}  // namespace innertile
