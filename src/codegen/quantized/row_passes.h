// A block kernel works on its rows in passes, in one of two ways.
//
// Usually its sums fill the registers, and one pass takes all rows. A kernel that counts its rows
// turns that round: a few steps of decoded weights fill the registers, the sums wait on the stack,
// and a loop gives each row a pass. Any number of rows then share one decoding.
#ifndef INNERTILE_CODEGEN_QUANTIZED_ROW_PASSES_H_
#define INNERTILE_CODEGEN_QUANTIZED_ROW_PASSES_H_

#include <functional>

#include "codegen/tile/tile_loop.h"
#include "model/kernel_key.h"

namespace innertile {

struct Pass {
  const Streams& lhs;
  ir::Value offset;  // of the pass's rows in a SlowTile
};

using PerVector = std::function<ir::Value(int vector)>;

// A row here is one row of intrinsics.
class RowPasses {
 public:
  // `args` points to MultiplyArgs.
  RowPasses(const BlockMultiplyKey& key, ir::Value args);

  [[nodiscard]] bool Counts() const { return count_.Exists(); }
  [[nodiscard]] int Rows() const { return rows_; }  // of one pass
  [[nodiscard]] int Vectors() const { return vectors_; }
  [[nodiscard]] int MostPasses() const { return most_passes_; }

  void ForEach(const Streams& lhs, const std::function<void(const Pass&)>& visit) const;

  // These give values that all rows share. Ahead of a loop over rows, they are made at once. Else
  // Held() makes them at each use, and Kept() at the first.
  [[nodiscard]] PerVector Held(const PerVector& make) const;
  [[nodiscard]] PerVector Kept(const PerVector& make) const;

 private:
  int rows_;
  int vectors_;
  int most_passes_;
  int row_bytes_;
  ir::Value count_;
  ir::Value lhs_stride_;
};

// A slow tile changes only once a pass. It lives on the stack if the registers are better spent.
class SlowTile {
 public:
  SlowTile(const RowPasses& passes, ir::Type type, bool in_registers);

  [[nodiscard]] ir::Value Get(const Pass& pass, int row, int vector) const;
  void Set(const Pass& pass, int row, int vector, ir::Value value) const;
  void Set(const Pass& pass, const Tile& tile) const;
  void Clear(const Pass& pass) const;
  [[nodiscard]] ir::Value Memory() const { return memory_; }

 private:
  [[nodiscard]] ir::Value Address(const Pass& pass, int row, int vector) const;

  int rows_;
  int vectors_;
  ir::Type type_;
  Accumulators registers_;
  ir::Value memory_;
};

}  // namespace innertile

#endif  // INNERTILE_CODEGEN_QUANTIZED_ROW_PASSES_H_
