// Runs the tests on the target that INNERTILE_TARGET names, or says why this CPU cannot.
#include <gtest/gtest.h>

#include <iostream>

#include "innertile/innertile.h"
#include "support/process.h"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;  // real-or-model looks for it
  testing::InitGoogleTest(&argc, argv);
  // A child asks, so that tests of first use find the library as it was loaded.
  const int probe = innertile::test::InForkedChild([] {
    if (innertile_target() != nullptr) return 0;
    std::cerr << "Skipped: " << innertile_last_error() << '\n';
    return kSkipped;
  });
  return probe != 0 ? probe : RUN_ALL_TESTS();
}
