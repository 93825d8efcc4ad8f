#include "measure/recurrent.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <initializer_list>
#include <stdexcept>
#include <vector>

#include "measure/library.h"

namespace innertile::measure {
namespace {

constexpr int64_t kCycleValues = 100'000'000;
constexpr float kPlaceholder = 0;
constexpr double kMostValues = 4e8;  // in one array
constexpr double kMostError = 1e-3;  // of the size of the expected values

double Volume(std::initializer_list<int64_t> sizes) {
  double product = 1;
  for (const int64_t size : sizes) product *= static_cast<double>(size);
  return product;
}

void RequireSize(const std::string& shape, std::initializer_list<int64_t> sizes) {
  if (Volume(sizes) == 0) throw std::invalid_argument(fmt::format("{} has a size of 0", shape));
  if (Volume(sizes) > kMostValues)
    throw std::invalid_argument(fmt::format("{} needs too much memory", shape));
}

std::span<float> Floats(const Buffer& buffer) {
  return {reinterpret_cast<float*>(buffer.data()), buffer.size() / sizeof(float)};
}

Buffer RandomBuffer(innertile_type type, int64_t values, uint64_t seed) {
  Buffer buffer(ByteCount(type, values));
  FillRandom(type, buffer.data(), values, seed);
  return buffer;
}

// Sizes that overflow here are ones that the library refuses before it looks at a stride.
int64_t Stride(int64_t first, int64_t second) {
  return static_cast<int64_t>(static_cast<uint64_t>(first) * static_cast<uint64_t>(second));
}

// The data is a placeholder that tells the library which arrays are given.
innertile_linear_attention_problem ProblemOf(const LinearAttention& layer) {
  const auto by_tokens = [](innertile_type type, int64_t heads, int64_t columns) {
    return innertile_heads_input{&kPlaceholder, type, 0, columns, Stride(heads, columns), 1};
  };
  const auto& [rule, tokens, heads, depth, value_depth, key_heads, type] = layer;
  innertile_linear_attention_problem problem = innertile_linear_attention_problem_init();
  problem.heads = heads;
  problem.key_heads = key_heads;
  problem.cycles_key_heads = 1;
  problem.tokens = tokens;
  problem.depth = depth;
  problem.value_depth = value_depth;
  problem.q = problem.k = by_tokens(type, key_heads, depth);
  problem.v = by_tokens(type, heads, value_depth);
  problem.decays_by_column = rule == Rule::kKda ? 1 : 0;
  problem.log_decay = by_tokens(INNERTILE_F32, heads, rule == Rule::kKda ? depth : 1);
  (rule == Rule::kMamba2 ? problem.step : problem.beta) = by_tokens(INNERTILE_F32, heads, 1);
  if (rule == Rule::kMamba2) problem.scale = 1;
  problem.out = {nullptr, INNERTILE_F32, 0, value_depth, problem.v.row_stride, 1};
  problem.state = {nullptr, INNERTILE_F32, 0, Stride(value_depth, depth), depth, 1};
  return problem;
}

innertile_causal_conv_problem ProblemOf(const CausalConv& layer) {
  innertile_causal_conv_problem problem = innertile_causal_conv_problem_init();
  problem.tokens = layer.tokens;
  problem.channels = layer.channels;
  problem.taps = layer.taps;
  problem.x = {nullptr, layer.type, 0, 0, layer.channels, 1};
  problem.w = {nullptr, INNERTILE_F32, 0, 0, layer.taps, 1};
  problem.out = {nullptr, INNERTILE_F32, 0, 0, layer.channels, 1};
  problem.state = {nullptr, INNERTILE_F32, 0, 0, layer.taps - 1, 1};
  problem.activation = INNERTILE_ACTIVATION_SILU;
  return problem;
}

double ValueAt(const innertile_heads_input& array, int64_t head, int64_t row, int64_t column) {
  return LoadValue(array.type, static_cast<const std::byte*>(array.data),
                   head * array.head_stride + row * array.row_stride + column);
}

// Gives what one row of a head's state reads out for each token.
std::vector<double> ExpectedColumn(const innertile_linear_attention_problem& p, int64_t head,
                                   int64_t row, std::vector<double> state) {
  const int64_t key_head = head % p.key_heads;
  const bool recalls = p.beta.data != nullptr;
  std::vector<double> column;
  for (int64_t token = 0; token < p.tokens; ++token) {
    double u = ValueAt(p.v, head, token, row);
    for (int64_t i = 0; i < p.depth; ++i) {
      state[i] *= std::exp(ValueAt(p.log_decay, head, token, i * p.decays_by_column));
      if (recalls) u -= state[i] * ValueAt(p.k, key_head, token, i);
    }
    u *= ValueAt(recalls ? p.beta : p.step, head, token, 0);
    double sum = 0;
    for (int64_t i = 0; i < p.depth; ++i) {
      state[i] += u * ValueAt(p.k, key_head, token, i);
      sum += state[i] * ValueAt(p.q, key_head, token, i);
    }
    column.push_back(std::isnan(p.scale) ? sum / std::sqrt(p.depth) : sum * p.scale);
  }
  return column;
}

// Checks three columns of the result, whose rows are tokens.
std::string Compare(const Contender& contender, const Buffer& out, int64_t width,
                    const std::function<std::vector<double>(int64_t column)>& expected) {
  const std::array columns = {int64_t{0}, width / 3, width - 1};
  const std::array values = {expected(columns[0]), expected(columns[1]), expected(columns[2])};
  std::memset(out.data(), 0xff, out.size());
  contender.run(1);
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    for (int64_t token = 0; const double value : values[i]) {
      error += std::pow(Floats(out)[token++ * width + columns[i]] - value, 2);
      size += value * value;
    }
  }
  const double relative = std::sqrt(error / size);
  return relative <= kMostError ? "" : fmt::format("it is off by {:.2g} of its size", relative);
}

}  // namespace

