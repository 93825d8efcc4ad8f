// The header of a .npy file: a magic string, a version, a length, and a Python dictionary such as
//   {'descr': '<f4', 'fortran_order': False, 'shape': (128, 768), }
// The functions that read it throw std::runtime_error with the cause.
#ifndef INNERTILE_TOOLS_IO_NPY_HEADER_H_
#define INNERTILE_TOOLS_IO_NPY_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/array.h"
#include "io/input_file.h"

namespace innertile::io {

// NumPy writes headers of about 128 bytes, and itself allows no higher rank.
constexpr size_t kNpyMaxHeaderBytes = size_t{1} << 20;
constexpr size_t kNpyMaxRank = 64;

struct NpyHeader {
  const ElementType* element = nullptr;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  size_t data_bytes = 0;
};

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// The offset of the data, from the file's first kNpyPreambleBytes.
constexpr size_t kNpyPreambleBytes = 12;
size_t NpyHeaderSize(Bytes start);

// `start` is the file, at least up to the data.
NpyHeader ParseNpyHeader(Bytes start);

// The header is of version 1.0, for little-endian and row-major data.
std::string FormatNpyHeader(const ElementType& element, std::span<const int64_t> shape);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_NPY_HEADER_H_
