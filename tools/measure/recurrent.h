// Linear attention and the causal convolution to measure, laid out as llama.cpp has them: a token's
// heads or channels lie side by side, and the result and the state are f32.
#ifndef INNERTILE_TOOLS_MEASURE_RECURRENT_H_
#define INNERTILE_TOOLS_MEASURE_RECURRENT_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "innertile/innertile.h"
#include "measure/machine.h"
#include "measure/operands.h"
#include "measure/rounds.h"

namespace innertile::measure {

// The gated delta rule has beta and a decay for each head, KDA a decay for each column, and Mamba-2
// a step in place of beta.
enum class Rule : uint8_t { kDelta, kKda, kMamba2 };
inline constexpr std::array kRuleNames = {"delta", "kda", "mamba2"};

struct LinearAttention {
  Rule rule = Rule::kDelta;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t depth = 0;
  int64_t value_depth = depth;
  int64_t key_heads = rule == Rule::kMamba2 ? 1 : heads;
  innertile_type type = INNERTILE_F32;  // of q, k and v
};

// The layers of Qwen3.5-0.8B, Qwen3.5-35B-A3B, Kimi Linear and Granite 4 H 1B.
std::array<LinearAttention, 4> ModelLayers(int64_t tokens);

// It has SiLU and no bias.
struct CausalConv {
  int64_t tokens = 512;
  int64_t channels = 6144;
  int64_t taps = 4;
  innertile_type type = INNERTILE_F32;  // of x
};

// An element of the state counts 8 for each token, or 6 without the delta rule. A tap counts 2.
double Operations(const LinearAttention& layer);
double Operations(const CausalConv& layer);

std::string ShapeName(const LinearAttention& layer);  // "512×48×128, mamba2, 1 key head, …"
std::string ShapeName(const CausalConv& layer);       // "512×6144×4"

// These throw the library's message if it refuses the layer.
std::string Explain(const LinearAttention& layer, int threads);
std::string Explain(const CausalConv& layer, int threads);

// Both workloads must outlive their contenders. Their constructors throw std::invalid_argument if a
// size is 0 or fits in no memory. Check() runs one call and holds a few of its values to scalar
// sums; it returns what is wrong, or nothing.
class LinearAttentionWorkload {
 public:
  explicit LinearAttentionWorkload(const LinearAttention& layer);

  // Behind the result there is room for a state, which is where ggml writes it.
  [[nodiscard]] const innertile_linear_attention_problem& problem() const { return problem_; }

  Contender MakeContender(int threads);
  // This is the f32 peak, or for one token, scaling the same cold states in place.
  Contender Limit(Machine& machine);
  [[nodiscard]] std::string Check(const Contender& contender);

 private:
  // One token finds its state in DRAM, as in a model: its calls cycle through 400 MB of copies.
  std::span<float> NextState();

  LinearAttention layer_;
  innertile_linear_attention_problem problem_;
  Buffer q_, k_, v_, log_decay_, gains_, out_, states_;
  int64_t state_values_;
  int64_t next_ = 0;
};

class CausalConvWorkload {
 public:
  explicit CausalConvWorkload(const CausalConv& layer);

  [[nodiscard]] const innertile_causal_conv_problem& problem() const { return problem_; }

  Contender MakeContender(int threads);
  // This scales the result in place.
  Contender Limit(Machine& machine);
  [[nodiscard]] std::string Check(const Contender& contender);

 private:
  CausalConv layer_;
  innertile_causal_conv_problem problem_;
  Buffer x_, w_, out_, state_;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_RECURRENT_H_