std::array<LinearAttention, 4> ModelLayers(int64_t tokens) {
  return {
      {{Rule::kDelta, tokens, 16, 128},
       {.tokens = tokens, .heads = 32, .depth = 128, .key_heads = 16},
       {Rule::kKda, tokens, 32, 128},
       {.rule = Rule::kMamba2, .tokens = tokens, .heads = 48, .depth = 128, .value_depth = 64}}};
}

double Operations(const LinearAttention& layer) {
  return Volume({layer.rule == Rule::kMamba2 ? 6 : 8, layer.tokens, layer.heads, layer.depth,
                 layer.value_depth});
}

double Operations(const CausalConv& layer) {
  return Volume({2, layer.tokens, layer.channels, layer.taps});
}

std::string ShapeName(const LinearAttention& layer) {
  std::string name = fmt::format("{}×{}×{}, {}", layer.tokens, layer.heads, layer.depth,
                                 kRuleNames.at(static_cast<size_t>(layer.rule)));
  if (layer.key_heads != layer.heads)
    name += fmt::format(", {} key head{}", layer.key_heads, layer.key_heads == 1 ? "" : "s");
  if (layer.value_depth != layer.depth) name += fmt::format(", values of {}", layer.value_depth);
  return name;
}

std::string ShapeName(const CausalConv& layer) {
  return fmt::format("{}×{}×{}", layer.tokens, layer.channels, layer.taps);
}

std::string Explain(const LinearAttention& layer, int threads) {
  innertile_linear_attention_problem problem = ProblemOf(layer);
  problem.threads = threads;
  const char* text = nullptr;
  Require(innertile_linear_attention_explain(&problem, &text));
  return text;
}

std::string Explain(const CausalConv& layer, int threads) {
  innertile_causal_conv_problem problem = ProblemOf(layer);
  problem.threads = threads;
  const char* text = nullptr;
  Require(innertile_causal_conv_explain(&problem, &text));
  return text;
}

