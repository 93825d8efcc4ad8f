#include "innertile/matmul/operand.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "common/text.h"
#include "io/gguf.h"
#include "io/npy.h"
#include "io/utf8_path.h"

namespace innertile::tools {
namespace {

bool IsFile(const std::string& path) {
  std::error_code error;
  const auto status = std::filesystem::status(io::Utf8Path(path), error);
  return path == "-" || (exists(status) && !is_directory(status));
}

// Paths and tensor names may both hold colons, so the longest prefix that is a file is the path.
size_t FindTensorColon(const std::string& argument) {
  if (IsFile(argument)) return std::string::npos;
  for (size_t colon = argument.size(); colon-- > 0;) {
    if (argument[colon] == ':' && IsFile(argument.substr(0, colon))) return colon;
  }
  // Nothing exists. Split all the same, so that the error names the missing model.
  constexpr std::string_view kSuffix = ".gguf:";
  const size_t suffix = argument.rfind(kSuffix);
  return suffix == std::string::npos ? suffix : suffix + kSuffix.size() - 1;
}

const io::GgufTensor& FindTensor(const io::GgufModel& model, const std::string& path,
                                 const std::string& name) {
  if (const io::GgufTensor* tensor = model.FindTensor(name); tensor != nullptr && !name.empty()) {
    return *tensor;
  }
  if (model.tensors().empty()) throw std::runtime_error(fmt::format("{} has no tensors", path));
  std::vector<std::string_view> names;
  names.reserve(model.tensors().size());
  for (const io::GgufTensor& tensor : model.tensors()) names.emplace_back(tensor.name);
  throw std::runtime_error(fmt::format("{} has no tensor '{}'; the nearest of its {} is '{}'", path,
                                       name, names.size(), Printable(Nearest(name, names))));
}

// A pipe can be read only once, and several operands may be tensors of the model in it.
std::shared_ptr<io::GgufModel> OpenModel(const std::string& path) {
  static std::map<std::string, std::shared_ptr<io::GgufModel>> models;
  std::shared_ptr<io::GgufModel>& model = models[path];
  if (model == nullptr) model = std::make_shared<io::GgufModel>(path);
  return model;
}

Operand LoadTensor(const std::string& argument, size_t colon) {
  const std::string path = argument.substr(0, colon);
  const auto model = OpenModel(path);
  const io::GgufTensor& tensor = FindTensor(*model, path, argument.substr(colon + 1));
  if (tensor.type == 0) {
    throw std::runtime_error(fmt::format(
        "cannot use {}: {} is not supported; try a model in another format, such as Q4_K_M or Q8_0",
        argument, tensor.type_name));
  }
  io::Array array{.element = io::FindElementType(tensor.type),
                  .shape = tensor.shape,
                  .data = tensor.data.data(),
                  .owner = model};
  std::vector<int64_t> stored_shape = tensor.shape;
  if (array.element == nullptr) {
    array.element = io::FindElementType(INNERTILE_U8);
    stored_shape.back() = tensor.row_bytes;
  }
  array.strides = io::RowMajorStrides(stored_shape);
  return {.argument = argument,
          .tensor_name = tensor.name,
          .type = tensor.type,
          .type_name = tensor.type_name,
          .array = std::move(array)};
}

}  // namespace

std::string Operand::WithShape() const {
  return fmt::format("{} ({})", argument, io::FormatShape(array.shape));
}

std::string Operand::WithType() const { return fmt::format("{} ({})", argument, type_name); }

Operand LoadOperand(const std::string& argument) {
  if (const size_t colon = FindTensorColon(argument); colon != std::string::npos) {
    return LoadTensor(argument, colon);
  }
  const io::Array array = io::ReadNpy(argument);
  return {.argument = argument,
          .type = array.element->type,
          .type_name = std::string(array.element->name),
          .array = array};
}

Operand LoadPlainOperand(const std::string& argument) {
  Operand operand = LoadOperand(argument);
  if (operand.IsQuantized()) {
    throw std::runtime_error(
        fmt::format("cannot use {} here: only the second operand may be in a block format",
                    operand.WithType()));
  }
  return operand;
}

}  // namespace innertile::tools
