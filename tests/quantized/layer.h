// Random weights that take floating-point activations, with both their source and their packed
// form between guard pages. Nothing here dequantizes: the Python tests hold the values to gguf's.
#ifndef INNERTILE_TESTS_QUANTIZED_LAYER_H_
#define INNERTILE_TESTS_QUANTIZED_LAYER_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <ostream>
#include <vector>

#include "innertile/innertile.h"
#include "support/guarded_buffer.h"
#include "support/tensor.h"
#include "support/ways.h"

namespace innertile::test {

struct Format {
  innertile_type type;
  const char* name;
  int64_t block_values;
  int64_t block_bytes;
};

inline constexpr Format kQ41 = {INNERTILE_Q4_1, "q4_1", 32, 20};
inline constexpr Format kQ80 = {INNERTILE_Q8_0, "q8_0", 32, 34};
inline constexpr Format kQ4K = {INNERTILE_Q4_K, "q4_k", 256, 144};
inline constexpr Format kQ6K = {INNERTILE_Q6_K, "q6_k", 256, 210};
inline constexpr Format kMxfp4 = {INNERTILE_MXFP4, "mxfp4", 32, 17};
inline constexpr Format kScaledI8 = {INNERTILE_I8, "i8", 1, 1};
inline constexpr Format kF32 = {INNERTILE_F32, "f32", 1, 4};
inline constexpr Format kF16 = {INNERTILE_F16, "f16", 1, 2};
inline constexpr Format kF8 = {INNERTILE_F8_E4M3, "f8_e4m3", 1, 1};
inline constexpr Format kBf16 = {INNERTILE_BF16, "bf16", 1, 2};

std::vector<Format> BlockFormats();
// The block formats and scaled i8.
std::vector<Format> QuantizedFormats();

std::ostream& operator<<(std::ostream& out, const Format& format);
using FormatTest = testing::TestWithParam<Format>;

class Layer {
 public:
  Layer(const Format& format, int64_t k, int64_t n, int64_t matrices = 1, Edge edge = Edge::kEnd);

  [[nodiscard]] innertile_packing Packing() const;
  // One of the matrices, packed on its own.
  [[nodiscard]] PackedWeights PackOne(int64_t matrix) const;

  // The first call packs the source as it then stands.
  const innertile_weights* Packed();
  innertile_problem Times(int64_t m, const Tensor& a, const Tensor& c);

  GuardedBuffer source;
  Tensor scales;  // [matrices][N], for scaled i8

 private:
  Format format_;
  int64_t k_;
  int64_t n_;
  int64_t matrices_;
  Edge edge_;
  std::unique_ptr<GuardedBuffer> memory_;
  PackedWeights weights_ = {nullptr, innertile_weights_free};
};

// Values from -1 to 1.
Tensor RandomTensor(innertile_type type, int64_t rows, int64_t columns, const Layout& layout = {},
                    uint64_t seed = 1);

// Poisons C, multiplies, and returns the bits of C. Fails the test unless they are all finite.
Bytes FiniteResult(const innertile_problem& problem, Tensor& c, Way way = Way::kMatmul);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_QUANTIZED_LAYER_H_
