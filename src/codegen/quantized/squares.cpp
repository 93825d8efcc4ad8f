#include "codegen/quantized/squares.h"

#include <algorithm>

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int kSquareBytes = 16;

// The words pass for floats, whose shuffles can take an operand from memory.
Values Transposed(Values vectors) {
  for (Value& vector : vectors) vector = Reinterpret(vector, kF32);
  vectors = TransposeWithin128Bits(vectors);
  for (Value& vector : vectors) vector = Reinterpret(vector, kI32);
  return vectors;
}

}  // namespace

// The squares that line up with the codes come first, so PlaceOf() finds the codes in them.
Squares::Squares(const BlockFormat& format) {
  const int phase = format.codes.segments[0].first_bit / 8 % kSquareBytes;
  for (int offset = phase; offset + kSquareBytes <= format.bytes; offset += kSquareBytes) {
    offsets_.push_back(offset);
  }
  if (offsets_.back() + kSquareBytes < format.bytes)
    offsets_.push_back(format.bytes - kSquareBytes);
  if (phase > 0) offsets_.push_back(0);
}

BitPlace Squares::PlaceOf(int bit) const {
  const auto square = std::ranges::find_if(
      offsets_, [&](int offset) { return bit / 8 >= offset && bit / 8 < offset + kSquareBytes; });
  const int place = bit - 8 * *square;
  return {static_cast<int>(square - offsets_.begin()) * kSquareWords + place / 32, place % 32};
}

Values Squares::Load(const Streams& columns, int lanes, int square) const {
  Values vectors;
  for (int first = 0; first < kSquareWords; ++first) {
    Values pieces;
    for (int column = first; column < lanes; column += kSquareWords) {
      pieces.push_back(ir::Load(kF32.Times(kSquareWords), columns.At(column, offsets_[square])));
    }
    vectors.push_back(Concatenate(pieces));
  }
  return Transposed(vectors);
}

void Squares::Store(const Values& words, const Streams& columns, int square) const {
  const Values pieces = Transposed(words);
  for (int column = 0; column < words[0].Lanes(); ++column) {
    ir::Store(Slice(pieces[column % kSquareWords], column - column % kSquareWords, kSquareWords),
              columns.At(column, offsets_[square]));
  }
}

}  // namespace innertile
