// The cost model: cycles on one core, from counts of instructions and of the bytes that cross each
// level of cache. It prices the library's plans and compiled ones alike.
#ifndef INNERTILE_PLAN_COST_H_
#define INNERTILE_PLAN_COST_H_

#include "plan/blocking.h"
#include "plan/storage.h"

namespace innertile {

struct Cost {
  double multiply;
  double store;
  double stage_lhs;
  double stage_rhs;
  double memory;  // waiting that the arithmetic does not hide

  [[nodiscard]] double Total() const { return multiply + store + stage_lhs + stage_rhs + memory; }
};

// A byte from beyond L2 takes one core this long, whether L3 or DRAM answers. A Zen 3 core reads 5
// bytes a cycle from DRAM and about twice that from L3.
inline constexpr double kMemoryCyclesPerByte = 0.12;

// Prices one matrix of a batch.
Cost Estimate(const Tiling& tiling, const Blocking& blocking, const Target& target);

// The cycles of the instructions that stage `rows` of the lhs, or `columns` of the rhs, through all
// depth.
double StageLhsCycles(const Tiling& tiling, const Blocking& blocking, int64_t rows);
double StageRhsCycles(const Tiling& tiling, int64_t columns);

// The bytes that `width` of an operand takes as kernels read it, through all depth.
inline double LaidOutBytes(const Tiling& tiling, const Operand& operand, int64_t width) {
  return Real(width) / operand.layout.panel_width * Real(operand.layout.PanelBytes(tiling.depth));
}

}  // namespace innertile

#endif  // INNERTILE_PLAN_COST_H_
