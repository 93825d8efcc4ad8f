#include "support/heads.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/dequantize.h"
#include "support/element.h"

namespace innertile::test {

double HalfStep(innertile_type type, double value) {
  if (type == INNERTILE_F16) return std::max(0x1p-11 * std::abs(value), 0x1p-25);
  return (type == INNERTILE_BF16 ? 0x1p-8 : 0x1p-24) * std::abs(value);
}

HeadsArray::HeadsArray(innertile_type type, RowIndex rows, int64_t columns, Order order, Edge edge)
    : rows_(rows), columns_(columns), input_{.type = type, .column_stride = 1} {
  unit_bytes_ = HasBlocks() ? 1 : SizeOf(type);
  row_units_ = HasBlocks() ? columns / 32 * innertile_type_block_bytes(type) : columns;
  innertile_heads_input& in = input_;
  in.row_stride = row_units_;
  in.head_stride = rows.row * row_units_;
  if (order == Order::kByRows) {
    in.head_stride = row_units_;
    in.row_stride = rows.head * row_units_;
  } else if (order == Order::kTransposed && !HasBlocks()) {
    in.row_stride = 1;
    in.column_stride = rows.row;
  } else if (order == Order::kScattered) {
    in.column_stride = HasBlocks() ? 1 : 2;
    in.row_stride = -(in.column_stride * row_units_ + 3);
    in.head_stride = 1 - rows.row * in.row_stride;
  }
  const auto last = [](int64_t size) { return std::max<int64_t>(size - 1, 0); };
  in.batch_stride = last(rows.head) * in.head_stride + last(rows.row) * std::abs(in.row_stride) +
                    last(row_units_) * in.column_stride + 1;
  memory_ = std::make_unique<GuardedBuffer>(rows.batch * in.batch_stride * unit_bytes_, edge);
  in.data = memory_->data() + std::max<int64_t>(-in.row_stride, 0) * last(rows.row) * unit_bytes_;
}

std::byte* HeadsArray::At(RowIndex row, int64_t unit) const {
  const innertile_heads_input& in = input_;
  return static_cast<std::byte*>(const_cast<void*>(in.data)) +
         (row.batch * in.batch_stride + row.head * in.head_stride + row.row * in.row_stride +
          unit * in.column_stride) *
             unit_bytes_;
}

std::vector<RowIndex> HeadsArray::Rows() const {
  std::vector<RowIndex> all(rows_.batch * rows_.head * rows_.row);
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    all[i] = {i / rows_.row / rows_.head, i / rows_.row % rows_.head, i % rows_.row};
  }
  return all;
}

void HeadsArray::FillRandomly(Random& random) {
  const innertile_type type = input_.type;
  const int64_t block_bytes = innertile_type_block_bytes(type);
  const bool has_minimum = type == INNERTILE_Q4_1 || type == INNERTILE_Q5_1;
  const double scale = type == INNERTILE_Q8_0 || type == INNERTILE_IQ4_NL ? 1.0 / 64 : 1.0 / 16;
  for (const RowIndex row : Rows()) {
    for (int64_t unit = 0; unit < row_units_; ++unit) {
      if (HasBlocks()) {
        *At(row, unit) = static_cast<std::byte>(random.Bits());
      } else {
        Set(row, unit, 2 * random.Real());
      }
    }
    for (int64_t first = 0; HasBlocks() && first < row_units_; first += block_bytes) {
      if (type == INNERTILE_MXFP4) {
        *At(row, first) = static_cast<std::byte>(random.Between(123, 126));
        continue;
      }
      Store(INNERTILE_F16, scale * random.Real(), At(row, first));
      if (has_minimum) Store(INNERTILE_F16, random.Real(), At(row, first + 2));
    }
  }
}

void HeadsArray::Set(RowIndex row, int64_t column, double value) {
  Store(input_.type, value, At(row, column));
}

void HeadsArray::Poison(RowIndex row) {
  for (int64_t unit = 0; unit < row_units_; ++unit)
    std::fill_n(At(row, unit), unit_bytes_, kPoison);
}

std::vector<double> HeadsArray::Row(RowIndex row) const {
  if (HasBlocks()) return Dequantize(input_.type, At(row, 0), columns_);
  std::vector<double> values(columns_);
  for (int64_t column = 0; column < columns_; ++column)
    values[column] = Load(input_.type, At(row, column));
  return values;
}

void HeadsArray::PoisonAll() { std::ranges::fill(Bytes(), kPoison); }

void HeadsArray::Copy(const HeadsArray& source, int64_t first_batch) {
  for (const RowIndex row : source.Rows()) {
    for (int64_t column = 0; const double value : source.Row(row))
      Set({first_batch + row.batch, row.head, row.row}, column++, value);
  }
}

std::vector<uint64_t> HeadsArray::Bits() const {
  std::vector<uint64_t> bits;
  for (const RowIndex row : Rows()) {
    for (const double value : Row(row)) bits.push_back(std::bit_cast<uint64_t>(value));
  }
  return bits;
}

bool HeadsArray::IsAllPoison() const {
  return std::ranges::count(Bytes(), kPoison) == std::ssize(Bytes());
}

bool HeadsArray::GapsArePoison() const {
  std::vector<std::byte> gaps(Bytes().begin(), Bytes().end());
  for (const RowIndex row : Rows()) {
    for (int64_t unit = 0; unit < row_units_; ++unit)
      std::fill_n(gaps.begin() + (At(row, unit) - memory_->data()), unit_bytes_, kPoison);
  }
  return std::ranges::count(gaps, kPoison) == std::ssize(gaps);
}

innertile_heads_output HeadsArray::Output() const {
  const innertile_heads_input& in = input_;
  return {const_cast<void*>(in.data),
          in.type,
          in.batch_stride,
          in.head_stride,
          in.row_stride,
          in.column_stride};
}

}  // namespace innertile::test
