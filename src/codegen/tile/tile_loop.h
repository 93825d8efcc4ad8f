// The parts that all multiply kernels share: their arguments, the sweep of a tile along the
// columns, the addresses of its rows, and prefetching.
#ifndef INNERTILE_CODEGEN_TILE_TILE_LOOP_H_
#define INNERTILE_CODEGEN_TILE_TILE_LOOP_H_

#include <functional>
#include <vector>

#include "codegen/ir/ir.h"
#include "codegen/ir/vectors.h"
#include "codegen/tile/consumer.h"
#include "model/intrinsic.h"
#include "model/kernel_abi.h"

namespace innertile {

// Reads a field of the MultiplyArgs that `args` points to.
#define INNERTILE_ARGUMENT(type, field) INNERTILE_FIELD(type, args, MultiplyArgs, field)

// Streams are addresses that are equally spaced and advance together. They share registers as far
// as the architecture's addresses allow; with a constant stride, all do.
class Streams {
 public:
  Streams(ir::Value first, ir::Value stride, int count);
  [[nodiscard]] ir::Value At(int stream, int64_t offset) const;
  void Advance(ir::Operand bytes) const;

 private:
  ir::Value stride_;
  int per_base_;
  std::vector<ir::Variable> bases_;
};

// Walks the PrefetchArgs at an address.
class Prefetcher {
 public:
  explicit Prefetcher(ir::Value args);
  // Step() prefetches for one turn of the inner loop, and at most `most_bytes`, which is what the
  // turn reads of the rhs. A kernel that usually needs all of that saves the tests by a full pace.
  enum class Pace : uint8_t { kAsNeeded, kFull };
  void Step(int most_bytes, Pace pace = Pace::kAsNeeded) const;
  void Save() const;

 private:
  ir::Value args_;
  ir::Variable next_;
  ir::Variable ticks_left_;
};

// Hands `compute(rhs, columns_left)` to the consumer, for each tile of the arguments' columns. A
// tile is `columns` wide, and the rhs then moves on by `panels`.
void SweepColumns(ir::Value args, int columns, int panels,
                  const std::function<Tile(ir::Value, ir::Value)>& compute,
                  const TileConsumer& consumer);

using Accumulators = std::vector<std::vector<ir::Variable>>;
Accumulators MakeAccumulators(int rows, int vectors, const std::function<ir::Value(int)>& of_row);
Accumulators VariablesOf(const Tile& tile);
Tile ValuesOf(const Accumulators& accumulators);

// Gives `before(row, vector)` plus `lhs(row)` times `rhs(vector)` for a whole tile. It holds the
// shorter side in registers, unless the intrinsic needs the lhs there, and loads the other a value
// at a time.
Tile AddOuterProduct(const Machine& machine, const Intrinsic& intrinsic, int rows, int vectors,
                     const std::function<ir::Value(int)>& lhs,
                     const std::function<ir::Value(int)>& rhs,
                     const std::function<ir::Value(int, int)>& before);

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_TILE_TILE_LOOP_H_
