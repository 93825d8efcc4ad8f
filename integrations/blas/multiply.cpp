#include "multiply.h"

#include <atomic>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>

#include "host_threads.h"
#include "report.h"

namespace innertile::blas {
namespace {

std::atomic_flag has_warned;

template <typename Number>
Number NumberOf(double real, double imaginary) {
  if constexpr (kIsComplex<Number>)
    return Number(std::complex(real, imaginary));
  else
    return static_cast<Number>(real);
}

template <typename Number>
Number Read(const innertile_input& input, int64_t row, int64_t column, bool conjugates) {
  const int64_t index = row * input.row_stride + column * input.column_stride;
  if (input.type == INNERTILE_BF16) {
    return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(input.data)[index]} << 16);
  }
  const Number value = static_cast<const Number*>(input.data)[index];
  return conjugates ? NumberOf<Number>(std::real(value), -std::imag(value)) : value;
}

template <typename Number>
Number& At(const innertile_output& output, int64_t row, int64_t column) {
  return static_cast<Number*>(output.data)[row * output.row_stride + column * output.column_stride];
}

template <typename Visit>
void ForEachOutput(const innertile_problem& problem, const Visit& visit) {
  for (int64_t column = 0; column < problem.n; ++column) {
    const int64_t first = problem.triangle == INNERTILE_LOWER ? column : 0;
    const int64_t end = problem.triangle == INNERTILE_UPPER ? column + 1 : problem.m;
    for (int64_t row = first; row < end; ++row) visit(row, column);
  }
}

bool ReadsInputs(const innertile_problem& problem) {
  return problem.k > 0 && (problem.alpha != 0 || problem.alpha_imaginary != 0);
}

bool ReadsC(const innertile_problem& problem) {
  return problem.beta != 0 || problem.beta_imaginary != 0;
}

// BLAS forbids a C that overlaps A or B, but other libraries do not check, and programs do it.
template <typename Number>
bool TryThroughCopy(const innertile_problem& problem) {
  const std::unique_ptr<Number[]> copy(new (std::nothrow) Number[problem.m * problem.n]);
  if (copy == nullptr) return false;
  innertile_problem apart = problem;
  apart.c = {copy.get(), problem.c.type, 1, problem.m};
  const auto copy_c = [&](const innertile_output& from, const innertile_output& to) {
    ForEachOutput(problem, [&](int64_t row, int64_t column) {
      At<Number>(to, row, column) = At<Number>(from, row, column);
    });
  };
  if (ReadsC(problem)) copy_c(problem.c, apart.c);
  if (MatmulOnHostThreads(apart, {}) != INNERTILE_OK) return false;
  copy_c(apart.c, problem.c);
  return true;
}

// Needs neither memory nor kernels.
template <typename Number>
void MultiplyInLoops(const innertile_problem& problem) {
  const int64_t depth = ReadsInputs(problem) ? problem.k : 0;
  const auto alpha = NumberOf<Number>(problem.alpha, problem.alpha_imaginary);
  const auto beta = NumberOf<Number>(problem.beta, problem.beta_imaginary);
  ForEachOutput(problem, [&](int64_t row, int64_t column) {
    Number sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += Read<Number>(problem.a, row, k, problem.conjugate_a) *
             Read<Number>(problem.b, k, column, problem.conjugate_b);
    }
    Number& c = At<Number>(problem.c, row, column);
    const bool is_real = problem.real_diagonal != 0 && row == column;
    if (depth > 0) sum *= alpha;
    if (ReadsC(problem)) sum += beta * (is_real ? std::real(c) : c);
    c = is_real ? std::real(sum) : sum;
  });
}

void WarnOnce(const innertile_problem& problem, const char* substitute) {
  if (has_warned.test_and_set()) return;
  Complain("innertile: %s falls back on %s: %s\n", problem.name, substitute,
           innertile_last_error());
}

template <typename Number>
void Recover(const innertile_problem& problem, innertile_status status) {
  const bool has_data =
      problem.c.data != nullptr &&
      (!ReadsInputs(problem) || (problem.a.data != nullptr && problem.b.data != nullptr));
  if (!has_data) {
    Complain("innertile: %s: %s\n", problem.name, innertile_last_error());
    return;
  }
  if (status == INNERTILE_INVALID_ARGUMENT && TryThroughCopy<Number>(problem)) return;
  WarnOnce(problem, "slow loops");
  MultiplyInLoops<Number>(problem);
}

void Recover(const innertile_problem& problem, innertile_status status) {
  switch (problem.c.type) {
    case INNERTILE_F32:
      return Recover<float>(problem, status);
    case INNERTILE_F64:
      return Recover<double>(problem, status);
    case INNERTILE_C64:
      return Recover<std::complex<float>>(problem, status);
    default:
      return Recover<std::complex<double>>(problem, status);
  }
}

}  // namespace

bool Multiply(const innertile_problem& problem, const Lender& lender, bool may_give_up) {
  if (problem.m == 0 || problem.n == 0) return true;
  const innertile_status status = MatmulOnHostThreads(problem, lender);
  if (status == INNERTILE_OK) return true;
  if (may_give_up) {
    WarnOnce(problem, "the program's own BLAS");
    return false;
  }
  Recover(problem, status);
  return true;
}

void Multiply(const innertile_problem& first, const Batch& batch, const Lender& lender) {
  innertile_problem all = first;
  all.batch_rank = 1;
  all.batch_shape = &batch.count;
  all.a.batch_strides = &batch.a_stride;
  all.b.batch_strides = &batch.b_stride;
  all.c.batch_strides = &batch.c_stride;
  if (MatmulOnHostThreads(all, lender) == INNERTILE_OK) return;

  // Products that share memory still have a meaning when they are taken in order.
  const int64_t bytes = innertile_type_block_bytes(first.c.type);
  for (int64_t i = 0; i < batch.count; ++i) {
    innertile_problem one = first;
    one.a.data = static_cast<const std::byte*>(first.a.data) + i * batch.a_stride * bytes;
    one.b.data = static_cast<const std::byte*>(first.b.data) + i * batch.b_stride * bytes;
    one.c.data = static_cast<std::byte*>(first.c.data) + i * batch.c_stride * bytes;
    Multiply(one, lender);
  }
}

}  // namespace innertile::blas
