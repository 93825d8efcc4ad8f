#include "io/gguf_header.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "io/array.h"
#include "io/ggml_types.h"

namespace innertile::io {
namespace {

static_assert(std::endian::native == std::endian::little);

enum class ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64,
};
// The size of each ValueType. A string or an array counts as empty.
constexpr std::array<uint64_t, 13> kLeastValueBytes = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
// These are the sizes of a key and of a tensor's description at their shortest.
constexpr uint64_t kLeastKeyBytes = 13;
constexpr uint64_t kLeastTensorBytes = 24;
constexpr uint64_t kDefaultAlignment = 32;

void CheckLimit(uint64_t value, uint64_t limit, std::string_view what) {
  if (value > limit) {
    throw std::runtime_error(fmt::format("{} is {}, over the limit of {}", what, value, limit));
  }
}

class Cursor {
 public:
  explicit Cursor(Bytes file) : file_(file) {}

  [[nodiscard]] uint64_t position() const { return position_; }

  void Expect(uint64_t count, uint64_t bytes_each) const {
    uint64_t bytes = 0;
    if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > file_.size() - position_) {
      throw std::runtime_error(fmt::format(
          "truncated or damaged: the header runs past the file's {} bytes", file_.size()));
    }
    CheckLimit(position_ + bytes, kGgufMaxHeaderBytes, "the header's size");
  }

  Bytes Take(uint64_t count, uint64_t bytes_each = 1) {
    Expect(count, bytes_each);
    const Bytes taken = file_.subspan(position_, count * bytes_each);
    position_ += taken.size();
    return taken;
  }

