// The .npy reader refuses a file, or gives an array whose every element lies within it.
#include "io/npy.h"

#include <vector>

#include "fuzzing.h"
#include "io/npy_header.h"

using namespace innertile::io;    // NOLINT(google-build-using-namespace)
using namespace innertile::test;  // NOLINT(google-build-using-namespace)

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  // AddressSanitizer sees the exact end of this buffer, but not that of a mapped file.
  const Bytes file(data, size);
  NpyHeader header;
  const bool whole = Accepts([&] { header = ParseNpyHeader(file); }) &&
                     header.data_bytes <= size - NpyHeaderSize(file);
  Array array;
  Require(Accepts([&] { array = ReadNpy(AsFile(AsText(file))); }) == whole,
          "a file is read if and only if it holds what its header promises");
  if (!whole) return 0;

  array.data = data + NpyHeaderSize(file);
  std::vector<std::byte> copy(header.data_bytes);
  CopyElements(array, copy.data());
  Require(ToDoubles(array).size() * array.element->bytes == copy.size(), "each element is read");

  const std::string written = FormatNpyHeader(*array.element, array.shape);
  const NpyHeader again = ParseNpyHeader(std::as_bytes(std::span(written)));
  Require(again.element == array.element && again.shape == array.shape, "headers read back");
  return 0;
}
