#include "support/tensor.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/element.h"

namespace innertile::test {
namespace {

// The offsets that a set of dimensions can reach from element 0.
struct Reach {
  int64_t low = 0;
  int64_t high = 0;

  void Add(int64_t size, int64_t stride) {
    (stride < 0 ? low : high) += std::max<int64_t>(size - 1, 0) * stride;
  }
};

// Sizes known at compile time keep the sweeps out of memcpy.
void CopyElement(std::byte* to, const std::byte* from, int64_t size) {
  if (size == 1) *to = *from;
  if (size == 2) std::memcpy(to, from, 2);
  if (size == 4) std::memcpy(to, from, 4);
  if (size == 8) std::memcpy(to, from, 8);
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Layout& layout) {
  out << (layout.transposed ? "{column-major" : "{row-major");
  if (layout.step != 1) out << " step=" << layout.step;
  if (layout.gap != 0) out << " gap=" << layout.gap;
  if (layout.fence != 0) out << " fence=" << layout.fence;
  if (layout.row_sign != 1) out << " row_sign=" << layout.row_sign;
  if (layout.column_sign != 1) out << " column_sign=" << layout.column_sign;
  if (layout.batch_sign != 1) out << " batch_sign=" << layout.batch_sign;
  if (layout.broadcast != 0) out << " broadcast=" << layout.broadcast;
  if (layout.misalign != 0) out << " misalign=" << layout.misalign;
  return out << (layout.edge == Edge::kEnd ? "}" : " guarded at start}");
}

Tensor::Tensor(innertile_type type, int64_t rows, int64_t columns, const Layout& layout,
               std::span<const int64_t> batch)
    : type_(type), element_size_(SizeOf(type)), rows_(rows), columns_(columns) {
  const int64_t lines = std::max<int64_t>(layout.transposed ? columns : rows, 1);
  const int64_t length = std::max<int64_t>(layout.transposed ? rows : columns, 1);
  const int64_t line_stride =
      layout.fence != 0 ? layout.fence : (length * layout.step) + layout.gap;
  row_stride_ = layout.row_sign * (layout.transposed ? layout.step : line_stride);
  column_stride_ = layout.column_sign * (layout.transposed ? line_stride : layout.step);
  matrix_stride_ = layout.batch_sign * lines * line_stride;
  LayOutBatch(batch, layout.broadcast);

  Reach reach;
  reach.Add(rows, row_stride_);
  reach.Add(columns, column_stride_);
  reach.Add(stored_matrices_, matrix_stride_);
  std::byte* lowest = nullptr;
  if (layout.fence != 0) {
    const int64_t line_bytes = (((length - 1) * layout.step) + 1) * element_size_;
    lowest = AllocateFenced(layout, lines * stored_matrices_, line_bytes);
  } else {
    const bool empty = rows == 0 || columns == 0 || stored_matrices_ == 0;
    const int64_t bytes = empty ? 0 : (reach.high - reach.low + 1) * element_size_;
    buffer_ = std::make_unique<GuardedBuffer>(bytes + layout.misalign, layout.edge);
    lowest = buffer_->data() + (layout.edge == Edge::kStart ? layout.misalign : 0);
  }
  origin_ = lowest - (reach.low * element_size_);
}

void Tensor::LayOutBatch(std::span<const int64_t> batch, uint32_t broadcast) {
  matrix_steps_.resize(batch.size());
  batch_strides_.resize(batch.size());
  matrix_offsets_ = {0};
  for (size_t d = batch.size(); d-- > 0;) {
    if (((broadcast >> d) & 1) == 0) {
      matrix_steps_[d] = stored_matrices_;
      stored_matrices_ *= batch[d];
    }
    batch_strides_[d] = matrix_steps_[d] * matrix_stride_;
    const std::vector<int64_t> inner = std::exchange(matrix_offsets_, {});
    for (int64_t i = 0; i < batch[d]; ++i) {
      for (const int64_t offset : inner)
        matrix_offsets_.push_back(offset + (i * batch_strides_[d]));
    }
  }
}

std::byte* Tensor::AllocateFenced(const Layout& layout, int64_t lines, int64_t line_bytes) {
  const int64_t page = PageSize();
  const int64_t stride = layout.fence * element_size_;
  const int64_t first = page + (layout.edge == Edge::kEnd ? page - (line_bytes % page) : 0);
  fenced_ = std::make_unique<Reservation>(first + (lines * stride));
  for (int64_t line = 0; line < lines; ++line) {
    fenced_->Open(first + (line * stride), line_bytes);
    std::fill_n(fenced_->data() + first + (line * stride), line_bytes, kPoison);
  }
  return fenced_->data() + first;
}

innertile_input Tensor::Input() const {
  return {origin_, type_, row_stride_, column_stride_, batch_strides_.data()};
}

innertile_output Tensor::Output() const {
  return {origin_, type_, row_stride_, column_stride_, batch_strides_.data()};
}

std::byte* Tensor::Address(int64_t row, int64_t column, int64_t matrix) const {
  const int64_t offset = matrix_offsets_[matrix] + (row * row_stride_) + (column * column_stride_);
  return origin_ + (offset * element_size_);
}

double Tensor::At(int64_t row, int64_t column, int64_t matrix) const {
  return Load(type_, Address(row, column, matrix));
}

void Tensor::Set(int64_t row, int64_t column, double value) {
  Store(type_, value, Address(row, column));
}

template <typename Visit>
void Tensor::ForEach(Visit visit) const {
  const int64_t step = column_stride_ * element_size_;
  int64_t index = 0;
  for (int64_t matrix = 0; matrix < std::ssize(matrix_offsets_); ++matrix) {
    for (int64_t row = 0; row < rows_; ++row) {
      std::byte* first = Address(row, 0, matrix);
      for (int64_t column = 0; column < columns_; ++column) visit(first + (column * step), index++);
    }
  }
}

void Tensor::Fill(double value) {
  Generate([value] { return value; });
}

void Tensor::Generate(const std::function<double()>& next) {
  ForEach([&](std::byte* element, int64_t) { Store(type_, next(), element); });
}

std::vector<double> Tensor::Values() const {
  std::vector<double> values(matrix_offsets_.size() * rows_ * columns_);
  ForEach([&](const std::byte* element, int64_t i) { values[i] = Load(type_, element); });
  return values;
}

Bytes Tensor::Bits() const {
  Bytes bits(matrix_offsets_.size() * rows_ * columns_ * element_size_);
  ForEach([&](const std::byte* element, int64_t i) {
    CopyElement(&bits[i * element_size_], element, element_size_);
  });
  return bits;
}

void Tensor::SetBits(std::span<const std::byte> bits) {
  ForEach([&](std::byte* element, int64_t i) {
    CopyElement(element, &bits[i * element_size_], element_size_);
  });
}

bool Tensor::GapsAreIntact() const {
  if (buffer_ == nullptr) return true;  // the guard pages of a fence speak for themselves
  const Bytes poison(buffer_->size(), kPoison);
  Bytes gaps(buffer_->data(), buffer_->data() + buffer_->size());
  ForEach([&](const std::byte* element, int64_t) {
    CopyElement(&gaps[element - buffer_->data()], poison.data(), element_size_);
  });
  return gaps == poison;
}

}  // namespace innertile::test
