#include "codegen/tile/relayout.h"

#include <algorithm>

#include "codegen/tile/tile_loop.h"
#include "model/arithmetic.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// A copy reads this many source rows side by side, so that several are on their way from memory.
constexpr int kRowsAtOnce = 8;

class RelayoutEmitter {
 public:
  RelayoutEmitter(const Machine& machine, const RelayoutKey& key, const RelayoutOperands& operands)
      : machine_(machine),
        key_(key),
        layout_(key.layout),
        scalar_(TypeOf(key.source)),
        in_(operands) {
    if (key.order == SourceOrder::kAlongWidth) in_.source_width_stride = Index(scalar_.Bytes());
    if (key.order == SourceOrder::kAlongDepth) in_.source_depth_stride = Index(scalar_.Bytes());
    if (!in_.prefetch.Exists()) in_.prefetch = Constant(kPointer, 0);
  }

  void Emit() const {
    switch (key_.order) {
      case SourceOrder::kAlongWidth:
        return Copy();
      case SourceOrder::kAlongDepth:
        return Transpose();
      case SourceOrder::kStrided:
        return CopyVectors(Index(0), in_.width, Index(0));
    }
  }

 private:
  [[nodiscard]] Value Source(Value column, Value k) const {
    return in_.source + column * in_.source_width_stride + k * in_.source_depth_stride;
  }

  [[nodiscard]] Value Packed(Value column, Value k) const {
    const int column_bytes = layout_.group * Bytes(layout_.type);
    return in_.packed + (column >> Log2(layout_.Width())) * in_.panel_stride +
           (k >> Log2(layout_.group)) * in_.step_stride +
           (column & (layout_.Width() - 1)) * column_bytes;
  }

  [[nodiscard]] Value Converted(Value values) const {
    return Convert(machine_, values, key_.source, layout_.type);
  }

  // Starts on the next runs of the source, if they are far apart. The hardware needs a few lines of
  // each to notice it, and a short run is over by then.
  void PrefetchRuns(Value first, Value count, Value stride, Value length) const {
    constexpr int64_t kHeadBytes = 8 * kCacheLine;
    If((stride > 2 * kHeadBytes) & (count > 0), [&] {
      For(0, Min(length * scalar_.Bytes(), kHeadBytes), kCacheLine, [&](Value offset) {
        const Variable line(first + offset);
        Repeat(count, [&] {
          Prefetch(*line, CacheLevel::kL2);
          line.Add(stride);
        });
      });
    });
  }

  void Copy() const {
    const Value whole_panels = in_.width & -layout_.Width();
    const Value whole_blocks = in_.depth & -kRowsAtOnce;
    const Value whole_steps = in_.depth & -layout_.group;
    CopyPanels(whole_panels, Index(0), whole_blocks, kRowsAtOnce);
    CopyPanels(whole_panels, whole_blocks, whole_steps, layout_.group);
    if (layout_.group > 1) CopyVectors(Index(0), whole_panels, whole_steps);
    CopyVectors(whole_panels, in_.width, Index(0));
  }

  void CopyPanels(Value width, Value first_k, Value end_k, int rows) const {
    const Type row_type = scalar_.Times(layout_.Width());
    For(first_k, end_k, rows, [&](Value k) {
      if (rows == kRowsAtOnce)
        PrefetchRuns(Source(Index(0), k + rows), Min(in_.depth - k - rows, rows),
                     in_.source_depth_stride, in_.width);
      const Streams source(Source(Index(0), k), in_.source_depth_stride, rows);
      const Streams packed(Packed(Index(0), k), in_.step_stride, rows / layout_.group);
      Repeat(width >> Log2(layout_.Width()), [&] {
        for (int step = 0; step < rows / layout_.group; ++step) {
          Values group;
          for (int row = 0; row < layout_.group; ++row) {
            group.push_back(Load(row_type, source.At(step * layout_.group + row, 0)));
          }
          Store(Converted(Interleave(group)), packed.At(step, 0));
        }
        source.Advance(row_type.Bytes());
        packed.Advance(in_.panel_stride);
      });
    });
  }

  // Copies a vector at a time, masked at both edges.
  void CopyVectors(Value first_column, Value end_column, Value first_k) const {
    const Type type = scalar_.Times(layout_.lanes);
    const auto load = [&](Value address, Value count) {
      if (key_.order == SourceOrder::kStrided) {
        return GatherFirst(type, address, in_.source_width_stride, count);
      }
      return LoadUpTo(machine_, type, address, count);
    };
    const auto copy = [&](Value column, Value k) {
      const Value count = Min(in_.width - column, layout_.lanes);
      Values group = {load(Source(column, k), count)};
      for (int row = 1; row < layout_.group; ++row) {
        group.push_back(IfElse(
            k + row < in_.depth, [&] { return load(Source(column, k + row), count); },
            [&] { return Constant(type, 0); }));
      }
      Store(Converted(Interleave(group)), Packed(column, k));
    };
    const auto along_depth = [&](const std::function<void(Value)>& body) {
      For(first_k, in_.depth, layout_.group, body);
    };
    const auto along_width = [&](const std::function<void(Value)>& body) {
      For(first_column, end_column, layout_.lanes, body);
    };
    if (key_.order == SourceOrder::kStrided) {
      along_depth([&](Value k) { along_width([&](Value column) { copy(column, k); }); });
    } else {
      // These are edges, and along one the mask stays the same.
      along_width([&](Value column) { along_depth([&](Value k) { copy(column, k); }); });
    }
  }

