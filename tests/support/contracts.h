// Random products, held to the contracts of docs/guarantees.md.
#ifndef INNERTILE_TESTS_SUPPORT_CONTRACTS_H_
#define INNERTILE_TESTS_SUPPORT_CONTRACTS_H_

#include <gtest/gtest.h>

#include <functional>

#include "support/case.h"
#include "support/choices.h"

namespace innertile::test {

Layout AnyLayout(Choices& choose, bool input);

// Spoils one field. The call must be refused by that field's name, and leave C as it was.
testing::AssertionResult RefusesAnySpoiledField(Choices& choose, innertile_problem problem, Way way,
                                                const std::function<bool()>& c_is_untouched);

// Whether the plan can be shown, on one line.
testing::AssertionResult ShowsItsPlan(const innertile_problem& problem);

// Over types, shape, strides, alignment, batch, epilogue, packing, threads and the way in.
testing::AssertionResult AnyDenseProductKeepsTheContracts(Choices& choose);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_CONTRACTS_H_
