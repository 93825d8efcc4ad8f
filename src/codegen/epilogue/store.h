// The consumer of the catalogue's tiles. A whole tile that needs only alpha, beta and a bias goes
// straight from its registers to C. Anything else passes through a tile-sized stack buffer to a
// finish kernel. The bits do not depend on which way a tile went.
#ifndef INNERTILE_CODEGEN_EPILOGUE_STORE_H_
#define INNERTILE_CODEGEN_EPILOGUE_STORE_H_

#include "codegen/ir/vectors.h"
#include "codegen/tile/consumer.h"
#include "model/kernel_key.h"

namespace innertile {

// The store is already aimed at the tile's first row, so a place's `row` and `rows` are unused.
class CatalogueStore final : public TileConsumer {
 public:
  // `store` points to StoreArgs.
  CatalogueStore(const Machine& machine, ir::Value store, Element acc, int rows, int columns)
      : machine_(machine), store_(store), acc_(acc), rows_(rows), columns_(columns) {}

  void Expect(const TilePlace& place) const override;
  void Consume(const Tile& tile, const TilePlace& place) const override;

 private:
  void StoreFromRegisters(const Tile& tile, ir::Value first_column, ir::Value last_lanes) const;
  void StoreThroughFinish(const Tile& tile, ir::Value first_column, ir::Value columns) const;

  const Machine& machine_;
  ir::Value store_;
  Element acc_;
  int rows_;
  int columns_;
};

// This consumer stores a tile that waits in a buffer, of which a place names some rows. Whole rows
// that only replace C, or add to it, go straight there.
class CatalogueRowStore final : public TileConsumer {
 public:
  // The buffer's rows are `columns` wide, which is a whole number of vectors.
  CatalogueRowStore(const Machine& machine, ir::Value store, Element acc, ir::Value sums,
                    int columns)
      : machine_(machine), store_(store), acc_(acc), sums_(sums), columns_(columns) {}

  void Expect(const TilePlace& place) const override;
  void Consume(const Tile& /*none*/, const TilePlace& place) const override;

 private:
  const Machine& machine_;
  ir::Value store_;
  Element acc_;
  ir::Value sums_;
  int columns_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_EPILOGUE_STORE_H_
