#include "ggml/graph/joins.h"

#include <algorithm>
#include <utility>

#include "ggml/graph/dataflow.h"

namespace innertile::ggml {
namespace {

// A mixture uses no more experts for a token. A longer sort is better left to ggml's threads.
constexpr int64_t kMostRanked = 32;

bool Rotates(const Chain& chain) {
  return std::ranges::any_of(chain.links, [](const Link& link) { return link.rope != nullptr; });
}

// Gives `next` after `chain`, if it takes that one's result as it is, and by one way only.
std::optional<Work> Continued(Chain chain, Chain next) {
  if (chain.out.type != INNERTILE_F32 || (Rotates(chain) && Rotates(next))) return std::nullopt;
  if (!next.x.HasTheElementsOf(chain.out) && !next.links.empty()) {
    Link& link = next.links.front();
    const bool commutes = link.operation == INNERTILE_ROW_MULTIPLY ||
                          (link.operation == INNERTILE_ROW_ADD && !link.weight.Exists());
    if (commutes) std::swap(next.x, link.operand);
  }
  const auto reads_it_too = [&](const Link& link) {
    return link.operand.reach().Overlaps(chain.out.reach());
  };
  if (!next.x.HasTheElementsOf(chain.out) || std::ranges::any_of(next.links, reads_it_too))
    return std::nullopt;
  chain.links.insert(chain.links.end(), next.links.begin(), next.links.end());
  chain.out = next.out;
  chain.name = next.name;
  return chain.CanRun() ? std::optional(chain) : std::nullopt;
}

// `weighing` multiplies each expert's row by its weight, and `sum` adds up slices of the result.
std::optional<Work> WeightedSum(const Chain& weighing, Chain sum) {
  if (weighing.links.size() != 1 || weighing.out.type != INNERTILE_F32) return std::nullopt;
  const Link& weights = weighing.links.front();
  if (weights.operation != INNERTILE_ROW_MULTIPLY || weights.operand.type != INNERTILE_F32 ||
      weights.operand.strides[0] != 0) {
    return std::nullopt;
  }
  const auto slice = [](const Array& array, int64_t expert) {
    return array.Slice(1, expert, 1).Swapped(1, 2).Swapped(2, 3);
  };
  // Points an input at the unweighted rows, and gives their weights.
  const auto unweigh = [&](Array& input) -> std::optional<Array> {
    for (int64_t expert = 0; expert < weighing.out.sizes[1]; ++expert) {
      if (!input.HasTheElementsOf(slice(weighing.out, expert))) continue;
      input = slice(weighing.x, expert);
      return slice(weights.operand, expert);
    }
    return std::nullopt;
  };
  for (Link& link : sum.links) {
    if (!link.operand.reach().Overlaps(weighing.out.reach())) continue;
    const std::optional<Array> weight = unweigh(link.operand);
    if (!weight || link.operation != INNERTILE_ROW_ADD || link.weight.Exists()) return std::nullopt;
    link.weight = *weight;
  }
  const std::optional<Array> first_weight = unweigh(sum.x);
  if (!first_weight) return std::nullopt;
  sum.links.insert(sum.links.begin(), {INNERTILE_ROW_MULTIPLY, *first_weight});
  if (sum.CanRun()) return sum;
  // The sum's memory was often the weights'. It is then made in the first expert's place.
  const Chain copy = {slice(weighing.out, 0), sum.out, {}, sum.name};
  sum.out = copy.x;
  return sum.links.size() <= kMostLinks && copy.CanRun() ? std::optional(TwoChains{sum, copy})
                                                         : std::nullopt;
}

// Until the end, step i is node i's. A joined step stays where the last of its nodes was, unless it
// says otherwise.
class Joiner {
 public:
  explicit Joiner(std::span<const Tensor* const> nodes)
      : flow_(nodes), count_(static_cast<int>(nodes.size())) {
    steps_.reserve(count_);
    for (const Tensor* node : nodes) steps_.push_back({WorkOf(*node), {node}});
  }

  std::vector<Step> Join() && {
    for (int i = 0; i < count_; ++i) {
      ConvolveAtConcatenation(i);
      ReadStateFromCache(i);
      WriteStateToCache(i);
      NarrowRanking(i);
    }
    ForEachPairOfChains([&](int first, const Chain& chain, const Chain& next, int second) {
      const bool is_unseen = next.out.HasTheElementsOf(chain.out) || IsOnlyReadUpTo(first, second);
      return is_unseen ? Continued(chain, next) : std::nullopt;
    });
    ForEachPairOfChains([&](int first, const Chain& chain, const Chain& next, int second) {
      return IsOnlyReadUpTo(first, second) ? WeightedSum(chain, next) : std::nullopt;
    });
    ShareActivations();
    std::erase_if(steps_, [](const Step& step) { return step.nodes.empty(); });
    return std::move(steps_);
  }

