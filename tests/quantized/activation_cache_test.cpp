// Weights that multiply the same A may share its quantized form.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "quantized/layer.h"
#include "support/product.h"

namespace innertile::test {
namespace {

constexpr int64_t kK = 768;
constexpr int64_t kN = 70;

size_t CacheSize(const innertile_problem& problem) {
  size_t bytes = 0;
  EXPECT_TRUE(Succeeded(innertile_activation_cache_size(&problem, &bytes)));
  return bytes;
}

innertile_problem With(const GuardedBuffer& cache, innertile_problem problem) {
  problem.activation_cache = cache.data();
  problem.activation_cache_size = cache.size();
  return problem;
}

// The cache is sized for one format and the largest M. Formats differ in their activation blocks.
TEST(ActivationCache, ChangesNoBitsWhateverTheFormatsThatShareIt) {
  std::vector<Format> formats = QuantizedFormats();
  formats.insert(formats.end(), {kF16, kQ41});
  for (const int64_t m : {1, 29}) {
    const Tensor a = RandomTensor(INNERTILE_F32, 29, kK);
    const GuardedBuffer cache(
        CacheSize(Layer(kQ6K, kK, kN).Times(29, a, Tensor(INNERTILE_F32, 29, kN))));
    innertile_activation_cache_clear(cache.data());
    size_t turn = 0;
    for (const Format& format : formats) {
      const int64_t n = 1 + (turn * 23 % 150);
      Layer layer(format, kK, n);
      Tensor c(INNERTILE_F32, m, n);
      const innertile_problem problem = layer.Times(m, a, c);
      const Bytes expected = FiniteResult(problem, c);
      for (int use = 0; use < 2; ++use) {
        const Way way = kWays[turn++ % kWays.size()];
        EXPECT_TRUE(SameBits(FiniteResult(With(cache, problem), c, way), expected))
            << format << ", M = " << m << " by " << way;
      }
    }
  }
}

TEST(ActivationCache, IsReadUntilItIsCleared) {
  Layer layer(kQ4K, kK, kN);
  Tensor a = RandomTensor(INNERTILE_F32, 29, kK);
  Tensor c(INNERTILE_F32, 29, kN);
  const innertile_problem plain = layer.Times(29, a, c);
  const GuardedBuffer cache(CacheSize(plain), Edge::kStart);
  innertile_activation_cache_clear(cache.data());
  const Bytes first = FiniteResult(With(cache, plain), c);

  a.Fill(1);
  const Bytes second = FiniteResult(plain, c);
  ASSERT_FALSE(SameBits(second, first));
  EXPECT_TRUE(SameBits(FiniteResult(With(cache, plain), c), first));
  innertile_activation_cache_clear(cache.data());
  EXPECT_TRUE(SameBits(FiniteResult(With(cache, plain), c), second));
}

// Each job is prepared first, and other products use the cache before it runs, if it ever does.
TEST(ActivationCache, IsNeitherMarkedNorTrustedByPreparingAJob) {
  Layer layer(kQ4K, kK, kN);
  const Tensor a = RandomTensor(INNERTILE_F32, 3, kK);
  Tensor other(INNERTILE_F32, 3, kK);
  other.Fill(1);
  Tensor c(INNERTILE_F32, 3, kN);
  const Bytes expected = FiniteResult(layer.Times(3, a, c), c);
  const GuardedBuffer cache(CacheSize(layer.Times(3, a, c)));
  const innertile_problem problem = With(cache, layer.Times(3, a, c));
  size_t bytes = 0;
  ASSERT_TRUE(Succeeded(innertile_job_size(&problem, &bytes)));
  const GuardedBuffer scratch(bytes);
  innertile_job* job = nullptr;

  innertile_activation_cache_clear(cache.data());
  ASSERT_TRUE(Succeeded(innertile_job_prepare(&problem, scratch.data(), bytes, &job)));
  EXPECT_TRUE(SameBits(FiniteResult(problem, c), expected));

  ASSERT_TRUE(Succeeded(innertile_job_prepare(&problem, scratch.data(), bytes, &job)));
  ASSERT_FALSE(SameBits(FiniteResult(With(cache, layer.Times(3, other, c)), c), expected));
  innertile_job_work(job);
  EXPECT_TRUE(SameBits(c.Bits(), expected));
}

TEST(ActivationCache, OneThatHoldsAnOperandIsRefused) {
  Layer layer(kQ4K, kK, kN);
  const Tensor a = RandomTensor(INNERTILE_F32, 1, kK);
  const Tensor c(INNERTILE_F32, 1, kN);
  innertile_problem problem = layer.Times(1, a, c);
  const GuardedBuffer cache(CacheSize(problem));
  problem.c.data = cache.data();
  EXPECT_TRUE(Refused(Multiply(With(cache, problem)), "activation_cache"));
}

TEST(ActivationCache, OneThatIsTooSmallIsRefused) {
  Layer layer(kQ4K, kK, kN);
  const Tensor a = RandomTensor(INNERTILE_F32, 29, kK);
  const Tensor c(INNERTILE_F32, 29, kN);
  const Bytes before = c.Bits();
  const GuardedBuffer cache(1024);
  innertile_activation_cache_clear(cache.data());
  EXPECT_TRUE(Refused(Multiply(With(cache, layer.Times(29, a, c))), "activation_cache_size"));
  EXPECT_TRUE(SameBits(c.Bits(), before));
}

}  // namespace
}  // namespace innertile::test
