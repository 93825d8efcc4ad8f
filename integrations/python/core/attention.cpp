#include "attention.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

namespace innertile::python {
namespace {

// Axes, counted from the end. All from kBatch on are the batch's.
constexpr size_t kColumn = 1, kRow = 2, kHead = 3, kBatch = 4;

// An axis of the batch, with the strides of q, k, v, the mask and the output.
struct BatchAxis {
  int64_t size = 1;
  std::array<int64_t, 5> strides = {};
};

// Innermost first. Neighbours that every operand steps through evenly become one axis.
std::vector<BatchAxis> BatchAxes(const std::array<const Heads*, 5>& operands) {
  const Heads& out = *operands.back();
  std::vector<BatchAxis> axes;
  for (size_t axis = kBatch; axis <= out.shape.size(); ++axis) {
    BatchAxis next = {.size = out.size(axis)};
    if (next.size == 1) continue;
    bool continues = !axes.empty();
    for (size_t i = 0; i < operands.size(); ++i) {
      next.strides[i] = operands[i]->stride(axis);
      continues = continues && next.strides[i] == axes.back().strides[i] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

template <typename Operand>
Operand Describe(const Heads& heads, int64_t offset, int64_t batch_stride) {
  const bool is_blocks = innertile_type_block_values(heads.type) > 1;
  const int64_t unit = is_blocks ? 1 : innertile_type_block_bytes(heads.type);
  return {.data = static_cast<std::byte*>(heads.data) + offset * unit,
          .type = heads.type,
          .batch_stride = batch_stride,
          .head_stride = heads.stride(kHead),
          .row_stride = heads.stride(kRow),
          .column_stride = heads.stride(kColumn)};
}

}  // namespace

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
  // The C interface takes one axis of the batch, so each index of the others is a call.
  const std::vector<BatchAxis> axes = BatchAxes({&q_, &k_, &v_, &mask_, &out});
  const auto outer = std::span(axes).subspan(1);
  const auto& strides = axes.front().strides;
  problem.batches = axes.front().size;
  int64_t calls = 1;
  for (const BatchAxis& axis : outer) calls *= axis.size;

  const auto call = [&](int64_t index) {
    std::array<int64_t, 5> offsets = {};
    for (const BatchAxis& axis : outer) {
      for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += index % axis.size * axis.strides[i];
      index /= axis.size;
    }
    problem.q = Describe<innertile_heads_input>(q_, offsets[0], strides[0]);
    problem.k = Describe<innertile_heads_input>(k_, offsets[1], strides[1]);
    problem.v = Describe<innertile_heads_input>(v_, offsets[2], strides[2]);
    problem.mask = Describe<innertile_heads_input>(mask_, offsets[3], strides[3]);
    problem.out = Describe<innertile_heads_output>(out, offsets[4], strides[4]);
    return innertile_attention(&problem);
  };
  CheckWithoutGil([&] {
    innertile_status status = INNERTILE_OK;
    for (int64_t index = 0; index < calls && status == INNERTILE_OK; ++index) status = call(index);
    // Too great a depth, or a format of long blocks, is a bad argument to a Python caller.
    return status == INNERTILE_UNSUPPORTED ? INNERTILE_INVALID_ARGUMENT : status;
  });
}

}  // namespace innertile::python
