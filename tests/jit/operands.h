// Operands on guard pages for a compiled problem, and the scalar sums that it must give.
#ifndef INNERTILE_TESTS_JIT_OPERANDS_H_
#define INNERTILE_TESTS_JIT_OPERANDS_H_

#include <cstdint>
#include <vector>

#include "innertile/innertile_jit.hpp"
#include "support/element.h"
#include "support/guarded_buffer.h"
#include "support/random.h"

namespace innertile::test {

class Operands {
 public:
  Operands(const innertile_jit_problem& problem, int64_t m, int64_t n, int64_t k)
      : problem_(problem),
        sums_(IsInteger(problem.a_type)         ? INNERTILE_I32
              : problem.a_type == INNERTILE_F64 ? INNERTILE_F64
                                                : INNERTILE_F32),
        a_(m * k * SizeOf(problem.a_type)),
        b_(k * n * SizeOf(problem.b_type)),
        c_(m * n * SizeOf(sums_)),
        a_values_(Fill(a_, problem.a_type, 1)),
        b_values_(Fill(b_, problem.b_type, 2)) {
    call.m = m;
    call.n = n;
    call.k = k;
    call.a = a_.data();
    call.b = b_.data();
    call.c = c_.data();
  }

  [[nodiscard]] int64_t WrongResults() const {
    int64_t wrong = 0;
    for (int64_t at = 0; at < call.m * call.n; ++at) {
      const int64_t i = at / call.n;
      const int64_t j = at % call.n;
      double sum = 0;
      for (int64_t k = 0; k < call.k; ++k) {
        sum += a_values_[problem_.transpose_a != 0 ? k * call.m + i : i * call.k + k] *
               b_values_[problem_.transpose_b != 0 ? j * call.k + k : k * call.n + j];
      }
      wrong += Load(sums_, c_.data() + at * SizeOf(sums_)) == sum ? 0 : 1;
    }
    return wrong;
  }

  innertile_kernel_call call = innertile_kernel_call_init();

 private:
  static std::vector<double> Fill(const GuardedBuffer& buffer, innertile_type type, int seed) {
    Random random(seed);
    std::vector<double> values;
    for (size_t at = 0; at < buffer.size(); at += SizeOf(type)) {
      values.push_back(Round(type, static_cast<double>(random.Between(-100, 100))));
      Store(type, values.back(), buffer.data() + at);
    }
    return values;
  }

  innertile_jit_problem problem_;
  innertile_type sums_;
  GuardedBuffer a_;
  GuardedBuffer b_;
  GuardedBuffer c_;
  std::vector<double> a_values_;
  std::vector<double> b_values_;
};

inline innertile_jit_problem StaticProblem(int64_t m, int64_t n, int64_t k) {
  innertile_jit_problem problem = innertile_jit_problem_init();
  problem.m = m;
  problem.n = n;
  problem.k = k;
  return problem;
}

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_JIT_OPERANDS_H_