 private:
  template <typename Kind>
  Kind* WorkAt(int index) {
    const bool is_there = index >= 0 && index < count_ && !steps_[index].nodes.empty();
    return is_there ? std::get_if<Kind>(&steps_[index].work) : nullptr;
  }

  const Chain* CopyAt(int index) {
    const Chain* chain = WorkAt<Chain>(index);
    return chain != nullptr && chain->links.empty() ? chain : nullptr;
  }

  [[nodiscard]] bool IsOnlyReadUpTo(int index, int last) const {
    const std::span<const int> readers = flow_.ReadersOf(index);
    return !readers.empty() && readers.back() <= last && flow_.IsPrivate(index);
  }

  // Step `to` takes over the nodes of `from`.
  void Absorb(int from, int to) {
    std::vector<const Tensor*>& nodes = steps_[to].nodes;
    const std::vector<const Tensor*> taken = std::exchange(steps_[from].nodes, {});
    nodes.insert(from < to ? nodes.begin() : nodes.end(), taken.begin(), taken.end());
    steps_[to].can_fall_back &= steps_[from].can_fall_back;
  }

  // The tokens do not outlive the CONCAT, so the work is done there. Its memory gets the sums and
  // then the new past, and its readers copy them from there.
  void ConvolveAtConcatenation(int index) {
    const Convolution* given = WorkAt<Convolution>(index);
    if (given == nullptr) return;
    const int source = flow_.ProducerOf(*flow_.node(index).sources()[0]);
    const TwoChains* parts = WorkAt<TwoChains>(source);
    if (parts == nullptr || !parts->first.out.HasTheElementsOf(given->past) ||
        !parts->second.out.HasTheElementsOf(given->tokens) ||
        parts->first.x.type != INNERTILE_F32 ||
        flow_.IsWrittenBetween(given->w.reach(), source - 1, index) || !flow_.IsPrivate(source)) {
      return;
    }
    const Array whole = ArrayOf(&flow_.node(source));
    const Array new_past = whole.Slice(0, given->tokens.sizes[0], given->past.sizes[0]);
    const auto is_known = [&](int reader) {
      return reader == index ||
             (CopyAt(reader) != nullptr && CopyAt(reader)->x.HasTheElementsOf(new_past));
    };
    if (!std::ranges::all_of(flow_.ReadersOf(source), is_known)) return;

    const Array sums = Array::Contiguous(INNERTILE_F32, given->out.sizes, whole.data);
    const Array kept = Array::Contiguous(INNERTILE_F32, new_past.sizes, whole.data + sums.Bytes());
    steps_[source].work =
        Convolution{parts->first.x, parts->second.x, given->w, sums, kept, given->name};
    steps_[source].nodes.push_back(&flow_.node(index));
    steps_[source].can_fall_back = false;
    steps_[index].work = Chain{sums, given->out, {}, given->name};
    for (const int reader : flow_.ReadersOf(source)) {
      if (reader != index) WorkAt<Chain>(reader)->x = kept;
      steps_[reader].can_fall_back = false;
    }
  }

  void ReadStateFromCache(int index) {
    Recurrence* recurrence = WorkAt<Recurrence>(index);
    if (recurrence == nullptr || recurrence->ids.Exists()) return;
    const int source = flow_.ProducerOf(*flow_.node(index).sources()[5]);
    const IndexedRows* rows = WorkAt<IndexedRows>(source);
    if (rows == nullptr || rows->writes_table || rows->has_wide_indices ||
        rows->table.type != INNERTILE_F32)
      return;
    Extents sizes = recurrence->initial.sizes;
    const bool takes_all =
        rows->listed.sizes[1] == sizes[3] &&
        rows->listed.Reshaped(sizes).value_or(Array()).HasTheElementsOf(recurrence->initial);
    sizes[3] = rows->table.sizes[1];
    const std::optional<Array> states = rows->table.Reshaped(sizes);
    const Array ids = ArrayOf(flow_.node(source).sources()[1]);
    const auto is_from_rows = [&](const Tensor* each) {
      return each != nullptr && flow_.ProducerOf(*each) == source;
    };
    if (!takes_all || !states || flow_.ReadersOf(source).size() != 1 || !flow_.IsPrivate(source) ||
        std::ranges::count_if(flow_.node(index).sources(), is_from_rows) != 1 ||
        flow_.IsWrittenBetween(states->reach(), source, index + 1) ||
        flow_.IsWrittenBetween(ids.reach(), source, index)) {
      return;
    }
    recurrence->initial = *states;
    recurrence->ids = ids;
    Absorb(source, index);
  }

