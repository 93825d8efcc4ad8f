// The third step of a plan, and the first that looks at the thread count: what the threads stage
// together, and what a unit of work is. Nothing here bears on the order of summation.
//
// A line is a strip of C along one axis, at most a cache block wide, and its tiles are numbered
// [batch][split of K][line][tile]. There are as many units as tiles, and units are equal work. So
// in a triangle a unit may span many tiles or none, and elsewhere it is one tile.
#ifndef INNERTILE_PLAN_DISTRIBUTION_H_
#define INNERTILE_PLAN_DISTRIBUTION_H_

#include <cstdint>

#include "plan/schedule.h"
#include "plan/sharing.h"

namespace innertile {

struct Distribution {
  int threads;
  SharedOperand shared_lhs;
  SharedOperand shared_rhs;
  // A range of these units stages the same fraction of each shared operand's pieces.
  Workload staging;
  bool along_rows;
  int64_t line_width;
  int64_t lines;  // in one split of one batch
  int64_t line_tiles;
  Workload multiplying;
};

// `cycles` is the estimate for one thread.
Distribution Distribute(const Tiling& tiling, const Blocking& blocking, double cycles, int threads);

struct Portion {
  int64_t batch;
  int64_t split;
  Range rows;
  Range columns;
  Range depth;
};

// The tiles that make up these units.
Range TilesOf(const Tiling& tiling, const Distribution& distribution, Range units);

// The part of `tiles` that lies in one line, counted over all batches and splits.
Portion PortionOf(const Tiling& tiling, const Blocking& blocking, const Distribution& distribution,
                  Range tiles, int64_t line);

template <typename Visit>
void ForEachPortion(const Tiling& tiling, const Blocking& blocking,
                    const Distribution& distribution, Range units, const Visit& visit) {
  const Range tiles = TilesOf(tiling, distribution, units);
  if (tiles.Size() == 0) return;
  const int64_t each = distribution.line_tiles;
  for (int64_t line = tiles.begin / each; line * each < tiles.end; ++line) {
    visit(PortionOf(tiling, blocking, distribution, tiles, line));
  }
}

inline Range PiecesOf(const Workload& staging, Range units, const SharedOperand& shared) {
  if (shared.pieces == staging.units) return units;
  return {units.begin * shared.pieces / staging.units, units.end * shared.pieces / staging.units};
}

}  // namespace innertile

#endif  // INNERTILE_PLAN_DISTRIBUTION_H_
