#include "io/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "io/foreign_file.h"
#include "io/input_file.h"
#include "io/npy_header.h"

namespace innertile::io {
namespace {

static_assert(std::endian::native == std::endian::little);

std::vector<int64_t> ColumnMajorStrides(std::vector<int64_t> shape) {
  std::ranges::reverse(shape);
  std::vector<int64_t> strides = RowMajorStrides(shape);
  std::ranges::reverse(strides);
  return strides;
}

std::vector<std::byte> SwapBytes(Bytes data, int64_t element_bytes) {
  std::vector<std::byte> swapped(data.begin(), data.end());
  for (auto at = swapped.begin(); at != swapped.end(); at += element_bytes) {
    std::reverse(at, at + element_bytes);
  }
  return swapped;
}

Array ReadArray(const std::shared_ptr<InputFile>& file) {
  RequireFormat(*file, kNpyMagic, ".npy");
  const size_t offset = NpyHeaderSize(file->Prefix(kNpyPreambleBytes));
  const NpyHeader header = ParseNpyHeader(file->Prefix(offset));
  // Like numpy.load, this leaves alone whatever follows the array.
  const Bytes data = file->Prefix(offset + header.data_bytes).subspan(offset);
  if (data.size() < header.data_bytes) {
    throw std::runtime_error(fmt::format(
        "truncated: {} {} needs {} bytes, but {} follow the header", FormatShape(header.shape),
        header.element->name, header.data_bytes, data.size()));
  }
  Array array{.element = header.element,
              .shape = header.shape,
              .strides = header.fortran_order ? ColumnMajorStrides(header.shape)
                                              : RowMajorStrides(header.shape),
              .data = data.data(),
              .owner = file};
  if (header.big_endian) {
    const int64_t part_bytes = header.element->bytes / (header.element->IsComplex() ? 2 : 1);
    auto swapped = std::make_shared<std::vector<std::byte>>(SwapBytes(data, part_bytes));
    array.data = swapped->data();
    array.owner = std::move(swapped);
  }
  return array;
}

}  // namespace

Array ReadNpy(const std::string& path) {
  try {
    return ReadArray(std::make_shared<InputFile>(path));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

void WriteNpy(OutputFile& file, const ElementType& element, std::span<const int64_t> shape,
              const std::byte* data) {
  const auto bytes = static_cast<size_t>(CountElements(shape).value_or(0) * element.bytes);
  file.Write(FormatNpyHeader(element, shape));
  file.Write(AsText({data, bytes}));
}

}  // namespace innertile::io
