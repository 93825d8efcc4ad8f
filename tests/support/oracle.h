// The right answer, by the formula in innertile.h and three plain loops.
#ifndef INNERTILE_TESTS_SUPPORT_ORACLE_H_
#define INNERTILE_TESTS_SUPPORT_ORACLE_H_

#include <vector>

#include "innertile/innertile.h"
#include "support/case.h"

namespace innertile::test {

// Row-major, with one matrix for each of the batch. The last four are read if the case has them.
struct OracleInputs {
  std::vector<double> a;
  std::vector<double> b;
  std::vector<double> c;
  std::vector<double> scale;
  std::vector<double> bias;
  std::vector<double> gate;
  std::vector<double> residual;
};

// The values that an element of C may take. Both are NaN where it must be NaN.
struct Interval {
  double low;
  double high;

  [[nodiscard]] bool Holds(double value) const;
};

std::vector<Interval> Expect(const Case& spec, const OracleInputs& inputs);

long double Activate(innertile_activation activation, long double x);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_ORACLE_H_
