#include "io/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace innertile::io {
namespace {

constexpr int64_t kMaxElements = int64_t{1} << 59;

template <typename T>
T LoadBits(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
double Load(const std::byte* at) {
  return static_cast<double>(LoadBits<T>(at));
}

double LoadBf16(const std::byte* at) {
  return std::bit_cast<float>(uint32_t{LoadBits<uint16_t>(at)} << 16);
}

double LoadF16(const std::byte* at) {
  const auto bits = LoadBits<uint16_t>(at);
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                              : std::numeric_limits<double>::quiet_NaN();
  } else if (exponent > 0) {
    magnitude = std::ldexp(1024 + fraction, exponent - 25);
  }
  return (bits >> 15) != 0 ? -magnitude : magnitude;
}

double LoadF8E4M3(const std::byte* at) {
  const int bits = LoadBits<uint8_t>(at);
  const int exponent = (bits >> 3) & 15;
  if ((bits & 127) == 127) return std::numeric_limits<double>::quiet_NaN();
  const double magnitude =
      std::ldexp((bits & 7) + (exponent > 0 ? 8 : 0), std::max(exponent, 1) - 10);
  return bits > 127 ? -magnitude : magnitude;
}

constexpr auto kElementTypes = std::to_array<ElementType>({
    {"float16", 'f', 2, INNERTILE_F16, LoadF16},
    {"float32", 'f', 4, INNERTILE_F32, Load<float>},
    {"float64", 'f', 8, INNERTILE_F64, Load<double>},
    {"bfloat16", 'V', 2, INNERTILE_BF16, LoadBf16},  // ml_dtypes saves it as two opaque bytes
    // Only GGUF files have this type: in .npy files, several types look alike as one opaque byte.
    {"float8_e4m3fn", 0, 1, INNERTILE_F8_E4M3, LoadF8E4M3},
    {"complex64", 'c', 8, INNERTILE_C64, Load<float>},
    {"complex128", 'c', 16, INNERTILE_C128, Load<double>},
    {"int8", 'i', 1, INNERTILE_I8, Load<int8_t>},
    {"int16", 'i', 2, INNERTILE_I16, Load<int16_t>},
    {"int32", 'i', 4, INNERTILE_I32, Load<int32_t>},
    {"int64", 'i', 8, 0, Load<int64_t>},
    {"uint8", 'u', 1, INNERTILE_U8, Load<uint8_t>},
    {"uint16", 'u', 2, 0, Load<uint16_t>},
    {"uint32", 'u', 4, 0, Load<uint32_t>},
    {"uint64", 'u', 8, 0, Load<uint64_t>},
    {"bool", 'b', 1, 0, Load<uint8_t>},
});

template <typename Visit>
void ForEachElement(const Array& array, size_t axis, const std::byte* at, const Visit& visit) {
  if (axis == array.shape.size()) return visit(at);
  const int64_t step = array.strides[axis] * array.element->bytes;
  for (int64_t i = 0; i < array.shape[axis]; ++i) {
    ForEachElement(array, axis + 1, at + (i * step), visit);
  }
}

}  // namespace

const ElementType* FindElementType(char kind, int64_t bytes) {
  const auto* found = std::ranges::find_if(kElementTypes, [&](const ElementType& element) {
    return element.kind == kind && element.bytes == bytes;
  });
  return found == kElementTypes.end() ? nullptr : found;
}

const ElementType* FindElementType(innertile_type type) {
  const auto* found = std::ranges::find(kElementTypes, type, &ElementType::type);
  return type == 0 || found == kElementTypes.end() ? nullptr : found;
}

const ElementType* FindElementType(std::string_view name) {
  const auto* found = std::ranges::find(kElementTypes, name, &ElementType::name);
  return found == kElementTypes.end() ? nullptr : found;
}

std::optional<int64_t> CountElements(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMaxElements / count) return std::nullopt;
    count *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

std::string FormatShape(std::span<const int64_t> shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "×"));
}

void CopyElements(const Array& array, std::byte* destination) {
  const int64_t count = CountElements(array.shape).value_or(0);
  const int64_t bytes = array.element->bytes;
  if (count == 0) return;
  if (array.strides == RowMajorStrides(array.shape)) {
    std::copy_n(array.data, count * bytes, destination);
    return;
  }
  ForEachElement(array, 0, array.data,
                 [&](const std::byte* at) { destination = std::copy_n(at, bytes, destination); });
}

std::vector<double> ToDoubles(const Array& array) {
  const int64_t count = CountElements(array.shape).value_or(0);
  std::vector<double> values;
  if (count == 0) return values;
  values.reserve(count);
  ForEachElement(array, 0, array.data,
                 [&](const std::byte* at) { values.push_back(array.element->load(at)); });
  return values;
}

}  // namespace innertile::io
