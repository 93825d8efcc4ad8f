#include "rows/layers.h"

#include "rows/oracles.h"
#include "support/element.h"

namespace innertile::test {
namespace {

void FillBetween(HeadsArray& array, int64_t columns, double low, double high, Random& random) {
  for (const RowIndex row : array.Rows()) {
    for (int64_t i = 0; i < columns; ++i)
      array.Set(row, i, low + (high - low) * std::abs(random.Real()));
  }
}

// The norm stays below 1 when it is rounded to bf16.
void Normalize(HeadsArray& keys) {
  for (const RowIndex row : keys.Rows()) {
    const std::vector<double> key = keys.Row(row);
    double squares = 0;
    for (const double value : key) squares += value * value;
    for (int64_t i = 0; const double value : key)
      keys.Set(row, i++, 0.99 * value / std::sqrt(squares));
  }
}

int64_t DecayColumns(const RecurrenceCase& spec) {
  return spec.decay == Decay::kByColumn ? spec.depth : 1;
}

std::vector<uint64_t> Joined(std::vector<uint64_t> first, const std::vector<uint64_t>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

testing::AssertionResult Judged(const std::string& out_fault, const std::string& state_fault,
                                const std::string& plan) {
  if (!out_fault.empty())
    return testing::AssertionFailure() << "out: " << out_fault << "; " << plan;
  if (state_fault.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "state: " << state_fault << "; " << plan;
}

int64_t BytesTo(const auto& array, RowIndex row) {
  return (row.batch * array.batch_stride + row.head * array.head_stride +
          row.row * array.row_stride) *
         SizeOf(array.type);
}

}  // namespace

std::vector<RecurrenceCase> EveryKindOf(RecurrenceCase spec) {
  std::vector<RecurrenceCase> cases;
  for (const Rule rule : {Rule::kDelta, Rule::kStep, Rule::kPlain}) {
    for (const Decay decay : {Decay::kByHead, Decay::kByColumn, Decay::kNone}) {
      spec.rule = rule;
      spec.decay = decay;
      cases.push_back(spec);
    }
  }
  return cases;
}

RecurrenceLayer::RecurrenceLayer(const RecurrenceCase& spec)
    : spec(spec),
      q(spec.keys, {spec.batches, spec.key_heads, spec.tokens}, spec.depth, spec.order, spec.edge),
      k(spec.keys, {spec.batches, spec.key_heads, spec.tokens}, spec.depth, spec.order, spec.edge),
      v(spec.values, {spec.batches, spec.heads, spec.tokens}, spec.value_depth, spec.order,
        spec.edge),
      log_decay(spec.gates, {spec.batches, spec.heads, spec.tokens}, DecayColumns(spec), spec.order,
                spec.edge),
      gain(spec.gates, {spec.batches, spec.heads, spec.tokens}, 1, spec.order, spec.edge),
      initial(INNERTILE_F32, {spec.batches, spec.heads, spec.value_depth}, spec.depth,
              spec.initial_order, spec.edge),
      out(spec.out, {spec.batches, spec.heads, spec.tokens}, spec.value_depth, spec.order,
          spec.edge),
      states(INNERTILE_F32, {(spec.snapshots + 1) * spec.batches, spec.heads, spec.value_depth},
             spec.depth, spec.state_order, spec.edge) {
  Random random(spec.depth * 1000 + spec.tokens);
  for (HeadsArray* array : {&q, &k, &v, &initial}) array->FillRandomly(random);
  Normalize(k);
  FillBetween(log_decay, DecayColumns(spec), -0.3, -0.01, random);
  FillBetween(gain, 1, 0, 2, random);
}

int64_t RecurrenceLayer::SlotOf(int64_t snapshot) const {
  return spec.snapshots_go_backwards ? spec.snapshots - snapshot : snapshot;
}

innertile_linear_attention_problem RecurrenceLayer::Start() {
  out.PoisonAll();
  states.PoisonAll();
  if (spec.out_is_v) out.Copy(v);
  if (!spec.has_initial_state) states.Copy(initial, SlotOf(0) * spec.batches);
  innertile_linear_attention_problem p = innertile_linear_attention_problem_init();
  p.batches = spec.batches;
  p.heads = spec.heads;
  p.key_heads = spec.key_heads == spec.heads ? 0 : spec.key_heads;
  p.cycles_key_heads = spec.cycles_key_heads ? 1 : 0;
  p.tokens = spec.tokens;
  p.depth = spec.depth;
  p.value_depth = spec.value_depth;
  p.q = q.Input();
  p.k = k.Input();
  p.v = (spec.out_is_v ? out : v).Input();
  if (spec.decay != Decay::kNone) p.log_decay = log_decay.Input();
  p.decays_by_column = spec.decay == Decay::kByColumn ? 1 : 0;
  if (spec.rule != Rule::kPlain) (spec.rule == Rule::kDelta ? p.beta : p.step) = gain.Input();
  if (!std::isnan(spec.scale)) p.scale = spec.scale;
  p.out = out.Output();
  p.state = states.Output();
  Skip(p.state, {SlotOf(0) * spec.batches, 0, 0});
  if (spec.has_initial_state) p.initial_state = initial.Input();
  p.snapshots = spec.snapshots;
  p.snapshot_stride = (SlotOf(1) - SlotOf(0)) * spec.batches * p.state.batch_stride;
  p.threads = spec.threads;
  return p;
}

testing::AssertionResult RecurrenceLayer::RunsRight(Way way) {
  const innertile_linear_attention_problem problem = Start();
  RecurrentResult expected = ExpectRecurrence(problem);
  if (testing::AssertionResult ran = Succeeded(Recur(problem, way)); !ran) return ran;
  // The slots for which there are no tokens keep their NaN.
  expected.states.resize(spec.snapshots + 1, BoundedArray(expected.states[0].size(), {NAN, 0}));
  BoundedArray slots;
  for (int64_t slot = 0; slot <= spec.snapshots; ++slot) {
    const BoundedArray& state = expected.states[SlotOf(slot)];
    slots.insert(slots.end(), state.begin(), state.end());
  }
  return Judged(FaultOf(out, expected.out), FaultOf(states, slots), PlanOf(problem));
}

std::vector<uint64_t> RecurrenceLayer::ResultBits() const {
  return Joined(out.Bits(), states.Bits());
}

ConvolutionLayer::ConvolutionLayer(const ConvolutionCase& spec)
    : spec(spec),
      x(spec.x, {spec.batches, 1, spec.tokens}, spec.channels, spec.order, spec.edge),
      w(spec.w, {1, 1, spec.channels}, spec.taps, spec.state_order, spec.edge),
      bias(spec.w, {1, 1, 1}, spec.channels, spec.state_order, spec.edge),
      initial(INNERTILE_F32, {spec.batches, 1, spec.channels}, spec.taps - 1, spec.order,
              spec.edge),
      out(spec.out, {spec.batches, 1, spec.tokens}, spec.channels, spec.order, spec.edge),
      state(INNERTILE_F32, {spec.batches, 1, spec.channels}, spec.taps - 1, spec.state_order,
            spec.edge) {
  Random random(spec.channels * 1000 + spec.tokens);
  for (HeadsArray* array : {&x, &w, &bias, &initial}) array->FillRandomly(random);
}

innertile_causal_conv_problem ConvolutionLayer::Start() {
  out.PoisonAll();
  state.PoisonAll();
  if (spec.out_is_x) out.Copy(x);
  if (spec.has_state && !spec.has_initial_state) state.Copy(initial);
  innertile_causal_conv_problem p = innertile_causal_conv_problem_init();
  p.batches = spec.batches;
  p.tokens = spec.tokens;
  p.channels = spec.channels;
  p.taps = spec.taps;
  p.x = (spec.out_is_x ? out : x).Input();
  p.w = w.Input();
  if (spec.has_bias) p.bias = bias.Input();
  p.out = out.Output();
  p.activation = spec.activation;
  if (spec.has_state) p.state = state.Output();
  if (spec.has_initial_state) p.initial_state = initial.Input();
  p.threads = spec.threads;
  return p;
}

testing::AssertionResult ConvolutionLayer::RunsRight(Way way) {
  const innertile_causal_conv_problem problem = Start();
  RecurrentResult expected = ExpectConvolution(problem);
  if (testing::AssertionResult ran = Succeeded(Convolve(problem, way)); !ran) return ran;
  if (!spec.has_state) expected.states[0].assign(expected.states[0].size(), {NAN, 0});
  return Judged(FaultOf(out, expected.out), FaultOf(state, expected.states[0]), PlanOf(problem));
}

std::vector<uint64_t> ConvolutionLayer::ResultBits() const {
  return Joined(out.Bits(), state.Bits());
}

void Skip(innertile_heads_input& array, RowIndex distance) {
  if (array.data == nullptr) return;
  array.data = static_cast<const std::byte*>(array.data) + BytesTo(array, distance);
}

void Skip(innertile_heads_output& array, RowIndex distance) {
  array.data = static_cast<std::byte*>(array.data) + BytesTo(array, distance);
}

std::string PlanOf(const innertile_linear_attention_problem& problem) {
  const char* text = nullptr;
  return innertile_linear_attention_explain(&problem, &text) == INNERTILE_OK
             ? text
             : innertile_last_error();
}

std::string PlanOf(const innertile_causal_conv_problem& problem) {
  const char* text = nullptr;
  return innertile_causal_conv_explain(&problem, &text) == INNERTILE_OK ? text
                                                                        : innertile_last_error();
}

}  // namespace innertile::test
