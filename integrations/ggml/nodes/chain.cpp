#include "ggml/nodes/chain.h"

#include <algorithm>

#include "ggml/service.h"

namespace innertile::ggml {
namespace {

bool IsRows(const Array& array) { return array.IsFloat() && array.IsWalkable(); }

// ggml can also repeat an operand in tiles, which no stride does.
bool AddLink(innertile_row_operation operation, const Array& operand, Chain& chain) {
  const std::optional<Array> wide = operand.BroadcastTo(chain.out.sizes);
  if (!wide || !IsRows(*wide)) return false;
  chain.links.push_back({operation, *wide});
  return true;
}

template <innertile_row_operation kOperation>
bool Binary(const Tensor& node, Chain& chain) {
  return AddLink(kOperation, ArrayOf(node.sources()[1]), chain);
}

// Its first two parameters are the step's numbers, if the step has any.
template <innertile_row_operation kOperation>
bool Simple(const Tensor& node, Chain& chain) {
  chain.links.push_back(
      {.operation = kOperation, .first = node.FloatParam(0), .second = node.FloatParam(1)});
  return true;
}

// ggml's two limiting operations turn NaN into one of the limits.
void AddActivation(innertile_row_operation operation, Chain& chain) {
  if (operation == INNERTILE_ROW_RELU) chain.links.push_back({INNERTILE_ROW_REPLACE_NAN});
  chain.links.push_back({operation});
}

bool Clamp(const Tensor& node, Chain& chain) {
  chain.links.push_back({.operation = INNERTILE_ROW_REPLACE_NAN, .first = node.FloatParam(1)});
  return Simple<INNERTILE_ROW_CLAMP>(node, chain);
}

bool Relu(const Tensor& /*node*/, Chain& chain) {
  AddActivation(INNERTILE_ROW_RELU, chain);
  return true;
}

// The gate is the first of two sources, or one half of a single one.
template <innertile_row_operation kActivation>
bool Gated(const Tensor& node, Chain& chain) {
  Array other = ArrayOf(node.sources()[1]);
  if (node.sources()[1] == nullptr) {
    const int64_t half = chain.out.sizes[0];
    const bool is_swapped = node.params()[1] != 0;
    other = chain.x.Slice(0, is_swapped ? 0 : half, half);
    chain.x = chain.x.Slice(0, is_swapped ? half : 0, half);
  }
  AddActivation(kActivation, chain);
  return AddLink(INNERTILE_ROW_MULTIPLY, other, chain);
}

bool Softmax(const Tensor& node, Chain& chain) {
  if (node.FloatParam(0) != 1)
    chain.links.push_back({.operation = INNERTILE_ROW_SCALE, .first = node.FloatParam(0)});
  if (const Tensor* mask = node.sources()[1]) {
    if (!AddLink(INNERTILE_ROW_ADD, ArrayOf(mask).Slice(1, 0, chain.out.sizes[1]), chain))
      return false;
  }
  chain.links.push_back({INNERTILE_ROW_SOFTMAX});
  return true;
}

bool Rope(const Tensor& node, Chain& chain) {
  const std::optional<Pairing> pairing = PairingOf(node);
  if (!pairing) return false;
  chain.links.push_back(
      {.operation = pairing->operation, .columns = pairing->columns, .rope = &node});
  return true;
}

// The two sides may differ in shape. Their elements then go in order.
bool Copy(const Tensor& /*node*/, Chain& chain) {
  if (const std::optional<Array> out = chain.out.Reshaped(chain.x.sizes)) {
    chain.out = *out;
  } else if (const std::optional<Array> x = chain.x.Reshaped(chain.out.sizes)) {
    chain.x = *x;
  }
  return true;
}

// The first parameter of an activation, gated or not, says which it is.
constexpr auto kKinds = std::to_array<ChainKind>({
    {{"ADD", 2}, Binary<INNERTILE_ROW_ADD>},
    {{"MUL", 2}, Binary<INNERTILE_ROW_MULTIPLY>},
    {{"DIV", 2}, Binary<INNERTILE_ROW_DIVIDE>},
    {{"SCALE", 1, 2}, Simple<INNERTILE_ROW_SCALE>},
    {{"CLAMP", 1, 2}, Clamp},
    {{"SQR", 1}, Simple<INNERTILE_ROW_SQUARE>},
    {{"RMS_NORM", 1, 1}, Simple<INNERTILE_ROW_RMS_NORM>},
    {{"NORM", 1, 1}, Simple<INNERTILE_ROW_LAYER_NORM>},
    {{"L2_NORM", 1, 1}, Simple<INNERTILE_ROW_L2_NORM>},
    {{"RELU", 1, 1}, Relu},
    {{"GELU", 1, 1}, Simple<INNERTILE_ROW_GELU_TANH>},
    {{"GELU_ERF", 1, 1}, Simple<INNERTILE_ROW_GELU>},
    {{"SILU", 1, 1}, Simple<INNERTILE_ROW_SILU>},
    {{"SIGMOID", 1, 1}, Simple<INNERTILE_ROW_SIGMOID>},
    {{"TANH", 1, 1}, Simple<INNERTILE_ROW_TANH>},
    {{"SOFTPLUS", 1, 1}, Simple<INNERTILE_ROW_SOFTPLUS>},
    {{"EXP", 1, 1}, Simple<INNERTILE_ROW_EXP>},
    {{"REGLU", 2, 2}, Gated<INNERTILE_ROW_RELU>},
    {{"GEGLU", 2, 2}, Gated<INNERTILE_ROW_GELU_TANH>},
    {{"GEGLU_ERF", 2, 2}, Gated<INNERTILE_ROW_GELU>},
    {{"SWIGLU", 2, 2}, Gated<INNERTILE_ROW_SILU>},
    {{"SOFT_MAX", 2, 1}, Softmax},
    {{"ROPE", 3, 15}, Rope},
    {{"CPY", 2}, Copy},
    {{"CONT", 1}, Copy},
    {{"DUP", 1}, Copy},
});

}  // namespace

bool Chain::CanRun() const {
  const Reach written = out.reach();
  const auto can_read = [&](const Array& input) {
    return !input.reach().Overlaps(written) || input.HasTheElementsOf(out);
  };
  return links.size() <= kMostLinks && can_read(x) &&
         std::ranges::all_of(links, [&](const Link& link) {
           return can_read(link.operand) && !link.weight.reach().Overlaps(written);
         });
}

std::span<const ChainKind> ChainKinds() { return kKinds; }

std::optional<Chain> ChainOf(const Tensor& node) {
  const std::string_view name = TheHost().op_desc(&node);
  const auto* kind =
      std::ranges::find(kKinds, name, [](const ChainKind& each) { return each.operation.name; });
  if (kind == kKinds.end() || !TheService().Takes(kind->operation, node)) return std::nullopt;
  Chain chain = {.x = ArrayOf(node.sources()[0]), .out = ArrayOf(&node), .name = node.name()};
  const bool is_served = IsRows(chain.x) && IsRows(chain.out) && kind->describe(node, chain) &&
                         chain.x.sizes == chain.out.sizes && chain.CanRun();
  return is_served ? std::optional(std::move(chain)) : std::nullopt;
}

innertile_status Run(const Chain& chain, const Threads& threads, Angles* angles) {
  std::array<innertile_row_step, kMostLinks> steps;
  int32_t count = 0;
  for (const Link& link : chain.links) {
    const Array& operand = link.rope == nullptr ? link.operand : angles->Of(*link.rope);
    steps[count++] = {link.operation, link.first,      link.second,
                      link.columns,   operand.Input(), link.weight.Input()};
  }
  const auto [columns, rows, heads, batches] = chain.out.sizes;
  innertile_rows_problem problem = {.size = sizeof problem,
                                    .batches = batches,
                                    .heads = heads,
                                    .rows = rows,
                                    .columns = columns,
                                    .x = chain.x.Input(),
                                    .out = chain.out.Output(),
                                    .steps = steps.data(),
                                    .step_count = count,
                                    .name = chain.name};
  threads.LendTo(problem);
  return innertile_rows(&problem);
}

}  // namespace innertile::ggml
