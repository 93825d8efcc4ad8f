#include "ggml/abi/tensor.h"

#include <algorithm>
#include <atomic>

#include "ggml/abi/probe.h"

namespace innertile::ggml {
namespace {

using Bytes = std::span<std::byte>;

Bytes BytesOf(Tensor* tensor) {
  return {reinterpret_cast<std::byte*>(tensor), TheHost().tensor_overhead()};
}

template <typename Value>
bool Holds(Tensor* tensor, size_t offset, const Value& value) {
  const Bytes bytes = BytesOf(tensor);
  return offset + sizeof(Value) <= bytes.size() &&
         std::memcmp(&bytes[offset], static_cast<const void*>(&value), sizeof(Value)) == 0;
}

int32_t& WordAt(Tensor* tensor, size_t offset) {
  return *reinterpret_cast<int32_t*>(&BytesOf(tensor)[offset]);
}

size_t FirstOffset(const std::string& field, const std::function<bool(size_t)>& is_there) {
  for (size_t at = 0; at + sizeof(int32_t) <= TheHost().tensor_overhead(); at += sizeof(int32_t)) {
    if (is_there(at)) return at;
  }
  ThrowNotFound("a tensor's " + field);
}

template <typename Value>
size_t OffsetOf(const std::string& field, Tensor* tensor, const Value& value) {
  return FirstOffset(field, [&](size_t at) { return Holds(tensor, at, value); });
}

// The word that turns one node into the other.
size_t OffsetOfOp(Tensor* sum, Tensor* product) {
  const std::string_view name = TheHost().op_desc(product);
  return FirstOffset("operation", [&](size_t at) {
    // ggml looks the number up unchecked, and every release has more operations than this.
    constexpr uint32_t kFewestOps = 64;
    if (static_cast<uint32_t>(WordAt(product, at)) >= kFewestOps) return false;
    std::swap(WordAt(sum, at), WordAt(product, at));
    const bool turned = name == TheHost().op_desc(sum);
    std::swap(WordAt(sum, at), WordAt(product, at));
    return turned;
  });
}

size_t OffsetOfFlags(Tensor* tensor) {
  const std::vector<std::byte> before(BytesOf(tensor).begin(), BytesOf(tensor).end());
  TheHost().set_output(tensor);
  return FirstOffset("flags", [&](size_t at) {
    return std::memcmp(&before[at], &WordAt(tensor, at), sizeof(int32_t)) != 0;
  });
}

size_t OffsetOfBuffer(Trial& trial) {
  constexpr size_t kBytes = 256;
  std::byte* memory = trial.AlignedBytes(kBytes);
  Buffer* buffer = trial.Own(TheHost().cpu_buffer_from_ptr(memory, kBytes));
  Tensor* placed = trial.WithoutData(kF32, {1, 1, 1, 1});
  TheHost().tensor_alloc(buffer, placed, memory);
  return OffsetOf("buffer", placed, Word(buffer));
}

// A word is a source if a node that is put there joins the graph.
size_t CountSources(Trial& trial, Tensor* sum, Tensor* other_node) {
  void** sources = WordsOf(&BytesOf(sum)[tensor_layout.sources]);
  size_t count = 2;
  for (; Holds(sum, tensor_layout.sources + count * sizeof(void*), uintptr_t{0}); ++count) {
    if (tensor_layout.sources + count * sizeof(void*) == tensor_layout.viewed) break;
    sources[count] = other_node;
    const bool has_joined = TheHost().graph_n_nodes(trial.GraphOf(sum)) == 2;
    sources[count] = nullptr;
    if (!has_joined) break;
  }
  return count;
}

// A sum has no parameters, so the list ends at the first word that is set, or is of another field.
size_t CountParams(Tensor* sum, size_t flags) {
  const TensorLayout& layout = tensor_layout;
  const std::array fields = {flags, layout.type, layout.buffer, layout.viewed};
  size_t end = layout.params;
  while (Holds(sum, end, int32_t{0}) && std::ranges::count(fields, end) == 0)
    end += sizeof(int32_t);
  return (end - layout.params) / sizeof(int32_t);
}

// By name, and only if both libraries give its blocks the same size.
innertile_type LookUpType(int type) {
  const Host& host = TheHost();
  const innertile_type ours = innertile_type_from_name(host.type_name(type));
  const bool agrees =
      innertile_type_block_values(ours) == host.blck_size(type) &&
      innertile_type_block_bytes(ours) == static_cast<int64_t>(host.type_size(type));
  return agrees ? ours : 0;
}

innertile_type TypeOf(int type) {
  // One more than the answer, so that 0 means "not asked yet".
  static std::array<std::atomic<innertile_type>, 256> answers;
  if (type >= std::ssize(answers)) return LookUpType(type);
  if (answers[type] == 0) answers[type] = LookUpType(type) + 1;
  return answers[type] - 1;
}

}  // namespace

void LearnTensorLayout() {
  const Host& host = TheHost();
  Trial trial;
  Context* context = trial.context();
  TensorLayout& layout = tensor_layout;

  constexpr Extents kSizes = {6, 3, 5, 7};
  Tensor* halves = trial.New(kF16, kSizes);
  Tensor* integers = trial.New(kI32, kSizes);
  layout.type = FirstOffset("type", [&](size_t at) {
    return Holds(halves, at, int32_t{kF16}) && Holds(integers, at, int32_t{kI32});
  });
  layout.sizes = OffsetOf("sizes", halves, kSizes);
  layout.strides = OffsetOf("strides", halves, Extents{2, 12, 36, 180});
  layout.data = OffsetOf("data", halves, Word(host.get_data(halves)));
  layout.name = Word(host.get_name(halves)) - Word(halves);
  if (layout.name >= host.tensor_overhead()) ThrowNotFound("a tensor's name");
  layout.buffer = OffsetOfBuffer(trial);

  Tensor* x = trial.New(kF32, kSizes);
  Tensor* y = trial.New(kF32, kSizes);
  Tensor* sum = host.add(context, x, y);
  layout.sources = OffsetOf("sources", sum, std::array{Word(x), Word(y)});
  layout.op = OffsetOfOp(sum, host.mul(context, x, y));
  constexpr float kFactor = 1.2345F;
  layout.params = OffsetOf("parameters", host.scale(context, x, kFactor), kFactor);
  // A view of a view has the first as its source, and names the owner elsewhere.
  Tensor* view = host.transpose(context, host.transpose(context, x));
  layout.viewed = OffsetOf("owner", view, Word(x));

  layout.source_count = CountSources(trial, sum, host.mul(context, x, y));
  layout.flags = OffsetOfFlags(y);
  layout.param_count = CountParams(sum, layout.flags);
  layout.compute_flag = WordAt(sum, layout.flags);  // counting its sources has put it in a graph
  layout.meaning_bytes = std::max({layout.type + sizeof(int32_t), layout.op + sizeof(int32_t),
                                   layout.flags + sizeof(int32_t), layout.buffer + sizeof(void*),
                                   layout.viewed + sizeof(void*), layout.data + sizeof(void*),
                                   layout.sizes + sizeof(Extents), layout.strides + sizeof(Extents),
                                   layout.params + layout.param_count * sizeof(int32_t),
                                   layout.sources + layout.source_count * sizeof(void*)});
}

void Tensor::Imitate(const Tensor& node) {
  Set(tensor_layout.op, node.op());
  for (size_t i = 0; i < params().size(); ++i)
    Set(tensor_layout.params + i * sizeof(int32_t), node.params()[i]);
  for (size_t i = 0; i < sources().size(); ++i) SetSource(i, node.sources()[i]);
}

Array ArrayOf(const Tensor* tensor) {
  if (tensor == nullptr) return {};
  return {TypeOf(tensor->type()), tensor->sizes(), tensor->strides(), tensor->data()};
}

bool IsInHostMemory(const Tensor& tensor) {
  Buffer* buffer = tensor.root().buffer();
  return buffer == nullptr || TheHost().buffer_is_host(buffer);
}

}  // namespace innertile::ggml
