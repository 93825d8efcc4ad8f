#include "codegen/compiled/compiled_loops.h"

#include <cstddef>
#include <utility>

#include "codegen/compiled/compiled_store.h"
#include "codegen/tile/matrix_product.h"
#include "codegen/tile/relayout.h"
#include "codegen/tile/tile_loop.h"
#include "codegen/tile/tile_product.h"
#include "model/arithmetic.h"
#include "plan/storage.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

struct Span {
  Value begin;
  Value end;

  [[nodiscard]] Value Size() const { return end - begin; }
};

// An input is a matrix, seen with its depth first. Strides count bytes.
struct Input {
  Value data;
  Value depth_stride;
  Value width_stride;

  [[nodiscard]] Value At(Value k, Value position) const {
    return data + k * depth_stride + position * width_stride;
  }
};

// One dimension of the whole problem.
struct Dimension {
  int64_t size;  // or kDynamic
  int64_t block;
  int64_t tile;
  bool pads;  // a ragged last tile runs at full size, on padded operands

  [[nodiscard]] bool IsOneBlock() const { return size != kDynamic && size <= block; }

  // There is at least one block, since the epilogue applies even with no depth.
  void ForEachBlock(const Span& all, const std::function<void(const Span&)>& body) const {
    if (IsOneBlock()) return body(all);
    const Variable begin(all.begin);
    DoWhile([&] {
      const Span span = {*begin, Min(*begin + block, all.end)};
      body(span);
      begin.Set(span.end);
      return span.end < all.end;
    });
  }

  // Gives each tile's start, the size to compute, and how much of that is real.
  void ForEachTile(const Span& span, const std::function<void(Value, int64_t, Value)>& body) const {
    if (pads) {
      return For(span.begin, span.end, tile,
                 [&](Value at) { body(at, tile, Min(span.end - at, tile)); });
    }
    const int64_t rest = size % tile;
    if (size >= tile) {
      For(span.begin, span.end - (tile - 1), tile, [&](Value at) { body(at, tile, Index(tile)); });
    }
    if (rest != 0) If(span.end == size, [&] { body(Index(size - rest), rest, Index(rest)); });
  }
};

class LoopEmitter {
 public:
  LoopEmitter(const Machine& machine, const CompiledPlan& plan, const Values& arguments)
      : machine_(machine),
        plan_(plan),
        intrinsic_(*plan.tile.intrinsic),
        stages_rhs_(plan.tiling.rhs.IsStaged()),
        part_(arguments.size() > 4 ? arguments[4] : Value()),
        m_(Size(plan.problem.m, offsetof(KernelPart, m))),
        n_(Size(plan.problem.n, offsetof(KernelPart, n))),
        k_(Size(plan.problem.k, offsetof(KernelPart, k))),
        store_(machine, plan, arguments[2], arguments[3], n_),
        rows_{plan.Rows(), plan.blocking.rows, plan.tile.rows,
              plan.Rows() == kDynamic || !intrinsic_.IsFlat()},
        columns_{plan.Columns(), plan.blocking.columns, plan.tiling.TileColumns(),
                 plan.Columns() == kDynamic || !plan.ukernel.empty()},
        depth_{plan.problem.k, plan.blocking.depth} {
    const CompiledProblem& problem = plan.problem;
    const Value one = Index(Bytes(problem.a));
    lhs_ = problem.transpose_a ? Input{arguments[0], m_ * one, one}
                               : Input{arguments[0], one, k_ * one};
    rhs_ = problem.transpose_b ? Input{arguments[1], one, k_ * one}
                               : Input{arguments[1], n_ * one, one};
    if (plan.tiling.swapped) std::swap(lhs_, rhs_);
    if (part_.Exists()) OfferScratch(INNERTILE_FIELD(kPointer, part_, KernelPart, scratch));
    ReserveBuffers();
    if (intrinsic_.matrix != nullptr) {
      matrix_.emplace(machine, plan.tile, plan.panel, Index(plan.tile.rows));
    }
  }

