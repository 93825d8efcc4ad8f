#include "ggml/nodes/recurrence.h"

#include <algorithm>
#include <utility>

#include "ggml/notice.h"
#include "ggml/service.h"

namespace innertile::ggml {
namespace {

constexpr int64_t kMostDepth = 1024;  // that innertile_linear_attention() takes

bool AreAllF32(std::span<const Tensor* const> tensors) {
  return std::ranges::all_of(tensors, [](const Tensor* tensor) {
    return ArrayOf(tensor).type == INNERTILE_F32 && ArrayOf(tensor).IsWalkable();
  });
}

// Finds the outputs and the kept states in the node. False if its size does not fit them.
bool Place(const Tensor& node, int64_t slots, bool is_newest_last, Recurrence& recurrence) {
  const auto [value_depth, heads, tokens, sequences] = recurrence.v.sizes;
  recurrence.out = Array::Contiguous(INNERTILE_F32, recurrence.v.sizes, node.data());
  Array newest =
      Array::Contiguous(INNERTILE_F32, {recurrence.q.sizes[0], value_depth, heads, sequences},
                        node.data() + recurrence.out.Bytes());
  const int64_t bytes = newest.Bytes();
  if (is_newest_last) newest.data += (slots - 1) * bytes;
  recurrence.kept = {newest, is_newest_last ? -bytes : bytes};
  recurrence.snapshots = std::min(slots, tokens) - 1;
  recurrence.name = node.name();
  const Extents& key_sizes = recurrence.k.sizes;
  return node.type() == kF32 &&
         std::cmp_equal(TheHost().nbytes(&node), recurrence.out.Bytes() + slots * bytes) &&
         recurrence.q.sizes == key_sizes && heads % key_sizes[1] == 0 && key_sizes[2] == tokens &&
         key_sizes[3] == sequences && std::max(key_sizes[0], value_depth) <= kMostDepth;
}

std::optional<Recurrence> DeltaRuleOf(const Tensor& node) {
  const auto sources = node.sources();
  if (!AreAllF32(sources.first(6))) return std::nullopt;
  Recurrence rule = {.q = ArrayOf(sources[0]),
                     .k = ArrayOf(sources[1]),
                     .v = ArrayOf(sources[2]),
                     .log_decay = ArrayOf(sources[3]),
                     .beta = ArrayOf(sources[4])};
  const auto [depth, heads, tokens, sequences] = rule.v.sizes;
  Array states = ArrayOf(sources[5]);
  const bool has_slots_in_states =
      node.params()[0] == 0 && states.sizes[0] == depth * depth * heads;
  const int64_t slots = has_slots_in_states ? states.sizes[1] : std::max(node.params()[0], 1);
  if (has_slots_in_states && slots > 1 && !TheService().has_slots_in_states) return std::nullopt;
  if (has_slots_in_states) states = states.Slice(1, 0, 1);
  const std::optional<Array> initial = states.Reshaped({depth, depth, heads, sequences});
  const Extents by_token = {1, heads, tokens, sequences};
  if (!initial || rule.q.sizes[0] != depth || rule.beta.sizes != by_token ||
      (rule.log_decay.sizes != by_token && rule.log_decay.sizes != rule.v.sizes) ||
      !Place(node, slots, has_slots_in_states, rule)) {
    return std::nullopt;
  }
  rule.initial = *initial;
  return rule;
}

std::optional<Recurrence> ScanOf(const Tensor& node) {
  const auto sources = node.sources();
  if (!AreAllF32(sources.first(6))) return std::nullopt;
  Recurrence scan = {.q = ArrayOf(sources[5]),
                     .k = ArrayOf(sources[4]),
                     .v = ArrayOf(sources[1]),
                     .dt = ArrayOf(sources[2]),
                     .initial = ArrayOf(sources[0]),
                     .ids = ArrayOf(sources[6])};
  const auto [value_depth, heads, tokens, sequences] = scan.v.sizes;
  // Mamba-1 has a decay for each element of the state.
  const std::optional<Array> a = ArrayOf(sources[3]).Swapped(0, 1).BroadcastTo(scan.dt.sizes);
  if (sources[3]->sizes()[0] != 1 || !a || scan.dt.sizes != Extents{heads, tokens, sequences, 1} ||
      scan.ids.type != INNERTILE_I32 || !Place(node, std::max(node.params()[0], 1), false, scan)) {
    return std::nullopt;
  }
  scan.a = *a;
  return scan;
}

int64_t IdOf(const Recurrence& recurrence, int64_t sequence) {
  if (!recurrence.ids.Exists()) return sequence;
  const int32_t id = *reinterpret_cast<const int32_t*>(recurrence.ids.Slice(0, sequence, 1).data);
  if (id < 0 || id >= recurrence.initial.sizes[3]) {
    Abort(std::string(recurrence.name) + " asks for state " + std::to_string(id) + " of " +
          std::to_string(recurrence.initial.sizes[3]));
  }
  return id;
}

bool CanWriteCache(const Recurrence& recurrence, std::span<const int64_t> ids) {
  if (!recurrence.cache) return false;
  const KeptStates& cache = recurrence.cache->states;
  for (int64_t sequence = 0; sequence < std::ssize(ids); ++sequence) {
    const Array initial = recurrence.initial.Slice(3, ids[sequence], 1);
    if (initial.HasTheElementsOf(cache.newest.Slice(3, sequence, 1))) continue;
    Array written = cache.newest;
    for (int64_t slot = 0; slot <= recurrence.snapshots; ++slot, written.data += cache.stride) {
      if (initial.reach().Overlaps(written.reach())) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Recurrence> RecurrenceOf(const Tensor& node) {
  const Operations& operations = TheOperations();
  const Operation* operation = operations.Of(node);
  if (operation != &operations.delta_rule && operation != &operations.scan) return std::nullopt;
  if (!TheService().Takes(*operation, node)) return std::nullopt;
  return operation == &operations.scan ? ScanOf(node) : DeltaRuleOf(node);
}

innertile_status Run(const Recurrence& recurrence, const Threads& threads,
                     std::vector<float>& scratch) {
  const auto [value_depth, heads, tokens, sequences] = recurrence.v.sizes;
  // The ids of a joined GET_ROWS may lie where the outputs go.
  std::vector<int64_t> ids(sequences);
  for (int64_t sequence = 0; sequence < sequences; ++sequence)
    ids[sequence] = IdOf(recurrence, sequence);
  const bool writes_cache = CanWriteCache(recurrence, ids);
  const KeptStates& kept =
      writes_cache && recurrence.cache ? recurrence.cache->states : recurrence.kept;

  innertile_status status = INNERTILE_OK;
  const bool is_scan = recurrence.dt.Exists();
  Array log_decay = recurrence.log_decay;
  Array gain = recurrence.beta;
  if (is_scan) {
    const Array& dt = recurrence.dt;
    scratch.resize(std::max<size_t>(scratch.size(), 2 * dt.Count()));
    const Array step = Array::Contiguous(INNERTILE_F32, dt.sizes, scratch.data());
    const Array logarithm = Array::Contiguous(INNERTILE_F32, dt.sizes, &scratch[dt.Count()]);
    status = Run(Chain{dt, step, {{INNERTILE_ROW_SOFTPLUS}}, recurrence.name}, threads);
    if (status != INNERTILE_OK) return status;
    status = Run(Chain{step, logarithm, {{INNERTILE_ROW_MULTIPLY, recurrence.a}}, recurrence.name},
                 threads);
    gain = Array::Contiguous(INNERTILE_F32, {1, heads, tokens, sequences}, step.data);
    log_decay = Array::Contiguous(INNERTILE_F32, gain.sizes, logarithm.data);
  }

  innertile_linear_attention_problem problem = innertile_linear_attention_problem_init();
  problem.heads = heads;
  problem.tokens = tokens;
  problem.depth = recurrence.q.sizes[0];
  problem.value_depth = value_depth;
  problem.key_heads = recurrence.q.sizes[1];
  problem.cycles_key_heads = is_scan ? 0 : 1;
  problem.decays_by_column = log_decay.sizes[0] > 1 ? 1 : 0;
  if (is_scan) problem.scale = 1;
  problem.snapshots = recurrence.snapshots;
  problem.snapshot_stride = kept.stride / int64_t{sizeof(float)};
  problem.name = recurrence.name;
  threads.LendTo(problem);
  // Sequences whose states follow each other are one call.
  for (int64_t first = 0, count = 0; first < sequences && status == INNERTILE_OK; first += count) {
    count = 1;
    while (first + count < sequences && ids[first + count] == ids[first] + count) ++count;
    const auto by_heads = [&](const Array& array) {
      return array.Slice(3, first, count).Swapped(1, 2);
    };
    problem.batches = count;
    problem.q = by_heads(recurrence.q).Input();
    problem.k = by_heads(recurrence.k).Input();
    problem.v = by_heads(recurrence.v).Input();
    problem.log_decay = by_heads(log_decay).Input();
    (is_scan ? problem.step : problem.beta) = by_heads(gain).Input();
    problem.out = by_heads(recurrence.out).Output();
    problem.initial_state = recurrence.initial.Slice(3, ids[first], count).Input();
    problem.state = kept.newest.Slice(3, first, count).Output();
    status = innertile_linear_attention(&problem);
  }
  if (status != INNERTILE_OK || writes_cache || !recurrence.cache) return status;
  return Run(recurrence.cache->copy, threads);
}

}  // namespace innertile::ggml
