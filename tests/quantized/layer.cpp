#include "quantized/layer.h"

#include <algorithm>
#include <cmath>

#include "support/element.h"
#include "support/random.h"

namespace innertile::test {
namespace {

void FillBlock(const Format& format, Random& random, std::byte* block) {
  if (format.block_values == 1 && format.type != INNERTILE_I8) {
    Store(format.type, random.Real(), block);
    return;
  }
  // Every f16 scale lies at an even offset, and is finite without the top bit of its exponent.
  for (int64_t i = 0; i < format.block_bytes; ++i) {
    block[i] = static_cast<std::byte>(random.Bits() & (i % 2 == 1 ? 0xBF : 0xFF));
  }
  if (format.type == INNERTILE_MXFP4) block[0] = static_cast<std::byte>(random.Between(120, 130));
}

}  // namespace

std::vector<Format> BlockFormats() {
  return {{INNERTILE_Q4_0, "q4_0", 32, 18},
          kQ41,
          {INNERTILE_Q5_0, "q5_0", 32, 22},
          {INNERTILE_Q5_1, "q5_1", 32, 24},
          kQ80,
          {INNERTILE_IQ4_NL, "iq4_nl", 32, 18},
          kMxfp4,
          {INNERTILE_Q2_K, "q2_k", 256, 84},
          {INNERTILE_Q3_K, "q3_k", 256, 110},
          kQ4K,
          {INNERTILE_Q5_K, "q5_k", 256, 176},
          kQ6K,
          {INNERTILE_IQ4_XS, "iq4_xs", 256, 136},
          {INNERTILE_IQ3_S, "iq3_s", 256, 110},
          {INNERTILE_IQ3_XXS, "iq3_xxs", 256, 98},
          {INNERTILE_IQ2_S, "iq2_s", 256, 82},
          {INNERTILE_IQ2_XS, "iq2_xs", 256, 74},
          {INNERTILE_IQ2_XXS, "iq2_xxs", 256, 66},
          {INNERTILE_IQ1_M, "iq1_m", 256, 56},
          {INNERTILE_IQ1_S, "iq1_s", 256, 50},
          {INNERTILE_TQ2_0, "tq2_0", 256, 66},
          {INNERTILE_TQ1_0, "tq1_0", 256, 54},
          {INNERTILE_NVFP4, "nvfp4", 64, 36},
          {INNERTILE_Q2_0, "q2_0", 64, 18},
          {INNERTILE_Q1_0, "q1_0", 128, 18}};
}

std::vector<Format> QuantizedFormats() {
  std::vector<Format> formats = BlockFormats();
  formats.push_back(kScaledI8);
  return formats;
}

std::ostream& operator<<(std::ostream& out, const Format& format) { return out << format.name; }

Layer::Layer(const Format& format, int64_t k, int64_t n, int64_t matrices, Edge edge)
    : source(matrices * n * (k / format.block_values) * format.block_bytes, edge),
      scales(RandomTensor(INNERTILE_F32, matrices, n, {.edge = edge})),
      format_(format),
      k_(k),
      n_(n),
      matrices_(matrices),
      edge_(edge) {
  Random random(format.type);
  for (size_t offset = 0; offset < source.size(); offset += format.block_bytes) {
    FillBlock(format, random, source.data() + offset);
  }
}

innertile_packing Layer::Packing() const {
  const int64_t run =
      format_.block_values == 1 ? k_ : k_ / format_.block_values * format_.block_bytes;
  innertile_packing packing = innertile_packing_init();
  packing.k = k_;
  packing.n = n_;
  packing.b = {source.data(), format_.type, 1, run};
  packing.matrices = matrices_;
  packing.matrix_stride = n_ * run;
  if (format_.type == INNERTILE_I8) packing.scale = static_cast<const float*>(scales.Input().data);
  return packing;
}

PackedWeights Layer::PackOne(int64_t matrix) const {
  innertile_packing packing = Packing();
  packing.matrices = 1;
  packing.b.data = source.data() + (source.size() / matrices_ * matrix);
  if (packing.scale != nullptr) packing.scale += matrix * n_;
  return Pack(packing);
}

const innertile_weights* Layer::Packed() {
  if (weights_ == nullptr) {
    innertile_packing packing = Packing();
    EXPECT_TRUE(Succeeded(innertile_packed_size(&packing, &packing.memory_size)));
    memory_ = std::make_unique<GuardedBuffer>(packing.memory_size, edge_);
    packing.memory = memory_->data();
    weights_ = Pack(packing);
  }
  return weights_.get();
}

innertile_problem Layer::Times(int64_t m, const Tensor& a, const Tensor& c) {
  innertile_problem problem = innertile_problem_init();
  problem.m = m;
  problem.n = n_;
  problem.k = k_;
  problem.a = a.Input();
  problem.c = c.Output();
  problem.weights = Packed();
  return problem;
}

Tensor RandomTensor(innertile_type type, int64_t rows, int64_t columns, const Layout& layout,
                    uint64_t seed) {
  Tensor tensor(type, rows, columns, layout);
  Random random(seed);
  tensor.Generate([&] { return random.Real(); });
  return tensor;
}

Bytes FiniteResult(const innertile_problem& problem, Tensor& c, Way way) {
  c.Fill(std::nan(""));
  EXPECT_TRUE(Succeeded(Multiply(problem, way))) << "by " << way;
  EXPECT_TRUE(std::ranges::all_of(c.Values(), [](double x) { return std::isfinite(x); }))
      << problem.m << 'x' << problem.n << 'x' << problem.k << " by " << way;
  EXPECT_TRUE(c.GapsAreIntact());
  return c.Bits();
}

}  // namespace innertile::test
