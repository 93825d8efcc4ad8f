#include "runtime/matmul/outlet.h"

#include <cstdlib>
#include <cstring>

namespace innertile {
namespace {

// Any L2 holds a result of this size. Prefetching it takes up to a third of a shallow tile's time.
constexpr double kNearBytes = 256 * kKiB;

StoreArgs StoreInto(const Tiling& tiling, const Factors& factors) {
  const Output& out = tiling.out;
  const Steps& steps = out.steps;
  const int64_t bytes = Bytes(out.view.type);
  const Element math = EpilogueType(PartType(out.view.type));
  const int64_t row_bytes = std::abs(out.view.row_stride) * bytes;
  const bool is_near = row_bytes <= 2 * kCacheLine ||
                       Real(out.rows * tiling.batches) * Real(row_bytes) <= kNearBytes;
  // Staging or the fold applies a complex alpha, and the outlet a complex beta.
  const bool has_alpha = steps.has_alpha && factors.alpha.imaginary == 0;
  const double beta = steps.has_complex_beta ? 1 : factors.beta.real;
  const auto flag_if = [](bool is_set, int64_t flag) { return is_set ? flag : 0; };
  StoreArgs store = {
      .row_stride = out.is_scattered ? 0 : out.view.row_stride * bytes,
      .column_stride = out.IsBuffered() || IsComplex(out.view.type)
                           ? Bytes(tiling.acc)
                           : out.view.column_stride * bytes,
      .flags = flag_if(has_alpha, kTimesAlpha) | flag_if(steps.has_beta, kPlusBetaC) |
               flag_if(beta == 1, kBetaIsOne) | flag_if(steps.has_complex_beta, kBetaIsComplex) |
               flag_if(out.NeedsFinish(tiling.acc), kNeedsFinish) |
               flag_if(out.is_transposed, kVectorsPerRow) | flag_if(is_near, kOutIsNear) |
               flag_if(steps.HasMatrices(), kHasMatrices) | flag_if(steps == Steps{}, kHasNoSteps),
      .alpha = FactorOf(factors.alpha.real, math),
      .beta = FactorOf(beta, math),
      .activation = static_cast<int64_t>(steps.activation)};
  for (size_t step = 0; step < kMatrixSteps.size(); ++step) {
    const View& matrix = steps.matrices[step];
    store.matrices[step] = {.row_stride = out.is_scattered ? 0 : matrix.row_stride * bytes,
                            .column_stride = matrix.column_stride * bytes};
  }
  return store;
}

template <int64_t kBytes>
void CopyStrided(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                 int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
}

[[gnu::always_inline]] inline void CopyNumbers(int64_t bytes, const std::byte* from,
                                               int64_t from_stride, std::byte* to,
                                               int64_t to_stride, int64_t count) {
  if (from_stride == to_stride) {
    std::memcpy(to, from, count * bytes);
  } else {
    const auto copy = bytes == 4 ? CopyStrided<4> : (bytes == 8 ? CopyStrided<8> : CopyStrided<16>);
    copy(from, from_stride, to, to_stride, count);
  }
}

template <typename N>
void Scale(Complex factor, std::byte* first, int64_t stride, int64_t count) {
  const typename N::Multiplier times(factor);
  for (int64_t i = 0; i < count; ++i) {
    N::StoreOne(times(N::LoadOne(first + i * stride)), first + i * stride);
  }
}

template <typename N>
void FoldInto(std::byte* first, const std::byte* second, Fold fold, Conjugates conjugates,
              Complex alpha, int64_t count) {
  constexpr int64_t kPart = N::kBytes / 2;
  if (fold == Fold::kDots) {
    // The loop starts at the end, since the result grows over the real parts.
    for (int64_t i = count - 1; i >= 0; --i) {
      N::StoreOne(
          typename N::Vector{N::LoadPart(first + i * kPart), N::LoadPart(second + i * kPart)},
          first + i * N::kBytes);
    }
  } else {
    int64_t at = 0;
    for (; at + 16 <= count * N::kBytes; at += 16) {
      N::Store(N::Product(N::Load(first + at), N::Load(second + at), conjugates), first + at);
    }
    if (at < count * N::kBytes) {
      N::StoreOne(N::Product(N::LoadOne(first + at), N::LoadOne(second + at), conjugates),
                  first + at);
    }
  }
  if (alpha.imaginary != 0) Scale<N>(alpha, first, N::kBytes, count);
  // A finish kernel reads whole vectors, and stale bytes could raise a floating-point exception.
  std::memset(first + count * N::kBytes, 0, kCacheLine);
}

}  // namespace

void MoveFinishingDown(StoreArgs& store, int64_t rows, int64_t value_bytes) {
  if (store.row_offsets != nullptr) store.row_offsets += rows;
  if (store.partials != nullptr) store.partials += rows * store.partial_row_stride;
  if ((store.flags & kHasMatrices) != 0) {
    for (StepMatrix& matrix : store.matrices) {
      if (matrix.data != nullptr) matrix.data += rows * matrix.row_stride;
      if (matrix.row_offsets != nullptr) matrix.row_offsets += rows;
    }
  }
  if ((store.flags & kVectorsPerRow) == 0) return;
  if (store.scale != nullptr) store.scale += rows * value_bytes;
  if (store.bias != nullptr) store.bias += rows * value_bytes;
}

void MoveRight(StoreArgs& store, int64_t columns, int64_t value_bytes) {
  store.out += columns * store.column_stride;
  if (store.partials != nullptr) store.partials += columns * value_bytes;
  if ((store.flags & kHasMatrices) != 0) {
    for (StepMatrix& matrix : store.matrices) {
      if (matrix.data != nullptr) matrix.data += columns * matrix.column_stride;
    }
  }
  if ((store.flags & kVectorsPerRow) != 0) return;
  for (const std::byte** vector : {&store.weight_scale, &store.scale, &store.bias}) {
    if (*vector != nullptr) *vector += columns * value_bytes;
  }
}

Outlet::Outlet(const Tiling& tiling, const KernelTable& kernels, const Factors& factors)
    : store_(StoreInto(tiling, factors)),
      factors_(factors),
      conjugates_(tiling.conjugates),
      coverage_(tiling.out.coverage),
      fold_(tiling.out.fold),
      is_buffered_(tiling.out.IsBuffered()),
      is_contiguous_(tiling.out.view.column_stride == 1),
      clears_imaginary_diagonal_(tiling.out.steps.clears_imaginary_diagonal),
      columns_(tiling.out.columns),
      sum_bytes_(Bytes(tiling.acc)),
      number_stride_(tiling.out.view.column_stride * Bytes(tiling.out.view.type)),
      lanes_(tiling.intrinsic->lanes),
      panel_(RhsLayout(*tiling.intrinsic, tiling.acc).Width()),
      buffer_columns_(kBufferRowBytes / sum_bytes_) {
  const Features unit = WidestVectorUnit(tiling.intrinsic->needs).needs;
  store_.finish = kernels.Find<FinishFunction>(
      FinishKey{unit, tiling.acc, PartType(tiling.out.view.type), tiling.out.steps.HasMatrices()});
  finish_sums_ = kernels.Find<FinishFunction>(FinishKey{unit, tiling.acc, tiling.acc});
  activate_ = kernels.Find<ActivateFunction>(ActivateKey{unit, tiling.acc});
}

// Calls visit(place in C, place in a buffer for these rows and columns, numbers) for each row.
template <typename Visit>
void Outlet::ForEachWantedRun(std::byte* c, Range rows, Range columns, const Visit& visit) const {
  // Copies keep these in registers, since a visit may write to any byte.
  const Coverage coverage = coverage_;
  const int64_t row_stride = store_.row_stride;
  const int64_t number_stride = number_stride_;
  const int64_t sum_bytes = sum_bytes_;
  columns.end = std::min(columns.end, columns_);
  const Range wanted_rows = coverage.RowsOf(rows, columns);
  for (int64_t row = wanted_rows.begin; row < wanted_rows.end; ++row) {
    const Range wanted = coverage.ColumnsOf({row, row + 1}, columns);
    visit(c + row * row_stride + (wanted.begin >> coverage.log2_parts) * number_stride,
          (row - rows.begin) * kBufferRowBytes + (wanted.begin - columns.begin) * sum_bytes,
          wanted.Size() >> coverage.log2_parts);
  }
}

void Outlet::CopyIn(std::byte* c, Range rows, Range columns, Buffer& buffer) const {
  // Stale bytes could raise a floating-point exception.
  for (int64_t row = 0; row < rows.Size(); ++row) {
    std::memset(&buffer[row * kBufferRowBytes], 0, columns.Size() * sum_bytes_);
  }
  const int64_t bytes = sum_bytes_ << coverage_.log2_parts;
  ForEachWantedRun(c, rows, columns, [&](const std::byte* in_c, int64_t offset, int64_t count) {
    CopyNumbers(bytes, in_c, number_stride_, &buffer[offset], bytes, count);
  });
}

void Outlet::CopyOut(const Buffer& buffer, Range rows, Range columns, std::byte* c) const {
  const int64_t bytes = sum_bytes_ << coverage_.log2_parts;
  const int64_t stride = number_stride_;
  ForEachWantedRun(c, rows, columns, [&](std::byte* in_c, int64_t offset, int64_t count) {
    CopyNumbers(bytes, &buffer[offset], bytes, in_c, stride, count);
  });
  if (!clears_imaginary_diagonal_) return;
  const int64_t end = std::min(rows.end, columns.end / 2);
  for (int64_t row = std::max(rows.begin, columns.begin / 2); row < end; ++row) {
    std::byte* imaginary = c + row * (store_.row_stride + number_stride_) + sum_bytes_;
    bytes == C64::kBytes ? std::memset(imaginary, 0, 4) : std::memset(imaginary, 0, 8);
  }
}

void Outlet::ApplyComplexBeta(std::byte* c, Range rows, Range columns) const {
  const auto scale = 2 * sum_bytes_ == C64::kBytes ? Scale<C64> : Scale<C128>;
  ForEachWantedRun(c, rows, columns, [&](std::byte* in_c, int64_t /*offset*/, int64_t count) {
    scale(factors_.beta, in_c, number_stride_, count);
  });
}

void Outlet::FinishRow(const StoreArgs& whole, bool is_c, int64_t row, Range columns,
                       const std::byte* sums) const {
  StoreArgs store = whole;
  MoveDown(store, row, sum_bytes_);
  MoveRight(store, columns.begin, sum_bytes_);
  const auto put = [&](Range some) {
    const int64_t skipped = some.begin - columns.begin;
    store.finish(&store, sums + skipped * sum_bytes_, 0, 1, some.Size(), skipped);
  };
  if (is_c && is_buffered_) return StoreBuffered(whole.out, {row, row + 1}, columns, store, put);
  put(columns);
}

void Outlet::FoldRows(std::byte* first, const std::byte* second, int64_t columns) const {
  const auto fold = 2 * sum_bytes_ == C64::kBytes ? FoldInto<C64> : FoldInto<C128>;
  fold(first, second, fold_, conjugates_, factors_.alpha,
       fold_ == Fold::kDots ? columns : columns / 2);
}

}  // namespace innertile
