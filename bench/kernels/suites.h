// The suites, one for each target of docs/benchmarking.md, and what they share.
#ifndef INNERTILE_BENCH_SUITES_H_
#define INNERTILE_BENCH_SUITES_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "common/arguments.h"
#include "measure/library.h"
#include "measure/machine.h"
#include "measure/rounds.h"
#include "measure/workload.h"
#include "report.h"

namespace innertile::bench {

// One pass over the suites, at one thread count.
struct Context {
  // Where given, these replace a suite's own types and shapes.
  std::vector<tools::OperandTypes> types;
  std::optional<tools::Shape> shape;
  std::optional<measure::Product> problem;  // both of those, with transposes and strides
  uint64_t seed;
  int count;                               // of random problems; 0 for each suite's own
  std::optional<measure::Build> baseline;  // is compared with, in place of peers and limits
  measure::RoundOptions rounds;
  int threads;
  measure::Machine& machine;
  Report& report;
};

constexpr std::array<tools::Shape, 11> kDenseShapes = {{{4096, 4096, 4096},
                                                        {1024, 1024, 1024},
                                                        {1001, 999, 1003},
                                                        {256, 8192, 2048},
                                                        {128, 3072, 768},
                                                        {3136, 64, 576},
                                                        {16, 4096, 4096},
                                                        {1, 8192, 8192},
                                                        {4096, 1, 4096},
                                                        {64, 64, 64},
                                                        {16, 16, 16}}};

constexpr int64_t kLayerN = 8192;
constexpr int64_t kLayerK = 2048;

struct ExpertLayer {
  int64_t experts;
  int64_t used;
  int64_t n;
  int64_t k;
  int64_t a_slots;
};

// gpt-oss; Qwen3-30B-A3B's gate and up; its down, where each expert has its own activations.
constexpr std::array<ExpertLayer, 3> kExpertLayers = {
    {{32, 4, 2880, 2880, 1}, {128, 8, 768, 2048, 1}, {128, 8, 2048, 768, 8}}};

inline measure::Product ExpertProduct(innertile_type type, int64_t tokens,
                                      const ExpertLayer& layer) {
  measure::Product product = measure::ModelProduct(type, tokens, layer.n, layer.k);
  product.experts = layer.experts;
  product.used = layer.used;
  product.a_slots = layer.a_slots;
  return product;
}

// Each type with each shape, unless the context has its own.
std::vector<measure::Product> DenseProducts(const Context& context,
                                            std::initializer_list<const char*> type_names,
                                            std::span<const tools::Shape> shapes);

// Each block format with each M, unless the context has its own.
std::vector<measure::Product> LayerProducts(const Context& context,
                                            std::vector<innertile_type> types,
                                            const std::vector<int64_t>& rows);

// Chosen types run every product of their kind, dense or quantized; a chosen shape replaces the
// shapes of the products without experts, and picks among those with them.
std::vector<measure::Product> ChooseProducts(const Context& context,
                                             const std::vector<measure::Product>& defaults);

void RunD1(const Context& context);
void RunD2(const Context& context);
void RunD3(const Context& context);
void RunD4(const Context& context);
void RunD5(const Context& context);
void RunD7(const Context& context);
void RunD8(const Context& context);
void RunD9(const Context& context);

void RunQ1(const Context& context);
void RunQ2(const Context& context);
void RunQ3(const Context& context);
void RunQ4(const Context& context);
void RunQ6(const Context& context);
void RunQ7(const Context& context);
void RunQ8(const Context& context);

void RunA1(const Context& context);
void RunA2(const Context& context);

void RunR1(const Context& context);
void RunR2(const Context& context);
void RunR3(const Context& context);

void RunS1(const Context& context);
void RunS2(const Context& context);
void RunS3(const Context& context);
void RunS5(const Context& context);
void RunS6(const Context& context);
void RunS7(const Context& context);

void RunW1(const Context& context);
void RunW2(const Context& context);
void RunW3(const Context& context);
void RunW4(const Context& context);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_SUITES_H_
