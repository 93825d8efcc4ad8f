// Packing quantized weights: what it costs, what it keeps and what it refuses.
#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>

#include "quantized/layer.h"
#include "support/process.h"
#include "support/product.h"

namespace innertile::test {
namespace {

using Packing = FormatTest;
INSTANTIATE_TEST_SUITE_P(, Packing, testing::ValuesIn(BlockFormats()),
                         testing::PrintToStringParamName());

innertile_status TryToPack(const innertile_packing& packing) {
  innertile_weights* weights = nullptr;
  const innertile_status status = innertile_pack(&packing, &weights);
  innertile_weights_free(weights);
  return status;
}

Bytes Unpack(const innertile_weights* weights, size_t bytes, float* scale = nullptr) {
  const GuardedBuffer out(bytes);
  EXPECT_TRUE(Succeeded(innertile_unpack(weights, out.data(), bytes, scale)));
  return {out.data(), out.data() + bytes};
}

Bytes SourceOf(const Layer& layer) {
  return {layer.source.data(), layer.source.data() + layer.source.size()};
}

TEST_P(Packing, TheFormatHasItsNameAndSizes) {
  std::string name = GetParam().name;
  EXPECT_STREQ(innertile_type_name(GetParam().type), name.c_str());
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  EXPECT_EQ(innertile_type_from_name(name.c_str()), GetParam().type);
  EXPECT_EQ(innertile_type_block_values(GetParam().type), GetParam().block_values);
  EXPECT_EQ(innertile_type_block_bytes(GetParam().type), GetParam().block_bytes);
}

TEST_P(Packing, AddsAtMostThreePercent) {
  for (const int64_t n : {64, 192, 1024}) {
    for (const int64_t blocks : {1, 3, 16}) {
      const Layer layer(GetParam(), blocks * GetParam().block_values, n, 2);
      const innertile_packing packing = layer.Packing();
      size_t bytes = 0;
      ASSERT_TRUE(Succeeded(innertile_packed_size(&packing, &bytes)));
      // Whatever its size, each of the two matrices may end in three spare blocks of 32 columns.
      const size_t spare = (size_t{2} * 3 * 32 * GetParam().block_bytes) + 1024;
      EXPECT_LE(bytes, (layer.source.size() * 103 / 100) + (n * blocks < 1024 ? spare : 0))
          << n << " runs of " << blocks;
    }
  }
}

TEST_P(Packing, StaysInsideItsGuardsAndLeavesItsSource) {
  for (const int64_t n : {1, 15, 17, 65}) {
    for (const Edge edge : {Edge::kEnd, Edge::kStart}) {
      Layer layer(GetParam(), 3 * GetParam().block_values, n, 2, edge);
      const Bytes source = SourceOf(layer);
      EXPECT_TRUE(SameBits(Unpack(layer.Packed(), source.size()), source)) << "N = " << n;
      EXPECT_TRUE(SameBits(SourceOf(layer), source));
    }
  }
}

TEST_P(Packing, ByLentThreads) {
  const Layer layer(GetParam(), 1024, 300, 3);
  innertile_packing packing = layer.Packing();
  packing.threads = 5;
  packing.parallel_for = SpawnThreads;
  EXPECT_TRUE(SameBits(Unpack(Pack(packing).get(), layer.source.size()), SourceOf(layer)));
}

TEST_P(Packing, RefusesAKThatIsNoMultipleOfTheBlock) {
  const Layer layer(GetParam(), 512, 4);
  innertile_packing packing = layer.Packing();
  packing.k -= GetParam().block_values / 2;
  EXPECT_TRUE(Refused(TryToPack(packing), "k"));
  EXPECT_TRUE(Refused(TryToPack(packing), std::to_string(GetParam().block_values)));
}

TEST_P(Packing, IsTheOnlyWayInForABlockFormat) {
  Product product({.shape = {2, 4, 256}});
  innertile_problem problem = product.Start();
  problem.b.type = GetParam().type;
  EXPECT_TRUE(Refused(Multiply(problem), "b.type"));
  EXPECT_TRUE(Refused(Multiply(problem), "innertile_pack"));
  problem = product.Start();
  problem.a.type = GetParam().type;
  EXPECT_TRUE(Refused(Multiply(problem), "a.type"));
  EXPECT_TRUE(product.IsUntouched());
}

TEST(QuantizedWeights, AnUnknownFormatIsRefused) {
  const Layer layer(kQ4K, 256, 4);
  innertile_packing packing = layer.Packing();
  packing.b.type = 256 + 15;  // Q8_K, which ggml keeps for activations
  EXPECT_TRUE(Refused(TryToPack(packing), "b.type"));
}

TEST(QuantizedWeights, RefuseOtherActivationsAndResults) {
  for (const Format& format : {kQ4K, kScaledI8}) {
    Layer layer(format, 256, 4);
    for (const innertile_type type : {INNERTILE_I8, INNERTILE_I32, INNERTILE_F64}) {
      const Tensor a(INNERTILE_F32, 1, 256);
      const Tensor c(INNERTILE_F32, 1, 4);
      EXPECT_TRUE(Refused(Multiply(layer.Times(1, Tensor(type, 1, 256), c)), "a.type"));
      EXPECT_TRUE(Refused(Multiply(layer.Times(1, a, Tensor(type, 1, 4))), "c.type"));
    }
  }
}

TEST(QuantizedWeights, ScaledI8UnpacksWithOrWithoutItsScales) {
  Layer layer(kScaledI8, 77, 35, 2);
  const Tensor scales(INNERTILE_F32, 2, 35);
  auto* out = static_cast<float*>(scales.Output().data);
  EXPECT_TRUE(SameBits(Unpack(layer.Packed(), layer.source.size(), out), SourceOf(layer)));
  EXPECT_TRUE(SameBits(scales.Bits(), layer.scales.Bits()));
  EXPECT_TRUE(SameBits(Unpack(layer.Packed(), layer.source.size()), SourceOf(layer)));
}

TEST(ProcessPacking, NeverHoldsASecondCopy) {
  if (IsSanitized()) GTEST_SKIP() << "sanitizers add shadow memory";
  InFreshProcess([] {
    const Layer layer(kQ4K, 8192, 16384);
    const int64_t before = ProcessStatus("VmRSS");
    const PackedWeights weights = Pack(layer.Packing());
    EXPECT_LT((ProcessStatus("VmHWM") - before) * 1024, layer.source.size() * 11 / 10);
  });
}

}  // namespace
}  // namespace innertile::test