  // The joined step stays where the recurrence is.
  void WriteStateToCache(int index) {
    Recurrence* recurrence = WorkAt<Recurrence>(index);
    const Chain* copy = CopyAt(index + 1);
    if (recurrence == nullptr || copy == nullptr || copy->out.type != INNERTILE_F32) return;
    const Array& newest = recurrence->kept.newest;
    const int64_t slots = recurrence->snapshots + 1;
    const Extents shape = {newest.Count() / newest.sizes[3], newest.sizes[3], slots, 1};
    const std::optional<Array> from = copy->x.Reshaped(shape);
    const std::optional<Array> to = copy->out.Reshaped(shape);
    if (!from || !to ||
        !from->HasTheElementsOf(Array::Contiguous(INNERTILE_F32, shape, newest.data)) ||
        (slots > 1 && recurrence->kept.stride < 0) || !flow_.IsPrivate(index)) {
      return;
    }
    const auto touches_states = [&](const Tensor* source) {
      return source != nullptr && flow_.ProducerOf(*source) == index &&
             source->data() + TheHost().nbytes(source) > recurrence->out.reach().end;
    };
    for (const int reader : flow_.ReadersOf(index)) {
      if (reader != index + 1 && std::ranges::any_of(flow_.node(reader).sources(), touches_states))
        return;
    }
    const std::optional<Array> cached = to->Slice(2, 0, 1).Reshaped(newest.sizes);
    const auto overlaps = [&](const Array& array) { return array.reach().Overlaps(to->reach()); };
    const Recurrence& r = *recurrence;
    if (!cached ||
        std::ranges::any_of(std::array{r.q, r.k, r.v, r.out, r.log_decay, r.beta}, overlaps))
      return;
    recurrence->cache = {*copy, {*cached, to->strides[2]}};
    Absorb(index + 1, index);
  }

  void NarrowRanking(int index) {
    Ranking* ranking = WorkAt<Ranking>(index);
    if (ranking == nullptr) return;
    const Array whole = ArrayOf(&flow_.node(index));
    int64_t wanted = 0;
    for (const int reader : flow_.ReadersOf(index)) {
      for (const Tensor* source : flow_.node(reader).sources()) {
        if (source == nullptr || flow_.ProducerOf(*source) != index) continue;
        const int64_t columns = source->sizes()[0];
        const bool is_narrow = ArrayOf(source).HasTheElementsOf(whole.Slice(0, 0, columns));
        wanted = std::max(wanted, is_narrow ? columns : whole.sizes[0]);
      }
    }
    if (wanted == 0 || wanted > kMostRanked) {
      steps_[index].work = LeftToGgml();
    } else if (flow_.IsPrivate(index)) {
      ranking->wanted = wanted;
    }
  }

  void ForEachPairOfChains(const auto& joined) {
    for (int first = -1, second = 0; second < count_; ++second) {
      if (steps_[second].nodes.empty()) continue;
      const Chain* chain = WorkAt<Chain>(first);
      const Chain* next = WorkAt<Chain>(second);
      if (chain != nullptr && next != nullptr) {
        if (std::optional<Work> both = joined(first, *chain, *next, second)) {
          steps_[second].work = *std::move(both);
          Absorb(first, second);
        }
      }
      first = second;
    }
  }

  void ShareActivations() {
    int last = -1;
    for (int i = 0; i < count_; ++i) {
      // A program's own operation may write anywhere.
      if (steps_[i].IsLeft()) last = -1;
      const Product* product = WorkAt<Product>(i);
      if (product == nullptr || !product->CanShareActivations()) continue;
      steps_[i].shares_activations = last >= 0 && WorkAt<Product>(last)->x == product->x &&
                                     !flow_.IsWrittenBetween(product->x.reach(), last - 1, i);
      last = i;
    }
  }

  Dataflow flow_;
  int count_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> JoinedSteps(std::span<const Tensor* const> nodes) { return Joiner(nodes).Join(); }

}  // namespace innertile::ggml
