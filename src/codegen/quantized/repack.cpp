#include "codegen/quantized/repack.h"

#include <algorithm>

#include "codegen/quantized/packed_bits.h"
#include "codegen/quantized/squares.h"
#include "model/kernel_abi.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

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

class RepackEmitter {
 public:
  RepackEmitter(const BlockFormat& format, int lanes)
      : lanes_(lanes), squares_(format), words_(PackedWords(format, lanes * kBlockPanelVectors)) {}

  void Pack(const Streams& columns, Value packed, Value vector) const {
    Values source(squares_.Words());
    const auto source_word = [&](int number) {
      if (!source[number].Exists()) {
        std::ranges::copy(squares_.Load(columns, lanes_, number / kSquareWords),
                          source.begin() + number - number % kSquareWords);
      }
      return source[number];
    };
    for (const PackedWord& word : words_) {
      StoreWord(MoveBits(
                    word.bits, [&](int bit) { return squares_.PlaceOf(bit); }, source_word),
                Address(packed, word, vector), word.word, 0);
    }
  }

  void Unpack(Value packed, Value vector, const Streams& columns) const {
    const auto packed_word = [&](int number) {
      return LoadWord(Address(packed, words_[number], vector), words_[number].word, 0, lanes_);
    };
    for (int number = 0; number < std::ssize(squares_.offsets()); ++number) {
      const int offset = squares_.offsets()[number];
      Values square;
      for (int word = 0; word < kSquareWords; ++word) {
        WordBits bits;
        for (int bit = 0; bit < 32; ++bit) bits[bit] = 8 * offset + 32 * word + bit;
        square.push_back(MoveBits(bits, [&](int bit) { return PlaceInPacked(bit); }, packed_word));
      }
      squares_.Store(square, columns, number);
    }
  }

 private:
  [[nodiscard]] Value Address(Value packed, const PackedWord& word, Value vector) const {
    return packed + vector * (word.word.bits / 8 * lanes_) + word.string_offset;
  }

  [[nodiscard]] BitPlace PlaceInPacked(int bit) const {
    for (int number = 0;; ++number) {
      const WordBits& bits = words_.at(number).bits;
      const auto* found = std::ranges::find(bits, bit);
      if (found != bits.end()) return {number, static_cast<int>(found - bits.begin())};
    }
  }

  int lanes_;
  Squares squares_;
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
