// The loop over K leaves a tile of sums in registers, and hands it to a consumer. A consumer alone
// knows what becomes of the sums, so a new use of a product needs no new loop.
#ifndef INNERTILE_CODEGEN_TILE_CONSUMER_H_
#define INNERTILE_CODEGEN_TILE_CONSUMER_H_

#include <vector>

#include "codegen/ir/ir.h"

namespace innertile {

using Tile = std::vector<ir::Values>;  // [row][vector]

// A place says where in C a tile belongs. Only its first `rows` by `columns` are real.
struct TilePlace {
  ir::Value row;
  ir::Value column;
  ir::Value rows;
  ir::Value columns;
};

class TileConsumer {
 public:
  // A kernel calls this before the loop over K, to start loading what Consume will need.
  virtual void Expect(const TilePlace& /*place*/) const {}
  virtual void Consume(const Tile& tile, const TilePlace& place) const = 0;

 protected:
  TileConsumer() = default;
  TileConsumer(const TileConsumer&) = default;
  TileConsumer& operator=(const TileConsumer&) = default;
  ~TileConsumer() = default;
};

// Stores the tile row after row, with no gaps.
inline void SpillTile(const Tile& tile, ir::Value buffer) {
  int64_t offset = 0;
  for (const ir::Values& row : tile) {
    for (const ir::Value vector : row) {
      ir::Store(vector, buffer + offset);
      offset += vector.GetType().Bytes();
    }
  }
}

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_CONSUMER_H_
