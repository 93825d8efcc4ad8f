#include "python/core/shapes/attention.h"

#include <algorithm>
#include <utility>

namespace innertile::python {

Attention::Attention(Heads q, Heads k, Heads v, std::optional<Heads> mask)
    : q_(std::move(q)), k_(std::move(k)), v_(std::move(v)) {
  for (const auto& [name, operand] : {std::pair("q", &q_), {"k", &k_}, {"v", &v_}}) {
    if (operand->shape.size() < kRow) {
      Raise(PyExc_ValueError, "{} has shape {}, but needs at least 2 dimensions", name,
            ToTuple(operand->shape));
    }
  }
  const auto require = [&](bool holds, const char* cause) {
    if (holds) return;
    Raise(PyExc_ValueError, "cannot attend with q {}, k {} and v {}: {}", ToTuple(q_.shape),
          ToTuple(k_.shape), ToTuple(v_.shape), cause);
  };
  require(q_.size(kColumn) == k_.size(kColumn), "q and k differ in depth");
  require(k_.size(kRow) == v_.size(kRow), "k and v differ in their number of keys");
  require(k_.size(kHead) == v_.size(kHead), "k and v differ in their number of heads");
  require(k_.size(kHead) == 0 ? heads() == 0 : heads() % k_.size(kHead) == 0,
          "q's heads are no multiple of k's");
  for (size_t axis = std::max({q_.shape.size(), k_.shape.size(), v_.shape.size()}); axis >= kRow;
       --axis) {
    int64_t size = q_.size(axis);
    for (const Heads* other : {&k_, &v_}) {
      if (axis < kBatch || other->size(axis) == 1) continue;
      require(size == 1 || size == other->size(axis), "batch sizes do not broadcast");
      size = other->size(axis);
    }
    shape_.push_back(size);
  }
  shape_.push_back(v_.size(kColumn));
  if (mask) {
    mask_ = std::move(*mask);
    CheckMask();
  }
}

int64_t Attention::heads() const { return q_.size(kHead); }

void Attention::CheckMask() const {
  Heads scores = {.shape = shape_};
  scores.shape.back() = k_.size(kRow);
  bool fits = mask_.shape.size() <= scores.shape.size();
  for (size_t axis = 1; axis <= mask_.shape.size(); ++axis) {
    fits = fits && (mask_.size(axis) == 1 || mask_.size(axis) == scores.size(axis));
  }
  if (!fits) {
    Raise(PyExc_ValueError, "mask has shape {}, which does not broadcast to the scores' {}",
          ToTuple(mask_.shape), ToTuple(scores.shape));
  }
}

void Attention::Run(innertile_attention_problem problem, const Heads& out) const {
  if (std::ranges::find(shape_, 0) != shape_.end()) return;
  problem.heads = heads();
  problem.kv_heads = k_.size(kHead);
  problem.queries = q_.size(kRow);
  problem.keys = k_.size(kRow);
  problem.depth = q_.size(kColumn);
  problem.value_depth = v_.size(kColumn);
  const Calls calls(out, {&q_, &k_, &v_, &mask_});
  problem.batches = calls.batches();
  calls.Make([&](int64_t call) {
    problem.q = calls.Part(q_, call);
    problem.k = calls.Part(k_, call);
    problem.v = calls.Part(v_, call);
    problem.mask = calls.Part(mask_, call);
    problem.out = calls.Part<innertile_heads_output>(out, call);
    return innertile_attention(&problem);
  });
}

}  // namespace innertile::python