  template <typename T>
  T Read() {
    T value;
    std::memcpy(&value, Take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view ReadString(uint64_t limit, std::string_view what) {
    const auto length = Read<uint64_t>();
    CheckLimit(length, limit, what);
    return AsText(Take(length));
  }

 private:
  Bytes file_;
  uint64_t position_ = 0;
};

ValueType ReadValueType(Cursor& cursor) {
  const auto number = cursor.Read<uint32_t>();
  if (number >= kLeastValueBytes.size()) {
    throw std::runtime_error(fmt::format("damaged: unknown metadata type {} at byte {}", number,
                                         cursor.position() - sizeof number));
  }
  return static_cast<ValueType>(number);
}

std::string_view ReadStringValue(Cursor& cursor) {
  return cursor.ReadString(kGgufMaxStringBytes, "a string's length");
}

void SkipArray(Cursor& cursor, uint64_t depth) {
  CheckLimit(depth, kGgufMaxNesting, "the nesting of arrays");
  const ValueType type = ReadValueType(cursor);
  const auto count = cursor.Read<uint64_t>();
  const uint64_t bytes_each = kLeastValueBytes[static_cast<size_t>(type)];
  cursor.Expect(count, bytes_each);
  if (type == ValueType::kString) {
    for (uint64_t i = 0; i < count; ++i) ReadStringValue(cursor);
  } else if (type == ValueType::kArray) {
    for (uint64_t i = 0; i < count; ++i) SkipArray(cursor, depth + 1);
  } else {
    cursor.Take(count, bytes_each);
  }
}

GgufValue ReadValue(Cursor& cursor) {
  switch (ReadValueType(cursor)) {
    case ValueType::kU8:
    case ValueType::kBool:
      return int64_t{cursor.Read<uint8_t>()};
    case ValueType::kI8:
      return int64_t{cursor.Read<int8_t>()};
    case ValueType::kU16:
      return int64_t{cursor.Read<uint16_t>()};
    case ValueType::kI16:
      return int64_t{cursor.Read<int16_t>()};
    case ValueType::kU32:
      return int64_t{cursor.Read<uint32_t>()};
    case ValueType::kI32:
      return int64_t{cursor.Read<int32_t>()};
    case ValueType::kU64: {
      const auto value = cursor.Read<uint64_t>();
      if (value > std::numeric_limits<int64_t>::max()) return static_cast<double>(value);
      return static_cast<int64_t>(value);
    }
    case ValueType::kI64:
      return cursor.Read<int64_t>();
    case ValueType::kF32:
      return double{cursor.Read<float>()};
    case ValueType::kF64:
      return cursor.Read<double>();
    case ValueType::kString:
      return ReadStringValue(cursor);
    case ValueType::kArray:
      SkipArray(cursor, 1);
      break;
  }
  return {};
}

void ReadMagicAndVersion(Cursor& cursor) {
  if (AsText(cursor.Take(4)) != "GGUF") throw std::runtime_error("not a GGUF file");
  const auto version = cursor.Read<uint32_t>();
  if (version == 2 || version == 3) return;
  if (version == __builtin_bswap32(2) || version == __builtin_bswap32(3)) {
    throw std::runtime_error("the model is big-endian; convert it with gguf-convert-endian");
  }
  throw std::runtime_error(fmt::format("GGUF version {} is not supported; 2 and 3 are", version));
}

GgufMetadata ReadMetadata(Cursor& cursor, uint64_t count) {
  CheckLimit(count, kGgufMaxKeys, "the number of metadata keys");
  cursor.Expect(count, kLeastKeyBytes);
  GgufMetadata metadata;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string_view key = cursor.ReadString(kGgufMaxKeyBytes, "a key's length");
    if (!metadata.emplace(key, ReadValue(cursor)).second) {
      throw std::runtime_error(fmt::format("damaged: the key {} appears twice", InQuotes(key)));
    }
  }
  return metadata;
}

// The specification asks for a multiple of 8 and ggml for a power of two. Either will do.
uint64_t AlignmentOf(const GgufMetadata& metadata) {
  const auto entry = metadata.find("general.alignment");
  if (entry == metadata.end()) return kDefaultAlignment;
  const int64_t* value = std::get_if<int64_t>(&entry->second);
  if (value == nullptr || *value <= 0 || *value > std::numeric_limits<uint32_t>::max() ||
      (*value % 8 != 0 && 8 % *value != 0)) {
    throw std::runtime_error("damaged: general.alignment is not a positive multiple of 8");
  }
  return static_cast<uint64_t>(*value);
}

// Where a tensor lies in the data section, which starts after the last tensor's description.
struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

Extent ReadTensor(Cursor& cursor, GgufTensor& tensor) {
  tensor.name = cursor.ReadString(kGgufMaxNameBytes, "a tensor name's length");
  const auto rank = cursor.Read<uint32_t>();
  CheckLimit(rank, kGgufMaxRank, "a tensor's rank");
  for (uint32_t i = 0; i < rank; ++i) tensor.shape.push_back(cursor.Read<int64_t>());
  std::ranges::reverse(tensor.shape);
  const auto type_number = cursor.Read<uint32_t>();
  const auto offset = cursor.Read<uint64_t>();

  const std::optional<int64_t> values = CountElements(tensor.shape);
  if (!values) {
    throw std::runtime_error(fmt::format("damaged: tensor {} has the impossible shape {}",
                                         InQuotes(tensor.name), FormatShape(tensor.shape)));
  }
  const std::optional<GgmlType> type = FindGgmlType(type_number);
  if (!type) {
    tensor.type_name = fmt::format("ggml type {}", type_number);
    return {.offset = offset};
  }
  const int64_t k = tensor.shape.empty() ? 1 : tensor.shape.back();
  if (k % type->block_values != 0) {
    throw std::runtime_error(
        fmt::format("tensor {} has rows of {} values, no multiple of the {} in a {} block",
                    InQuotes(tensor.name), k, type->block_values, type->name));
  }
  tensor.type_name = type->name;
  tensor.type = type->type;
  tensor.row_bytes = k / type->block_values * type->block_bytes;
  return {.offset = offset,
          .bytes = static_cast<uint64_t>(*values / type->block_values * type->block_bytes)};
}

Bytes Locate(Bytes data, Extent extent, uint64_t alignment, std::string_view name) {
  if (extent.offset % alignment != 0) {
    throw std::runtime_error(
        fmt::format("damaged: tensor {} is at offset {}, no multiple of the alignment {}",
                    InQuotes(name), extent.offset, alignment));
  }
  if (extent.offset > data.size() || extent.bytes > data.size() - extent.offset) {
    throw std::runtime_error(
        fmt::format("truncated: tensor {} needs {} bytes at offset {}, but the data has {}",
                    InQuotes(name), extent.bytes, extent.offset, data.size()));
  }
  return data.subspan(extent.offset, extent.bytes);
}

}  // namespace

GgufHeader ParseGgufHeader(Bytes file) {
  Cursor cursor(file);
  ReadMagicAndVersion(cursor);
  const auto tensor_count = cursor.Read<uint64_t>();
  const auto key_count = cursor.Read<uint64_t>();
  CheckLimit(tensor_count, kGgufMaxTensors, "the number of tensors");

  GgufHeader header{.metadata = ReadMetadata(cursor, key_count)};
  const uint64_t alignment = AlignmentOf(header.metadata);
  cursor.Expect(tensor_count, kLeastTensorBytes);
  header.tensors.resize(tensor_count);
  std::vector<Extent> extents(tensor_count);
  for (size_t i = 0; i < tensor_count; ++i) extents[i] = ReadTensor(cursor, header.tensors[i]);

  // A file with no tensor data may end before the padding.
  const uint64_t padded = (cursor.position() + alignment - 1) / alignment * alignment;
  const Bytes data = file.subspan(std::min<uint64_t>(padded, file.size()));
  for (size_t i = 0; i < tensor_count; ++i) {
    header.tensors[i].data = Locate(data, extents[i], alignment, header.tensors[i].name);
  }
  return header;
}

}  // namespace innertile::io