  void Emit() const {
    Span rows = {Index(0), m_};
    Span columns = {Index(0), n_};
    if (part_.Exists()) {
      rows = {Field(offsetof(KernelPart, m_begin)), Field(offsetof(KernelPart, m_end))};
      columns = {Field(offsetof(KernelPart, n_begin)), Field(offsetof(KernelPart, n_end))};
    }
    if (plan_.tiling.swapped) std::swap(rows, columns);
    // Rows are blocked only to bound the waiting sums.
    const Dimension all_rows = {.size = 0, .block = 0};
    (depth_.IsOneBlock() ? all_rows : rows_).ForEachBlock(rows, [&](const Span& some_rows) {
      columns_.ForEachBlock(columns, [&](const Span& some_columns) {
        depth_.ForEachBlock({Index(0), k_}, [&](const Span& depth) {
          MultiplyBlock(some_rows, some_columns, depth);
        });
      });
    });
    if (matrix_) matrix_->GiveBack();
  }

 private:
  [[nodiscard]] Value Field(size_t offset) const {
    return Load(kI64, part_ + static_cast<int64_t>(offset));
  }

  [[nodiscard]] Value Size(int64_t size, size_t offset) const {
    return size == kDynamic ? Field(offset) : Index(size);
  }

  [[nodiscard]] int64_t BlockSteps() const { return plan_.blocking.depth / intrinsic_.k; }

  [[nodiscard]] int64_t LhsPitch() const {
    return Pitch(plan_.blocking.depth * intrinsic_.Rows() * Bytes(intrinsic_.StoredLhs()));
  }

  [[nodiscard]] int64_t PanelStride() const {
    return Pitch(BlockSteps() * plan_.panel.StepBytes());
  }

  // Whether a last step is cut short shows only at run time.
  [[nodiscard]] bool PadsDepth() const { return plan_.problem.k == kDynamic && intrinsic_.k > 1; }

  void ReserveBuffers() {
    if (plan_.stages_lhs || rows_.pads || PadsDepth()) {
      lhs_buffer_ = LocalBuffer(plan_.tile.rows / intrinsic_.Rows() * LhsPitch());
    }
    if (stages_rhs_) {
      rhs_buffer_ = LocalBuffer(plan_.blocking.columns / plan_.panel.Width() * PanelStride());
    }
    if (!depth_.IsOneBlock()) {
      sums_buffer_ =
          LocalBuffer(plan_.blocking.rows * plan_.blocking.columns * Bytes(intrinsic_.acc));
    }
  }

  // Padding is multiplied too, and whatever was there might be a slow denormal.
  void Zero(Value first, Value bytes) const {
    const Type line = kI8.Times(kCacheLine);
    For(0, bytes, kCacheLine, [&](Value offset) { Store(Constant(line, 0), first + offset); });
  }

  void StageRhs(const Span& columns, const Span& depth) const {
    const PanelLayout& panel = plan_.panel;
    if (columns_.pads && columns_.tile > panel.lanes) {
      const Variable tile(Index(0));
      const int64_t tile_bytes = columns_.tile / panel.Width() * PanelStride();
      For(0, columns.Size(), columns_.tile, [&](Value at) {
        If(columns.Size() - at < columns_.tile,
           [&] { Zero(rhs_buffer_ + *tile, Index(tile_bytes)); });
        tile.Add(tile_bytes);
      });
    }
    EmitRelayout(
        machine_, RelayoutFor(intrinsic_.needs, plan_.tiling.rhs.source, Form::kPanels, panel),
        {rhs_.At(depth.begin, columns.begin), rhs_.width_stride, rhs_.depth_stride, rhs_buffer_,
         Index(panel.StepBytes()), Index(PanelStride()), columns.Size(), depth.Size()});
  }

  void StageLhs(Value first, Value rows, Value depth) const {
    const Value pitch = Index(LhsPitch());
    const RelayoutKey key = RelayoutKeyOf(plan_.tiling.lhs, intrinsic_.needs);
    if (intrinsic_.swizzle != nullptr) {
      EmitRelayout(machine_, key,
                   {first, lhs_.width_stride, lhs_.depth_stride, lhs_buffer_,
                    Index(key.layout.StepBytes()), pitch, rows, depth});
      return;
    }
    if (rows_.pads) Zero(lhs_buffer_ + rows * pitch, (Index(rows_.tile) - rows) * pitch);
    EmitRelayout(machine_, key,
                 {first, lhs_.depth_stride, lhs_.width_stride, lhs_buffer_, pitch,
                  Index(kCacheLine), depth, rows});
  }

  [[nodiscard]] Value StagesLhs(Value rows, Value depth) const {
    if (plan_.stages_lhs) return Index(0) == 0;
    Value stages = Index(0) != 0;
    if (rows_.pads) stages = stages | (rows < rows_.tile);
    if (PadsDepth()) stages = stages | ((depth & (intrinsic_.k - 1)) != 0);
    return stages;
  }

