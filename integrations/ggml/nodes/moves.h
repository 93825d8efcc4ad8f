// The nodes that are several copies: CONCAT, and GET_ROWS and SET_ROWS, by which llama.cpp reads
// and writes its caches. Rows with consecutive indices are one copy.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_MOVES_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_MOVES_H_

#include <optional>

#include "ggml/nodes/chain.h"

namespace innertile::ggml {

inline constexpr Operation kConcat = {"CONCAT", 2, 1};
inline constexpr Operation kGetRows = {"GET_ROWS", 2};
inline constexpr Operation kSetRows = {"SET_ROWS", 3};

// Row i of `listed` is row indices[i] of `table`.
struct IndexedRows {
  Array table;
  Array listed;
  const std::byte* indices;
  int64_t index_stride;
  bool has_wide_indices;  // they are 64 bits, and not 32
  bool writes_table;
  const char* name;

  [[nodiscard]] int64_t IndexOf(int64_t row) const;
};

// These are empty unless the node is one that Innertile serves.
std::optional<TwoChains> ConcatenationOf(const Tensor& node);
std::optional<IndexedRows> IndexedRowsOf(const Tensor& node);

innertile_status Run(const IndexedRows& rows, const Threads& threads);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_MOVES_H_
