// A small stack is enough, also for the first call of the process.
#include <gtest/gtest.h>

#include <cstddef>

#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

void MultiplyEverything() {
  for (const Types& types : KernelTypes()) {
    for (const Shape& shape : {Shape{100, 150, 300}, Shape{3, 5, 7}, Shape{30, 30, 30},
                               Shape{1, 70, 2500}, Shape{70, 1, 2500}, Shape{2, 3, 40000}}) {
      for (const int bits : {0, 2, 5}) {
        const Case spec = {.types = types, .shape = shape, .packed = bits == 5, .threads = 2};
        EXPECT_TRUE(Verify(WithTransposes(WithEpilogue(spec), bits)));
      }
    }
  }
}

TEST(Stack, Of128KiBIsEnough) {
  if (IsSanitized()) GTEST_SKIP() << "sanitizers enlarge stack frames";
  InFreshProcess([] { OnAStackOf(size_t{128} * 1024, MultiplyEverything); });
}

}  // namespace
}  // namespace innertile::test
