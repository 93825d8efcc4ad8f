// The header of one GGUF file: metadata, and where each tensor lies. Parsing touches no tensor data
// and checks every count against the bytes that remain before it allocates for it.
#ifndef INNERTILE_TOOLS_IO_GGUF_HEADER_H_
#define INNERTILE_TOOLS_IO_GGUF_HEADER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "innertile/innertile.h"
#include "io/input_file.h"

namespace innertile::io {

// Real models have a few thousand tensors, under a hundred keys and headers of about 10 MB.
constexpr uint64_t kGgufMaxHeaderBytes = uint64_t{256} << 20;
constexpr uint64_t kGgufMaxStringBytes = uint64_t{128} << 20;
constexpr uint64_t kGgufMaxTensors = uint64_t{1} << 18;
constexpr uint64_t kGgufMaxKeys = uint64_t{1} << 16;
constexpr uint64_t kGgufMaxKeyBytes = 65535;
constexpr uint64_t kGgufMaxNameBytes = 1024;
constexpr uint64_t kGgufMaxRank = 8;
constexpr uint64_t kGgufMaxNesting = 8;

struct GgufTensor {
  std::string name;  // any bytes: escape it before printing
  // The outermost size comes first, as in NumPy and unlike in the file: [N, K] or [experts, N, K].
  std::vector<int64_t> shape;
  std::string type_name;    // "q4_k", or "ggml type 77" for one newer than this reader
  innertile_type type = 0;  // 0 where innertile.h has no such type
  int64_t row_bytes = 0;    // of K values; rows and matrices follow one another with no gaps
  Bytes data;               // inside the file; empty for a type newer than this reader
};

// Booleans are integers. Arrays are checked and skipped, and stand here as std::monostate.
using GgufValue = std::variant<std::monostate, int64_t, double, std::string_view>;
using GgufMetadata = std::map<std::string_view, GgufValue, std::less<>>;

struct GgufHeader {
  GgufMetadata metadata;
  std::vector<GgufTensor> tensors;
};

// The result points into `file`. Throws std::runtime_error with the cause.
GgufHeader ParseGgufHeader(Bytes file);

}  // namespace innertile::io

#endif  // INNERTILE_TOOLS_IO_GGUF_HEADER_H_
