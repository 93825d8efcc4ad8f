// One of ggml's tensors, read at offsets that are learnt as the plug-in loads: tensors are made
// with known sizes, sources and parameters, and the plug-in looks where those land.
#ifndef INNERTILE_INTEGRATIONS_GGML_ABI_TENSOR_H_
#define INNERTILE_INTEGRATIONS_GGML_ABI_TENSOR_H_

#include <cstring>
#include <span>

#include "ggml/abi/host.h"
#include "ggml/abi/trial.h"
#include "innertile/innertile.h"

namespace innertile::ggml {

// Offsets in bytes.
struct TensorLayout {
  size_t type, buffer, sizes, strides, op, params, sources, viewed, data, name;
  size_t param_count, source_count;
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

  // The tensor that owns the bytes.
  [[nodiscard]] const Tensor& root() const {
    const auto* viewed = At<const Tensor*>(tensor_layout.viewed);
    return *(viewed == nullptr ? this : viewed);
  }

  void SetBuffer(Buffer* buffer) {
    const_cast<Buffer*&>(At<Buffer*>(tensor_layout.buffer)) = buffer;
  }

 private:
  template <typename Field>
  [[nodiscard]] const Field& At(size_t offset) const {
    return *reinterpret_cast<const Field*>(reinterpret_cast<const std::byte*>(this) + offset);
  }
};

// A tensor's values in Innertile's terms.
struct Array {
  innertile_type type = 0;  // 0 where Innertile lacks it
  Extents sizes = {};
  Extents strides = {};  // in bytes
  std::byte* data = nullptr;

  bool operator==(const Array&) const = default;

  [[nodiscard]] bool IsBlockFormat() const { return innertile_type_block_values(type) > 1; }
  [[nodiscard]] bool IsFloat() const {
    return type == INNERTILE_F32 || type == INNERTILE_F16 || type == INNERTILE_BF16;
  }
  // Whether weights and caches may have its type, though it is no block format.
  [[nodiscard]] bool IsStoredFloat() const { return IsFloat() || type == INNERTILE_F8_E4M3; }
  // Whether Innertile can walk it: it is not empty, has no gaps in a row, and has whole Steps().
  [[nodiscard]] bool IsRegular() const;
  // The strides as Innertile counts them: a plain type's in elements, a block format's in bytes.
  [[nodiscard]] Extents Steps() const;
};

// An empty Array for null.
Array ArrayOf(const Tensor* tensor);

// Whether a tensor's address holds its values in ggml's layout, as a repacked weight's does not.
bool IsInHostMemory(const Tensor& tensor);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_ABI_TENSOR_H_
