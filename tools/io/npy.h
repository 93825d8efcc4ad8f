// NumPy's .npy files, versions 1 to 3. npy_header.h states the limits.
#ifndef INNERTILE_TOOLS_IO_NPY_H_
#define INNERTILE_TOOLS_IO_NPY_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "io/array.h"
#include "io/output_file.h"

namespace innertile::io {

// The array points into the mapped file, in either order; only big-endian data is copied.
// Throws std::runtime_error with the path and the cause.
Array ReadNpy(const std::string& path);

// `data` is row-major. The caller commits the file.
void WriteNpy(OutputFile& file, const ElementType& element, std::span<const int64_t> shape,
              const std::byte* data);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_NPY_H_
