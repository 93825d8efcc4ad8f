#include "sweep.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <regex>
#include <stdexcept>

#include "comparison.h"
#include "measure/operands.h"

namespace innertile::bench {
namespace {

using measure::Product;

constexpr int64_t kLargestSize = 8192;
constexpr int64_t kLargestBatch = 64;
constexpr double kLeastLead = 0.9;
constexpr double kLeastMeanLead = 1.25;

// The standard fixes the engine's numbers, but not its distributions'.
int64_t LogUniformSize(std::mt19937_64& random) {
  const double fraction = std::ldexp(static_cast<double>(random() >> 11U), -53);
  return static_cast<int64_t>(std::pow(kLargestSize + 1, fraction));
}

int64_t RandomStride(std::mt19937_64& random, const measure::Storage& storage) {
  const auto length = static_cast<uint64_t>(storage.length);
  return static_cast<int64_t>(std::array{length, std::bit_ceil(length), length | 1U}[random() % 3]);
}

void ScoreAgainstPeers(const Context& whole, const char* id, const std::string& subject,
                       const std::vector<Product>& products,
                       const std::vector<const Peer*>& peers) {
  Target target = {
      .id = id,
      .subject = subject + ", Gop/s",
      .condition = "none under 0.9× its fastest exact peer, geometric mean at least 1.25×",
      .columns = {"Innertile"},
      .geometric_mean = kLeastMeanLead};
  for (const Peer* peer : peers) target.columns.push_back(peer->name);
  target.columns.insert(target.columns.end(), {"to fastest", "our plan"});
  Context context = whole;
  context.rounds.turn_seconds = 0.01;
  context.rounds.seconds = 0.2;
  Score(context, target, products, [&](const Product& product) {
    Outcome outcome = AgainstFastest(context, product, peers, kLeastLead);
    outcome.cells.push_back(measure::Text(BriefPlan(outcome.plan)));
    return outcome;
  });
}

// From one row, where memory is the limit, to many, where arithmetic is.
void ScoreCurve(const Context& context, const char* subject, const std::vector<Product>& products,
                const std::vector<const Peer*>& peers) {
  Target target = {.id = "W4",
                   .subject = fmt::format("{} against M, Gop/s", subject),
                   .condition = "none under 0.9× its fastest exact peer",
                   .columns = {"Innertile"}};
  for (const Peer* peer : peers) target.columns.push_back(peer->name);
  target.columns.insert(target.columns.end(), {"to fastest", "limit"});
  Score(context, target, products, [&](const Product& product) {
    return AgainstFastest(context, product, peers, kLeastLead, Limit::kRoofline);
  });
}

}  // namespace

std::vector<Product> RandomProducts(const Context& context, int default_count) {
  if (context.problem) {
    return context.problem->prepacked ? std::vector<Product>() : std::vector{*context.problem};
  }
  std::vector<Product> kinds = DenseProducts(context, {"f32", "bf16", "i8"}, {{{1, 1, 1}}});
  if (kinds.empty() || context.shape) return kinds;
  std::mt19937_64 random(context.seed);
  std::vector<Product> products(context.count > 0 ? context.count : default_count);
  for (size_t i = 0; i < products.size(); ++i) {
    Product& p = products[i] = kinds[i % kinds.size()];
    const size_t transposes = i / kinds.size() % 4;
    p.a_by_columns = transposes >= 2;
    p.b_by_columns = transposes % 2 == 1;
    for (int64_t* size : {&p.m, &p.n, &p.k}) *size = LogUniformSize(random);
    p.lda = RandomStride(random, StorageOfA(p));
    p.ldb = RandomStride(random, StorageOfB(p));
    p.ldc = RandomStride(random, StorageOfC(p));
  }
  return products;
}

std::vector<Product> BatchProducts(const Context& context) {
  std::vector<int64_t> rows(kLargestBatch);
  std::iota(rows.begin(), rows.end(), 1);
  return LayerProducts(context, {INNERTILE_Q4_0, INNERTILE_Q4_K, INNERTILE_Q6_K}, rows);
}

Product ParseProblem(const std::string& text) {
  const std::regex form(R"( *(\S+)[ |]+(\S+)(?: +([NT])([NT]) +(\d{1,9})/(\d{1,9})/(\d{1,9}))? *)");
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) {
    throw std::invalid_argument(fmt::format(
        "--problem '{}' is not like 'q4_0 7x8192x2048' or 'f32 5x60x7 NT 8/7/61'", text));
  }
  const tools::OperandTypes types = tools::ParseTypes(parts.str(1));
  const auto [m, n, k] = tools::ParseShape(parts.str(2), false);
  Product product = {.a = types.a, .b = types.b, .m = m, .n = n, .k = k};
  if (measure::IsBlockFormat(types.b)) product = measure::ModelProduct(types.b, m, n, k);
  if (parts[3].matched) {
    product.a_by_columns = parts[3] == 'T';
    product.b_by_columns = parts[4] == 'T';
    product.lda = std::stoll(parts[5]);
    product.ldb = std::stoll(parts[6]);
    product.ldc = std::stoll(parts[7]);
    if (std::min({product.lda, product.ldb, product.ldc}) == 0) {
      throw std::invalid_argument(fmt::format("--problem '{}' has a stride of 0", text));
    }
  }
  Validate(product);
  return product;
}

void RunW1(const Context& context) {
  ScoreAgainstPeers(context, "W1", fmt::format("random problems of seed {}", context.seed),
                    RandomProducts(context, 200), {&OneDnn(), &OpenBlas(), &Mkl()});
}

void RunW2(const Context& context) {
  ScoreAgainstPeers(context, "W2", "every small batch", BatchProducts(context), {&Ggml()});
}

void RunW4(const Context& context) {
  const std::vector<int64_t> rows = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512};
  std::vector<tools::Shape> shapes;
  shapes.reserve(rows.size());
  for (const int64_t m : rows) shapes.push_back({m, kLayerN, kLayerK});
  ScoreCurve(context, "plain operands", DenseProducts(context, {"f32"}, shapes),
             {&OneDnn(), &OpenBlas(), &Mkl()});
  ScoreCurve(context, "block formats",
             LayerProducts(context, {INNERTILE_Q4_0, INNERTILE_Q4_K}, rows), {&Ggml()});
}

}  // namespace innertile::bench