  void AimAtLhs(TileOperands& operands, Value first, Value rows) const {
    const Value stages = StagesLhs(rows, operands.depth);
    If(stages, [&] { StageLhs(first, rows, operands.depth); });
    operands.lhs = lhs_buffer_.Exists() ? Select(stages, lhs_buffer_, first) : first;
    operands.lhs_row_stride = Select(stages, Index(LhsPitch()), lhs_.width_stride);
  }

  // Each tile of columns first fetches its share of the next tile's rows.
  void PrefetchLhs(Value next_rows, const Variable& fetched) const {
    const int64_t bytes = plan_.blocking.depth * Bytes(plan_.tiling.lhs.source.type);
    const int64_t share = RoundUp(CeilDiv(bytes, columns_.block / columns_.tile), kCacheLine);
    For(*fetched, Min(*fetched + share, bytes), kCacheLine, [&](Value offset) {
      Value line = next_rows + offset;
      for (int64_t row = 0; row < rows_.tile; ++row, line = Opaque(line + lhs_.width_stride)) {
        Prefetch(line, CacheLevel::kL2);
      }
    });
    fetched.Add(share);
  }

  // A generated loop fetches its share as it goes, which spreads the requests out.
  [[nodiscard]] UpcomingRows ShareOfRows(Value next_rows, int64_t height,
                                         const Variable& fetched) const {
    const int64_t share = CeilDiv(height, columns_.block / columns_.tile);
    const Value first = next_rows + *fetched * lhs_.width_stride;
    fetched.Add(share);
    return {.first = first,
            .stride = lhs_.width_stride,
            .count = static_cast<int>(share),
            .turn_bytes = kStepsPerTurn * intrinsic_.k * Bytes(plan_.tiling.lhs.source.type)};
  }

  void PrefetchResults(Value row, Value column, const Span& depth, Value sums_offset) const {
    If(depth.end == k_, [&] { store_.Expect({row, column, Index(rows_.tile)}); });
    if (depth_.IsOneBlock()) return;
    const int64_t bytes = rows_.tile * columns_.tile * Bytes(intrinsic_.acc);
    For(0, Index(bytes), kCacheLine,
        [&](Value offset) { Prefetch(sums_buffer_ + sums_offset + offset, CacheLevel::kL1); });
  }

  [[nodiscard]] bool PrefetchesLhs() const {
    return plan_.blocking.prefetching == Prefetching::kNextRows &&
           plan_.tiling.lhs.source.IsAlongDepth();
  }

  // A tile has too many lines to ask for at once, so each turn fetches a share of what comes next.
  void MultiplyOnMatrixUnit(const TileOperands& operands, int vectors, const TilePlace& place,
                            const Span& depth, const Variable& sums_offset, Value next_rows,
                            const Variable& fetched) const {
    const int64_t lhs_share = CeilDiv(rows_.tile, columns_.block / columns_.tile);
    const int64_t row_share = CeilDiv(rows_.tile * intrinsic_.Depth(), plan_.blocking.depth);
    const int64_t row_bytes = int64_t{vectors} * plan_.panel.VectorBytes();
    const Variable upcoming(next_rows + *fetched * lhs_.width_stride);
    const Variable expected(Index(0));
    const auto each_turn = [&] {
      for (int64_t row = 0; PrefetchesLhs() && row < lhs_share; ++row) {
        Prefetch(*upcoming + lhs_.width_stride * row, CacheLevel::kL2);
      }
      upcoming.Add(intrinsic_.Depth() * Bytes(plan_.tiling.lhs.source.type));
      For(*expected, Min(*expected + row_share, place.rows), 1, [&](Value row) {
        If(depth.end == k_, [&] { store_.Expect({place.row + row, place.column, Index(1)}); });
        for (int64_t line = 0; !depth_.IsOneBlock() && line < row_bytes; line += kCacheLine) {
          Prefetch(sums_buffer_ + *sums_offset + row * row_bytes + line, CacheLevel::kL1);
        }
      });
      expected.Add(row_share);
    };
    matrix_->Sum(operands, vectors, each_turn, {});
    fetched.Add(lhs_share);
    For(0, place.rows, 1, [&](Value row) {
      WhenSummed(matrix_->Row(row, vectors), depth, sums_offset, [&](const Tile& sums) {
        store_.Consume(sums, {place.row + row, place.column, Index(1), place.columns});
      });
    });
  }

