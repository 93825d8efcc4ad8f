// Users keep compiled objects, so one of each descriptor version is linked in here, and must run.
// They are never made again. Version 1 is what its release wrote for each architecture's baseline:
//
//   innertile-compile --types f32 --shape '?x24x?' --epilogue bias,relu --name stored_layer
#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>

#include "support/product.h"

extern "C" {
// NOLINTBEGIN(readability-identifier-naming): the object names these.
int stored_layer(const void* a, const void* b, void* c, const void* bias, int64_t m, int64_t k);
extern const innertile_kernel stored_layer_kernel;
// NOLINTEND(readability-identifier-naming)
}

namespace innertile::test {
namespace {

TEST(StoredObject, OfVersion1RunsOnOneThreadAndOnThePool) {
  int64_t version = 0;
  std::memcpy(&version, &stored_layer_kernel, sizeof version);
  ASSERT_EQ(version, 1);
  for (const Shape& shape : {Shape{3, 24, 5}, Shape{301, 24, 700}}) {
    Product product({.shape = shape, .bias = true, .activation = INNERTILE_ACTIVATION_RELU});
    const innertile_problem p = product.Start();
    EXPECT_EQ(stored_layer(p.a.data, p.b.data, p.c.data, p.bias, shape.m, shape.k), INNERTILE_OK);
    EXPECT_TRUE(product.IsRight());
  }
}

}  // namespace
}  // namespace innertile::test
