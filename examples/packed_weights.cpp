// A linear layer: pack its weights once, then multiply any number of tokens.
#include <cstdint>
#include <innertile/innertile.hpp>
#include <iostream>
#include <vector>

int main() try {
  using innertile::Matrix;
  constexpr int64_t kInputs = 256;
  constexpr int64_t kOutputs = 512;

  // Frameworks store a layer as [outputs][inputs], which is B transposed.
  const std::vector<float> layer(kOutputs * kInputs, 0.25F);
  const std::vector<float> bias(kOutputs, 1);
  const innertile::Weights weights(Matrix(layer.data(), kOutputs, kInputs).Transposed());

  for (const int64_t tokens : {100, 1}) {
    const std::vector<float> x(tokens * kInputs, 2);
    std::vector<float> y(tokens * kOutputs);
    innertile::Matmul(Matrix(x.data(), tokens, kInputs), weights,
                      Matrix(y.data(), tokens, kOutputs), {.bias = bias});
    std::cout << y.back() << '\n';  // 129, alone or in a batch
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