  void MultiplyBlock(const Span& rows, const Span& columns, const Span& depth) const {
    TileOperands operands = {.depth = depth.Size(), .ukernel = plan_.ukernel};
    const bool dots = plan_.tile.form == RhsForm::kDots;
    const int64_t panel_width = dots ? 1 : plan_.panel.Width();
    if (stages_rhs_) StageRhs(columns, depth);
    operands.rhs_step_stride = stages_rhs_ ? Index(plan_.panel.StepBytes()) : rhs_.depth_stride;
    operands.rhs_panel_stride =
        stages_rhs_ ? Index(PanelStride()) : rhs_.width_stride * panel_width;
    const Value first_rhs = stages_rhs_ ? rhs_buffer_ : rhs_.At(depth.begin, columns.begin);

    const Variable sums_offset(Index(0));
    rows_.ForEachTile(rows, [&](Value row, int64_t height, Value real_rows) {
      MultiplyKey key = plan_.tile;
      key.rows = static_cast<int>(height);
      AimAtLhs(operands, lhs_.At(depth.begin, row), real_rows);
      if (key.unbiases) operands.row_starts = RowStartsForBias(machine_, key, operands);
      if (matrix_) matrix_->StartRows(operands);
      const Variable fetched(Index(0));
      columns_.ForEachTile(columns, [&](Value column, int64_t width, Value real_columns) {
        const Value next_rows = lhs_.At(depth.begin, row + height);
        if (PrefetchesLhs() && !matrix_) {
          // A tall tile has no registers left to address more rows.
          if (dots || !plan_.ukernel.empty() || height > 16) {
            PrefetchLhs(next_rows, fetched);
          } else {
            operands.upcoming = ShareOfRows(next_rows, height, fetched);
          }
        }
        if (!IsSmall(plan_.problem) && !matrix_) PrefetchResults(row, column, depth, *sums_offset);
        const int lanes = plan_.panel.lanes;
        if (!dots) key.vectors = static_cast<int>(CeilDiv(width, lanes));
        operands.rhs =
            first_rhs + ((column - columns.begin) >> Log2(static_cast<int>(panel_width))) *
                            operands.rhs_panel_stride;
        operands.columns = real_columns;
        if (!stages_rhs_) operands.last_lanes = Index((width - 1) % lanes + 1);
        if (matrix_) {
          return MultiplyOnMatrixUnit(operands, key.vectors, {row, column, real_rows, real_columns},
                                      depth, sums_offset, next_rows, fetched);
        }
        WhenSummed(TileProduct(machine_, key, plan_.panel, operands), depth, sums_offset,
                   [&](const Tile& sums) {
                     store_.Consume(Unswizzle(intrinsic_, sums),
                                    {row, column, real_rows, real_columns});
                   });
      });
    });
  }

  // Adds the earlier depth blocks' sums, and keeps the result unless this block is the last.
  void WhenSummed(const Tile& tile, const Span& depth, const Variable& offset,
                  const std::function<void(const Tile&)>& finish) const {
    if (depth_.IsOneBlock()) return finish(tile);
    const Value kept = sums_buffer_ + *offset;
    const Type type = tile[0][0].GetType();
    const Accumulators sums = VariablesOf(tile);
    If(depth.begin != 0, [&] {
      int64_t at = 0;
      for (const auto& row : sums) {
        for (const Variable& sum : row) sum.Add(Load(type, kept + type.Bytes() * at++));
      }
    });
    offset.Add(std::ssize(tile) * std::ssize(tile[0]) * type.Bytes());
    If(depth.end == k_, [&] { finish(ValuesOf(sums)); }, [&] { SpillTile(ValuesOf(sums), kept); });
  }

  const Machine& machine_;
  const CompiledPlan& plan_;
  const Intrinsic& intrinsic_;
  bool stages_rhs_;
  Value part_;
  Value m_;
  Value n_;
  Value k_;
  CompiledStore store_;
  Dimension rows_;
  Dimension columns_;
  Dimension depth_;
  Input lhs_;
  Input rhs_;
  Value lhs_buffer_;
  Value rhs_buffer_;
  Value sums_buffer_;
  std::optional<MatrixProduct> matrix_;
};

}  // namespace

void EmitCompiledLoops(const Machine& machine, const CompiledPlan& plan, const Values& arguments) {
  if (plan.problem.m != 0 && plan.problem.n != 0) LoopEmitter(machine, plan, arguments).Emit();
}

}  // namespace innertile
