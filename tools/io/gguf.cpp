#include "io/gguf.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <stdexcept>
#include <unordered_set>
#include <utility>

#include "io/foreign_file.h"

namespace innertile::io {
namespace {

template <typename T>
std::optional<T> Lookup(const GgufMetadata& metadata, std::string_view key) {
  const auto entry = metadata.find(key);
  if (entry == metadata.end() || !std::holds_alternative<T>(entry->second)) return std::nullopt;
  return std::get<T>(entry->second);
}

[[noreturn]] void Fail(const std::string& path, std::string_view cause) {
  throw std::runtime_error(fmt::format("cannot read {}: {}", path, cause));
}

// How llama.cpp ends the name of a part; `index` counts from 0.
std::string PartSuffix(uint64_t index, int64_t parts) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, parts);
}

}  // namespace

GgufModel::GgufModel(const std::string& path) {
  GgufHeader header = ReadFile(path);
  metadata_ = std::move(header.metadata);
  if (const int64_t parts = Integer("split.count").value_or(1); parts > 1) {
    ReadParts(path, parts);
  } else {
    tensors_ = std::move(header.tensors);
  }
  std::unordered_set<std::string_view> names;
  for (const GgufTensor& tensor : tensors_) {
    if (!names.insert(tensor.name).second) {
      Fail(path, fmt::format("damaged: tensor {} appears twice", InQuotes(tensor.name)));
    }
  }
}

GgufHeader GgufModel::ReadFile(const std::string& path) {
  try {
    InputFile& file = *files_.emplace_back(std::make_unique<InputFile>(path));
    RequireFormat(file, "GGUF", "GGUF");
    return ParseGgufHeader(file.Prefix(std::numeric_limits<size_t>::max()));
  } catch (const std::runtime_error& error) {
    Fail(path, error.what());
  }
}

void GgufModel::ReadParts(const std::string& path, int64_t parts) {
  if (parts > kGgufMaxParts) {
    Fail(path,
         fmt::format("the number of parts is {}, over the limit of {}", parts, kGgufMaxParts));
  }
  const std::string suffix = PartSuffix(Integer("split.no").value_or(0), parts);
  if (!path.ends_with(suffix)) {
    Fail(path, fmt::format("it is one of {} parts; to find the others, its name must end in {}",
                           parts, suffix));
  }
  const std::string stem = path.substr(0, path.size() - suffix.size());
  metadata_.clear();
  files_.clear();
  for (int64_t index = 0; index < parts; ++index) {
    const std::string part_path = stem + PartSuffix(index, parts);
    GgufHeader part = ReadFile(part_path);
    if (Lookup<int64_t>(part.metadata, "split.no") != index ||
        Lookup<int64_t>(part.metadata, "split.count") != parts) {
      Fail(part_path,
           fmt::format("its header says that it is not part {} of {}", index + 1, parts));
    }
    if (tensors_.size() + part.tensors.size() > kGgufMaxTensors) {
      Fail(path, fmt::format("the number of tensors is over the limit of {}", kGgufMaxTensors));
    }
    if (index == 0) metadata_ = std::move(part.metadata);  // Only the first describes the model.
    std::ranges::move(part.tensors, std::back_inserter(tensors_));
  }
  const int64_t expected = Integer("split.tensors.count").value_or(std::ssize(tensors_));
  if (expected != std::ssize(tensors_)) {
    Fail(path, fmt::format("its parts hold {} tensors, not {}; are they from one model?",
                           tensors_.size(), expected));
  }
}

const GgufTensor* GgufModel::FindTensor(std::string_view name) const {
  const auto found = std::ranges::find(tensors_, name, &GgufTensor::name);
  return found == tensors_.end() ? nullptr : &*found;
}

std::optional<int64_t> GgufModel::Integer(std::string_view key) const {
  return Lookup<int64_t>(metadata_, key);
}

std::optional<std::string_view> GgufModel::String(std::string_view key) const {
  return Lookup<std::string_view>(metadata_, key);
}

std::optional<int64_t> GgufModel::ExpertsUsed() const {
  return Integer(fmt::format("{}.expert_used_count", String("general.architecture").value_or("")));
}

}  // namespace innertile::io