  // A unit is the `group` values that stay together. A square is as many steps as there are units
  // in 128 bits, which is what x86's cheap shuffles reach across.
  [[nodiscard]] int UnitBytes() const { return layout_.group * Bytes(layout_.type); }
  [[nodiscard]] int SquareSteps() const { return std::min(16 / UnitBytes(), layout_.lanes); }
  [[nodiscard]] int SquareDepth() const { return SquareSteps() * layout_.group; }

  // Loads put each column's piece in the right 128 bits, so no shuffle has to cross them.
  [[nodiscard]] Values TransposeSquare(const std::function<Value(int)>& column_address) const {
    const int side = SquareSteps();
    // Float shuffles have the forms with a memory operand.
    const Type unit = {UnitBytes() >= 4 ? Kind::kFloat : Kind::kInteger, 8 * UnitBytes()};
    Values vectors;
    for (int i = 0; i < side; ++i) {
      Values pieces;
      for (int column = i; column < layout_.lanes; column += side) {
        pieces.push_back(Load(scalar_.Times(SquareDepth()), column_address(column)));
      }
      vectors.push_back(Reinterpret(Converted(Concatenate(pieces)), unit));
    }
    return TransposeWithin128Bits(vectors);
  }

  void TransposeSquares(Value column, Value depth, const Body& each_turn) const {
    const Streams source(Source(column, Index(0)), in_.source_width_stride, layout_.lanes);
    const Variable packed(Packed(column, Index(0)));
    Repeat(depth >> Log2(SquareDepth()), [&] {
      each_turn();
      for (const Value step : TransposeSquare([&](int i) { return source.At(i, 0); })) {
        Store(step, *packed);
        packed.Add(in_.step_stride);
      }
      source.Advance(SquareDepth() * scalar_.Bytes());
    });
  }

  void Transpose() const {
    const Value whole_squares = in_.depth & -SquareDepth();
    For(0, in_.width, layout_.lanes, [&](Value column) {
      const auto fetching_next_columns = [&] {
        const Value next = column + layout_.lanes;
        PrefetchRuns(Source(next, Index(0)), Min(in_.width - next, layout_.lanes),
                     in_.source_width_stride, in_.depth);
        TransposeSquares(column, whole_squares, [] {});
      };
      const auto fetching_as_told = [&] {
        const Prefetcher prefetcher(in_.prefetch);
        TransposeSquares(column, whole_squares,
                         [&] { prefetcher.Step(layout_.lanes * SquareDepth() * scalar_.Bytes()); });
        prefetcher.Save();
      };
      const Value is_whole = column + layout_.lanes <= in_.width;
      // Only attention says what to fetch, and its keys are floats.
      If(is_whole, [&] {
        IsFloat(key_.source) ? If(in_.prefetch == 0, fetching_next_columns, fetching_as_told)
                             : fetching_next_columns();
      });
      TransposeEdge(column, Select(is_whole, whole_squares, 0));
    });
  }

  // Ragged squares are first copied, with their padding, to the stack.
  void TransposeEdge(Value column, Value first_k) const {
    const Type piece = scalar_.Times(SquareDepth());
    const Value staging = LocalBuffer(int64_t{layout_.lanes} * piece.Bytes());
    If(first_k < in_.depth, [&] {
      // The square is kept in memory, where it takes no shuffles to put together.
      StoreInPlace(Constant(piece.Times(piece.lanes * layout_.lanes), 0), staging);
      For(first_k, in_.depth, SquareDepth(), [&](Value k) {
        const Value count = in_.depth - k;
        For(0, Min(in_.width - column, layout_.lanes), 1, [&](Value i) {
          Store(LoadUpTo(machine_, piece, Source(column + i, k), count),
                staging + i * piece.Bytes());
        });
        const Values steps = TransposeSquare([&](int i) { return staging + i * piece.Bytes(); });
        const Value packed = Packed(column, k);
        for (int step = 0; step < SquareSteps(); ++step) {
          If(count > step * layout_.group,
             [&] { Store(steps[step], packed + in_.step_stride * step); });
        }
      });
    });
  }

  const Machine& machine_;
  const RelayoutKey& key_;
  PanelLayout layout_;
  Type scalar_;
  RelayoutOperands in_;
};

}  // namespace

void EmitRelayout(const Machine& machine, const RelayoutKey& key,
                  const RelayoutOperands& operands) {
  RelayoutEmitter(machine, key, operands).Emit();
}

void EmitRelayout(const Machine& machine, const RelayoutKey& key, Value args) {
  EmitRelayout(machine, key,
               {INNERTILE_FIELD(kPointer, args, RelayoutArgs, source),
                INNERTILE_FIELD(kI64, args, RelayoutArgs, source_width_stride),
                INNERTILE_FIELD(kI64, args, RelayoutArgs, source_depth_stride),
                INNERTILE_FIELD(kPointer, args, RelayoutArgs, packed),
                INNERTILE_FIELD(kI64, args, RelayoutArgs, step_stride),
                INNERTILE_FIELD(kI64, args, RelayoutArgs, panel_stride),
                INNERTILE_FIELD(kI64, args, RelayoutArgs, width),
                INNERTILE_FIELD(kI64, args, RelayoutArgs, depth),
                INNERTILE_FIELD(kPointer, args, RelayoutArgs, prefetch)});
}

}  // namespace innertile
