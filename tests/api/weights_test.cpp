// Packed weights: lossless, in anyone's memory, and with one answer for a row at every M.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "support/element.h"
#include "support/process.h"
#include "support/product.h"
#include "support/random.h"

namespace innertile::test {
namespace {

using Packed = TypesTest;
INSTANTIATE_TEST_SUITE_P(, Packed, testing::ValuesIn(KernelTypes()),
                         testing::PrintToStringParamName());

// Any bits at all, NaN payloads among them.
void FillWithRandomBits(Tensor& tensor) {
  Random random(1);
  Bytes bits = tensor.Bits();
  std::ranges::generate(bits, [&] { return static_cast<std::byte>(random.Bits()); });
  tensor.SetBits(bits);
}

// B as [matrices][N][K].
Bytes ColumnBits(const Product& product) {
  Bytes bits;
  for (int64_t matrix = 0; matrix < product.b.stored_matrices(); ++matrix) {
    for (int64_t column = 0; column < product.spec.shape.n; ++column) {
      for (int64_t row = 0; row < product.spec.shape.k; ++row) {
        const std::byte* element = product.b.Address(row, column, matrix);
        bits.insert(bits.end(), element, element + SizeOf(product.spec.types.b));
      }
    }
  }
  return bits;
}

TEST_P(Packed, UnpackBitForBitWithoutTheirSource) {
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{1, 131, 67}, Shape{1, 5, 2051}}) {
    for (const Layout& layout : {Layout{}, Layout{.transposed = true, .edge = Edge::kStart},
                                 Layout{.step = 2, .row_sign = -1, .misalign = 1}}) {
      Product product({.types = GetParam(), .shape = shape, .b = layout, .batch = {3}});
      FillWithRandomBits(product.b);
      const Bytes expected = ColumnBits(product);
      const PackedWeights weights = Pack(product.Packing());
      product.b.Fill(0);
      const GuardedBuffer out(expected.size(), layout.edge);
      ASSERT_TRUE(Succeeded(innertile_unpack(weights.get(), out.data(), out.size(), nullptr)));
      EXPECT_TRUE(SameBits({out.data(), out.data() + out.size()}, expected)) << product.spec;
    }
  }
}

// The memory starts as poison, so padding that packing leaves unwritten shows in the result.
TEST_P(Packed, InTheCallersMemory) {
  for (const Shape& shape : PlanShapes()) {
    for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
      Product product({.types = GetParam(), .shape = shape, .batch = {2}, .packed = true});
      innertile_packing packing = product.Packing();
      ASSERT_TRUE(Succeeded(innertile_packed_size(&packing, &packing.memory_size)));
      const size_t misalign = edge == Edge::kStart ? 1 : 0;
      const GuardedBuffer memory(packing.memory_size + misalign, edge);
      packing.memory = memory.data() + misalign;
      product.weights = Pack(packing);
      EXPECT_TRUE(product.Verify());
      product.weights.reset();
      EXPECT_LT(std::count(memory.data(), memory.data() + memory.size(), kPoison), memory.size());
    }
  }
}

TEST_P(Packed, ByAnyThreads) {
  for (const int32_t threads : {1, 7}) {
    for (const innertile_parallel_for lender : {innertile_parallel_for{}, &SpawnThreads}) {
      Product product({.types = GetParam(), .shape = {2, 333, 777}, .batch = {2}, .packed = true});
      innertile_packing packing = product.Packing();
      packing.threads = threads;
      packing.parallel_for = lender;
      product.weights = Pack(packing);
      EXPECT_TRUE(product.Verify()) << "packed by " << threads;
    }
  }
}

// Runs the rows in groups of several sizes, and compares them with one run of them all.
void ExpectRowsIndependent(const Case& spec) {
  Product product(spec);
  const Bytes together = product.ResultBits();
  ASSERT_TRUE(product.IsRight());
  for (const int64_t group : {1, 2, 5, 13}) {
    innertile_problem problem = product.Start();
    for (int64_t row = 0; row < spec.shape.m; row += group) {
      problem.m = std::min(group, spec.shape.m - row);
      problem.a.data = product.a.Address(row, 0);
      problem.c.data = product.c.Address(row, 0);
      ASSERT_TRUE(Succeeded(Multiply(problem)));
    }
    ASSERT_TRUE(SameBits(product.c.Bits(), together)) << "in groups of " << group << ": " << spec;
  }
}

TEST(EmptyWeights, TakeNoTimeHoweverMany) {
  innertile_packing packing = innertile_packing_init();
  packing.b.type = INNERTILE_F32;
  packing.n = 1;
  packing.matrices = int64_t{1} << 40;
  const auto pack_and_unpack = [&] {
    return innertile_unpack(Pack(packing).get(), nullptr, 0, nullptr);
  };
  packing.threads = 1;
  EXPECT_EQ(Aside(pack_and_unpack), INNERTILE_OK);
}

TEST(PackedRows, HaveTheSameBitsAloneAndInABatch) {
  for (const Types& types : AllTypes()) {
    // An f32 C shows every difference that a narrower one would.
    if (types.c != INNERTILE_F32 && types.c != INNERTILE_F64) continue;
    for (const Shape& shape : {Shape{29, 131, 67}, Shape{29, 1, 300}, Shape{15, 33, 2500},
                               Shape{6, 3, 40001}, Shape{150, 70, 130}}) {
      Case spec = {
          .types = types, .shape = shape, .packed = true, .threads = 3, .values = Values::kRandom};
      ExpectRowsIndependent(spec);
      spec = WithEpilogue(spec);
      spec.alpha = 0.1;
      spec.beta = 0.7;
      spec.activation = INNERTILE_ACTIVATION_GELU;
      ExpectRowsIndependent(WithTransposes(spec, shape.m == 29 ? 5 : 0));
    }
  }
}

}  // namespace
}  // namespace innertile::test
