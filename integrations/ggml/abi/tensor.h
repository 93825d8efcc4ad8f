// One of ggml's tensors, read at offsets that are learnt as the plug-in loads: tensors are made
// with known sizes, sources and parameters, and the plug-in looks where those land.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_TENSOR_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_TENSOR_H_

#include <bit>
#include <cstring>
#include <span>

#include "ggml/abi/array.h"
#include "ggml/abi/host.h"
#include "ggml/abi/trial.h"

namespace innertile::ggml {

// Offsets in bytes.
struct TensorLayout {
  size_t type, buffer, sizes, strides, op, params, sources, viewed, data, name, flags;
  size_t param_count, source_count;
  int32_t compute_flag;  // 0 in a release that computes every node of a graph
  size_t meaning_bytes;  // the fields above but the name lie within so many
};

inline TensorLayout tensor_layout;

// Throws what it cannot find.
void LearnTensorLayout();

class Tensor {
 public:
  Tensor() = delete;
  Tensor(const Tensor&) = delete;

  [[nodiscard]] int32_t type() const { return At<int32_t>(tensor_layout.type); }
  [[nodiscard]] Buffer* buffer() const { return At<Buffer*>(tensor_layout.buffer); }
  [[nodiscard]] const Extents& sizes() const { return At<Extents>(tensor_layout.sizes); }
  // In bytes.
  [[nodiscard]] const Extents& strides() const { return At<Extents>(tensor_layout.strides); }
  [[nodiscard]] int32_t op() const { return At<int32_t>(tensor_layout.op); }
  [[nodiscard]] std::span<const int32_t> params() const {
    return {&At<int32_t>(tensor_layout.params), tensor_layout.param_count};
  }
  [[nodiscard]] std::span<const Tensor* const> sources() const {
    return {&At<const Tensor*>(tensor_layout.sources), tensor_layout.source_count};
  }
  [[nodiscard]] std::byte* data() const { return At<std::byte*>(tensor_layout.data); }
  [[nodiscard]] const char* name() const { return &At<char>(tensor_layout.name); }

  [[nodiscard]] float FloatParam(size_t index) const {
    return std::bit_cast<float>(params()[index]);
  }
  [[nodiscard]] bool IsMarkedForComputing() const {
    return (At<int32_t>(tensor_layout.flags) & tensor_layout.compute_flag) ==
           tensor_layout.compute_flag;
  }
  // While these bytes stay the same, so does what the tensor means.
  [[nodiscard]] std::span<const std::byte> Meaning() const {
    return {&At<std::byte>(0), tensor_layout.meaning_bytes};
  }

  // The tensor that owns the bytes.
  [[nodiscard]] const Tensor& root() const {
    const auto* viewed = At<const Tensor*>(tensor_layout.viewed);
    return *(viewed == nullptr ? this : viewed);
  }

  // The rest is for the plug-in's own tensors.
  void SetBuffer(Buffer* buffer) { Set(tensor_layout.buffer, buffer); }
  void SetData(const void* data) { Set(tensor_layout.data, data); }
  void SetSource(size_t index, const Tensor* source) {
    Set(tensor_layout.sources + index * sizeof(void*), source);
  }
  // Takes a node's operation, parameters and sources.
  void Imitate(const Tensor& node);

 private:
  template <typename Field>
  void Set(size_t offset, Field value) {
    const_cast<Field&>(At<Field>(offset)) = value;
  }

  template <typename Field>
  [[nodiscard]] const Field& At(size_t offset) const {
    return *reinterpret_cast<const Field*>(reinterpret_cast<const std::byte*>(this) + offset);
  }
};

// An empty Array for null.
Array ArrayOf(const Tensor* tensor);

// Whether a tensor's address holds its values in ggml's layout, as a repacked weight's does not.
bool IsInHostMemory(const Tensor& tensor);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_TENSOR_H_
