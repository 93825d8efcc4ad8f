#include "codegen/repack.h"

#include <algorithm>

#include "codegen/packed_bits.h"
#include "codegen/tile_loop.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// The public block is transposed in squares of four words from each of four columns.
constexpr int kSquareWords = 4;
constexpr int kSquareBytes = 16;

// The squares' offsets. Those in step with the codes come first; overlapping ones cover the ends.
std::vector<int> Squares(const BlockFormat& format) {
  const int phase = format.codes.pieces[0].first_bit / 8 % 4;
  std::vector<int> squares;
  for (int offset = phase; offset + kSquareBytes <= format.bytes; offset += kSquareBytes) {
    squares.push_back(offset);
  }
  if (squares.back() + kSquareBytes < format.bytes) squares.push_back(format.bytes - kSquareBytes);
  if (phase > 0) squares.push_back(0);
  return squares;
}

struct PackedWord {
  int64_t string_offset;
  Word word;
  WordBits bits;
};

std::vector<PackedWord> PackedWords(const BlockFormat& format, int panel_width) {
  std::vector<PackedWord> words;
  int64_t offset = 0;
  const int slices = format.values / PackedBlockOf(format).slice_values;
  for (int slice = -1; slice < slices; ++slice) {
    const BitString string = slice < 0 ? HeaderString(format) : SliceString(format, slice);
    for (const Word word : WordsOf(string)) {
      words.push_back({offset, word, {}});
      words.back().bits.fill(kNoBit);
      std::copy_n(string.begin() + word.first_bit, word.bits, words.back().bits.begin());
    }
    offset += std::ssize(string) / 8 * panel_width;
  }
  return words;
}

Values Transposed(Values vectors) {
  for (Value& vector : vectors) vector = Reinterpret(vector, kF32);
  vectors = TransposeWithin128Bits(vectors);
  for (Value& vector : vectors) vector = Reinterpret(vector, kI32);
  return vectors;
}

class RepackEmitter {
 public:
  RepackEmitter(const BlockFormat& format, int lanes)
      : lanes_(lanes),
        squares_(Squares(format)),
        words_(PackedWords(format, lanes * kBlockPanelVectors)) {}

  void Pack(const Streams& columns, Value packed, Value vector) const {
    Values source(squares_.size() * kSquareWords);
    const auto source_word = [&](int number) {
      if (!source[number].Exists()) {
        std::ranges::copy(LoadSquare(columns, squares_[number / kSquareWords]),
                          source.begin() + number - number % kSquareWords);
      }
      return source[number];
    };
    for (const PackedWord& word : words_) {
      StoreWord(MoveBits(
                    word.bits, [&](int bit) { return PlaceInSquares(bit); }, source_word),
                Address(packed, word, vector), word.word, 0);
    }
  }

  void Unpack(Value packed, Value vector, const Streams& columns) const {
    const auto packed_word = [&](int number) {
      return LoadWord(Address(packed, words_[number], vector), words_[number].word, 0, lanes_);
    };
    for (const int offset : squares_) {
      Values square;
      for (int word = 0; word < kSquareWords; ++word) {
        WordBits bits;
        for (int bit = 0; bit < 32; ++bit) bits[bit] = 8 * offset + 32 * word + bit;
        square.push_back(MoveBits(bits, [&](int bit) { return PlaceInPacked(bit); }, packed_word));
      }
      square = Transposed(square);
      for (int column = 0; column < lanes_; ++column) {
        Store(Slice(square[column % kSquareWords], column - column % kSquareWords, kSquareWords),
              columns.At(column, offset));
      }
    }
  }

 private:
  [[nodiscard]] Value Address(Value packed, const PackedWord& word, Value vector) const {
    return packed + vector * (word.word.bits / 8 * lanes_) + word.string_offset;
  }

  [[nodiscard]] Values LoadSquare(const Streams& columns, int offset) const {
    Values vectors;
    for (int first = 0; first < kSquareWords; ++first) {
      Values pieces;
      for (int column = first; column < lanes_; column += kSquareWords) {
        pieces.push_back(Load(kF32.Times(kSquareWords), columns.At(column, offset)));
      }
      vectors.push_back(Concatenate(pieces));
    }
    return Transposed(vectors);
  }

  [[nodiscard]] BitPlace PlaceInSquares(int bit) const {
    const auto square = std::ranges::find_if(
        squares_, [&](int offset) { return bit / 8 >= offset && bit / 8 < offset + kSquareBytes; });
    const int place = bit - 8 * *square;
    return {static_cast<int>(square - squares_.begin()) * kSquareWords + place / 32, place % 32};
  }

  [[nodiscard]] BitPlace PlaceInPacked(int bit) const {
    for (int number = 0;; ++number) {
      const WordBits& bits = words_.at(number).bits;
      const auto* found = std::ranges::find(bits, bit);
      if (found != bits.end()) return {number, static_cast<int>(found - bits.begin())};
    }
  }

  int lanes_;
  std::vector<int> squares_;
  std::vector<PackedWord> words_;
};

}  // namespace

void EmitRepack(const Machine& machine, const RepackKey& key, Value args) {
  const int lanes = machine.unit.bytes / 4;
  const RepackEmitter emitter(*key.format, lanes);
  const Value from = INNERTILE_FIELD(kPointer, args, BlockArgs, from);
  const Value to = INNERTILE_FIELD(kPointer, args, BlockArgs, to);
  const Value stride = INNERTILE_FIELD(kI64, args, BlockArgs, column_stride);
  For(0, Index(kBlockPanelVectors), 1, [&](Value vector) {
    const Streams columns((key.inverse ? to : from) + vector * lanes * stride, stride, lanes);
    const PlaneCursor cursor(INNERTILE_ADDRESS(args, BlockArgs, position), *key.format,
                             lanes * kBlockPanelVectors);
    Repeat(INNERTILE_FIELD(kI64, args, BlockArgs, blocks), [&] {
      if (key.inverse) {
        emitter.Unpack(cursor.Take(from), vector, columns);
      } else {
        emitter.Pack(columns, cursor.Take(to), vector);
      }
      columns.Advance(key.format->bytes);
    });
  });
}

}  // namespace innertile