LinearAttentionWorkload::LinearAttentionWorkload(const LinearAttention& layer)
    : layer_(layer), problem_(ProblemOf(layer)) {
  const auto& [rule, tokens, heads, depth, value_depth, key_heads, type] = layer;
  Explain(layer, 1);  // refuses a type or a depth
  RequireSize(ShapeName(layer), {tokens, heads, std::max(depth, value_depth)});
  RequireSize(ShapeName(layer), {heads, depth, value_depth});
  state_values_ = heads * value_depth * depth;
  q_ = RandomBuffer(type, tokens * key_heads * depth, 1);
  k_ = RandomBuffer(type, tokens * key_heads * depth, 2);
  v_ = RandomBuffer(type, tokens * heads * value_depth, 3);
  gains_ = RandomBuffer(INNERTILE_F32, tokens * heads, 4);
  log_decay_ = RandomBuffer(INNERTILE_F32, tokens * problem_.log_decay.row_stride, 5);
  // A key's values are at most 1, so with this beta the state stays as bounded as with unit keys.
  for (float& gain : Floats(gains_)) gain = std::abs(gain) / static_cast<float>(depth);
  // Mamba-2's decay is its step times a constant of the head.
  for (size_t i = 0; float& each : Floats(log_decay_)) {
    each = rule == Rule::kMamba2 ? Floats(gains_)[i++] * static_cast<float>(depth) : std::abs(each);
    each *= -0.1F;
  }
  out_ = Buffer((tokens * heads * value_depth + state_values_) * sizeof(float));
  const int64_t copies = tokens == 1 ? kCycleValues / state_values_ + 1 : 1;
  states_ = Buffer(copies * state_values_ * sizeof(float));
  FillRandom(INNERTILE_F32, states_.data(), state_values_, 6);
  for (int64_t copy = 1; copy < copies; ++copy)
    std::copy_n(Floats(states_).begin(), state_values_, &Floats(states_)[copy * state_values_]);
  problem_.q.data = q_.data();
  problem_.k.data = k_.data();
  problem_.v.data = v_.data();
  problem_.log_decay.data = log_decay_.data();
  (rule == Rule::kMamba2 ? problem_.step : problem_.beta).data = gains_.data();
  problem_.out.data = out_.data();
  problem_.state.data = states_.data();
}

std::span<float> LinearAttentionWorkload::NextState() {
  const std::span<float> state = Floats(states_).subspan(next_, state_values_);
  next_ = (next_ + state_values_) % std::ssize(Floats(states_));
  return state;
}

Contender LinearAttentionWorkload::MakeContender(int threads) {
  return {.name = "Innertile", .work = Operations(layer_), .run = [this, threads](int64_t calls) {
            innertile_linear_attention_problem problem = problem_;
            problem.threads = threads;
            for (int64_t i = 0; i < calls; ++i) {
              problem.state.data = NextState().data();
              Require(innertile_linear_attention(&problem));
            }
          }};
}

Contender LinearAttentionWorkload::Limit(Machine& machine) {
  if (layer_.tokens > 1) return machine.Peak(INNERTILE_F32, INNERTILE_F32);
  return machine.ScaleInPlace(Operations(layer_), [this] { return NextState(); });
}

std::string LinearAttentionWorkload::Check(const Contender& contender) {
  next_ = 0;
  return Compare(contender, out_, layer_.heads * layer_.value_depth, [&](int64_t column) {
    const std::span<float> row = Floats(states_).subspan(column * layer_.depth, layer_.depth);
    return ExpectedColumn(problem_, column / layer_.value_depth, column % layer_.value_depth,
                          {row.begin(), row.end()});
  });
}

CausalConvWorkload::CausalConvWorkload(const CausalConv& layer)
    : layer_(layer), problem_(ProblemOf(layer)) {
  const auto& [tokens, channels, taps, type] = layer;
  Explain(layer, 1);  // refuses a type or too many taps
  RequireSize(ShapeName(layer), {tokens, channels});
  RequireSize(ShapeName(layer), {taps, channels});
  x_ = RandomBuffer(type, tokens * channels, 1);
  w_ = RandomBuffer(INNERTILE_F32, channels * taps, 2);
  state_ = RandomBuffer(INNERTILE_F32, channels * taps, 3);
  out_ = Buffer(tokens * channels * sizeof(float));
  problem_.x.data = x_.data();
  problem_.w.data = w_.data();
  problem_.state.data = state_.data();
  problem_.out.data = out_.data();
}

Contender CausalConvWorkload::MakeContender(int threads) {
  return {.name = "Innertile", .work = Operations(layer_), .run = [this, threads](int64_t calls) {
            problem_.threads = threads;
            for (int64_t i = 0; i < calls; ++i) Require(innertile_causal_conv(&problem_));
          }};
}

Contender CausalConvWorkload::Limit(Machine& machine) {
  return machine.ScaleInPlace(Operations(layer_), [this] { return Floats(out_); });
}

std::string CausalConvWorkload::Check(const Contender& contender) {
  const int64_t past = layer_.taps - 1;
  return Compare(contender, out_, layer_.channels, [&](int64_t channel) {
    std::vector<double> column;
    for (int64_t token = 0; token < layer_.tokens; ++token) {
      double sum = 0;
      for (int64_t at = token; at <= token + past; ++at) {
        sum += ValueAt(problem_.w, 0, channel, at - token) *
               (at < past ? Floats(state_)[channel * past + at]
                          : ValueAt(problem_.x, 0, at - past, channel));
      }
      column.push_back(sum / (1 + std::exp(-sum)));
    }
    return column;
  });
}

}  // namespace innertile::measure
