#include "multiply.h"

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdio>
#include <memory>
#include <new>

#include "host_threads.h"

namespace innertile::blas {
namespace {

std::atomic_flag has_warned;

template <typename Real>
Real Read(const innertile_input& input, int64_t row, int64_t column) {
  const int64_t index = row * input.row_stride + column * input.column_stride;
  if (input.type != INNERTILE_BF16) return static_cast<const Real*>(input.data)[index];
  return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(input.data)[index]} << 16);
}

template <typename Real>
Real& At(const innertile_output& output, int64_t row, int64_t column) {
  return static_cast<Real*>(output.data)[row * output.row_stride + column * output.column_stride];
}

template <typename Visit>
void ForEachOutput(const innertile_problem& problem, const Visit& visit) {
  for (int64_t column = 0; column < problem.n; ++column) {
    for (int64_t row = 0; row < problem.m; ++row) visit(row, column);
  }
}

// BLAS forbids a C that overlaps A or B, but other libraries do not check, and programs do it.
template <typename Real>
bool TryThroughCopy(const innertile_problem& problem) {
  const std::unique_ptr<Real[]> copy(new (std::nothrow) Real[problem.m * problem.n]);
  if (copy == nullptr) return false;
  innertile_problem apart = problem;
  apart.c = {copy.get(), problem.c.type, 1, problem.m};
  const auto copy_c = [&](const innertile_output& from, const innertile_output& to) {
    ForEachOutput(problem, [&](int64_t row, int64_t column) {
      At<Real>(to, row, column) = At<Real>(from, row, column);
    });
  };
  if (problem.beta != 0) copy_c(problem.c, apart.c);
  if (MatmulOnHostThreads(apart) != INNERTILE_OK) return false;
  copy_c(apart.c, problem.c);
  return true;
}

// Needs neither memory nor kernels.
template <typename Real>
void MultiplyInLoops(const innertile_problem& problem) {
  const int64_t depth = problem.alpha == 0 ? 0 : problem.k;
  ForEachOutput(problem, [&](int64_t row, int64_t column) {
    Real sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += Read<Real>(problem.a, row, k) * Read<Real>(problem.b, k, column);
    }
    Real& c = At<Real>(problem.c, row, column);
    c = (depth == 0 ? 0 : problem.alpha * sum) + (problem.beta == 0 ? 0 : problem.beta * c);
  });
}

template <typename Real>
void Recover(const innertile_problem& problem, innertile_status status) {
  const bool reads = problem.alpha != 0 && problem.k > 0;
  const bool has_data = problem.c.data != nullptr &&
                        (!reads || (problem.a.data != nullptr && problem.b.data != nullptr));
  if (!has_data) {
    std::fprintf(stderr, "innertile: %s: %s\n", problem.name, innertile_last_error());
    return;
  }
  if (status == INNERTILE_INVALID_ARGUMENT && TryThroughCopy<Real>(problem)) return;
  if (!has_warned.test_and_set()) {
    std::fprintf(stderr, "innertile: %s falls back on slow loops: %s\n", problem.name,
                 innertile_last_error());
  }
  MultiplyInLoops<Real>(problem);
}

}  // namespace

void Multiply(const innertile_problem& problem) {
  if (problem.m == 0 || problem.n == 0) return;
  const innertile_status status = MatmulOnHostThreads(problem);
  if (status == INNERTILE_OK) return;
  (problem.c.type == INNERTILE_F64 ? Recover<double> : Recover<float>)(problem, status);
}

void Multiply(const innertile_problem& first, const Batch& batch) {
  innertile_problem all = first;
  all.batch_rank = 1;
  all.batch_shape = &batch.count;
  all.a.batch_strides = &batch.a_stride;
  all.b.batch_strides = &batch.b_stride;
  all.c.batch_strides = &batch.c_stride;
  if (MatmulOnHostThreads(all) == INNERTILE_OK) return;

  // Products that share memory still have a meaning when they are taken in order.
  const int64_t bytes = innertile_type_block_bytes(first.c.type);
  for (int64_t i = 0; i < batch.count; ++i) {
    innertile_problem one = first;
    one.a.data = static_cast<const std::byte*>(first.a.data) + i * batch.a_stride * bytes;
    one.b.data = static_cast<const std::byte*>(first.b.data) + i * batch.b_stride * bytes;
    one.c.data = static_cast<std::byte*>(first.c.data) + i * batch.c_stride * bytes;
    Multiply(one);
  }
}

}  // namespace innertile::blas
