// A GGUF model, mapped and never copied. Versions 2 and 3 are read, in one file or split over
// several; gguf_header.h describes a tensor and states the limits.
#ifndef INNERTILE_TOOLS_IO_GGUF_H_
#define INNERTILE_TOOLS_IO_GGUF_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/gguf_header.h"
#include "io/input_file.h"

namespace innertile::io {

constexpr int64_t kGgufMaxParts = 8192;

// Tensor data and metadata strings are valid while the model lives.
class GgufModel {
 public:
  // Any part of a split model opens all of it. Throws std::runtime_error with the path and cause.
  explicit GgufModel(const std::string& path);

  // The tensors come in the order of the files.
  [[nodiscard]] const std::vector<GgufTensor>& tensors() const { return tensors_; }
  [[nodiscard]] const GgufTensor* FindTensor(std::string_view name) const;

  // The result is empty where the key is missing or of another kind.
  [[nodiscard]] std::optional<int64_t> Integer(std::string_view key) const;
  [[nodiscard]] std::optional<std::string_view> String(std::string_view key) const;

  // The experts that each token uses: the architecture's expert_used_count.
  [[nodiscard]] std::optional<int64_t> ExpertsUsed() const;

 private:
  GgufHeader ReadFile(const std::string& path);
  void ReadParts(const std::string& path, int64_t parts);

  std::vector<std::unique_ptr<InputFile>> files_;
  GgufMetadata metadata_;
  std::vector<GgufTensor> tensors_;
};

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_GGUF_H_
