#include "codegen/quantized/block_bits.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "codegen/quantized/squares.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

class PackedBits final : public BlockBits {
 public:
  PackedBits(const BlockFormat& format, int lanes, Value matrix, Value position)
      : format_(format),
        lanes_(lanes),
        header_string_(HeaderString(format)),
        slice_string_(SliceString(format, 0)),
        matrix_(matrix),
        cursor_(position, format, lanes * kBlockPanelVectors),
        slice_(Constant(kPointer, 0)) {}

  [[nodiscard]] BlockSizes GetSizes() const override {
    const PackedBlock packed = PackedBlockOf(format_);
    const int width = lanes_ * kBlockPanelVectors;
    return {packed.header_bytes * width, packed.slice_values, packed.slice_bytes * width};
  }
  void StartPanel(Value /*first*/, Value /*blocks*/) override {}
  void StartBlock() override {
    header_ = cursor_.Take(Load(kPointer, matrix_));
    slice_.Set(header_ + GetSizes().header_bytes);
  }
  void EndSlice() override { slice_.Add(GetSizes().slice_bytes); }

  Value Gather(int vector, const WordBits& wanted) override {
    const bool in_header = std::ranges::count(header_string_, std::ranges::max(wanted)) > 0;
    const BitString& string = in_header ? header_string_ : slice_string_;
    return MoveBits(
        wanted, [&](int bit) { return PlaceInString(string, bit); },
        [&](int word) {
          return LoadWord(in_header ? header_ : *slice_, WordsOf(string)[word], vector, lanes_);
        });
  }

 private:
  const BlockFormat& format_;
  int lanes_;
  BitString header_string_;
  BitString slice_string_;
  Value matrix_;
  PlaneCursor cursor_;
  Value header_;
  Variable slice_;
};

// This word holds an item of one or two bits for each of some weights, side by side.
struct NarrowItems {
  WordBits bits;
  int item_bits;

  // Once spread, the items of each step are at one height in the four bytes.
  [[nodiscard]] int SpreadPosition(int bit) const {
    return item_bits == 1 ? SignPosition(bit) : bit / 2 % 4 * 8 + bit / 8 * 2 + bit % 2;
  }
  // Exchanges two pairs of the digits of each bit's position.
  [[nodiscard]] Value Spread(Value word) const {
    return item_bits == 1 ? SwapBits(SwapBits(word, 7, 0x00aa00aa), 14, 0x0000cccc)
                          : SwapBits(SwapBits(word, 6, 0x00cc00cc), 12, 0x0000f0f0);
  }
};

std::vector<NarrowItems> NarrowItemsOf(const BlockFormat& format) {
  std::vector<NarrowItems> words;
  const auto add = [&](int item_bits, const std::function<int(int)>& bit_of) {
    for (int first = 0; first < format.values * item_bits; first += 32) {
      words.push_back({.item_bits = item_bits});
      for (int bit = 0; bit < 32; ++bit) words.back().bits[bit] = bit_of(first + bit);
    }
  };
  if (format.signs.Exists()) add(1, [&](int weight) { return SignBit(format, weight); });
  for (const Segment& segment : format.codes.segments) {
    const bool is_narrow =
        (segment.bits == 1 || segment.bits == 2) && segment.axes[0].bit_stride == segment.bits;
    if (is_narrow && format.code_book.empty())
      add(segment.bits, [&](int bit) { return segment.first_bit + bit; });
  }
  return words;
}

// Blocks are transposed onto the stack one block ahead of their decoding, a few squares in each
// turn. Transposing just in time would stall the decoding behind long chains of shuffles.
class RowBits final : public BlockBits {
 public:
  RowBits(const BlockFormat& format, int lanes, int vectors, Value column_stride)
      : format_(format),
        type_(kI32.Times(lanes)),
        vectors_(vectors),
        column_stride_(column_stride),
        squares_(format),
        narrow_items_(NarrowItemsOf(format)),
        half_bytes_(std::bit_ceil<unsigned>(squares_.Words() * vectors * type_.Bytes())),
        stack_(LocalBuffer(2 * half_bytes_)),
        half_(Index(0)),
        next_(Constant(kPointer, 0)),
        blocks_left_(Index(0)) {
    for (int bit = 0; bit < 8 * format.bytes; ++bit)
      used_words_.insert(squares_.PlaceOf(bit).first);
  }

  [[nodiscard]] BlockSizes GetSizes() const override {
    return {0, format_.values, format_.bytes * type_.lanes * vectors_};
  }
  void StartPanel(Value first, Value blocks) override {
    next_.Set(first);
    blocks_left_.Set(blocks);
    For(0, Index(vectors_), 1, [&](Value vector) {
      for (int square = 0; square < SquareCount(); ++square) Transpose(vector, square);
    });
  }
  void StartBlock() override {
    block_ = stack_ + *half_;
    half_.Set(*half_ ^ half_bytes_);
    next_.Add(format_.bytes);
    blocks_left_.Add(-1);
    spread_words_.clear();
  }
  void StartTurn(int turn) override {
    const int turns = format_.values / kBlockTurnValues;
    const int all = SquareCount() * vectors_;
    If(
        *blocks_left_ > 0,
        [&] {
          for (int i = turn * all / turns; i < (turn + 1) * all / turns; ++i) {
            Transpose(Index(i / SquareCount()), i % SquareCount());
          }
        },
        {}, Odds::kLikely);
  }
  void EndSlice() override {}

  Value Gather(int vector, const WordBits& wanted) override {
    return MoveBits(
        wanted, [&](int bit) { return PlaceOf(bit); },
        [&](int word) { return Word(vector, word); });
  }

 private:
  [[nodiscard]] int SquareCount() const { return squares_.Words() / kSquareWords; }
  [[nodiscard]] Value WordOffset(Value vector, int word) const {
    return (vector + word * vectors_) * type_.Bytes();
  }

  void Transpose(Value vector, int square) const {
    const Streams columns(Opaque(*next_) + column_stride_ * (vector * type_.lanes), column_stride_,
                          type_.lanes);
    for (int word = square * kSquareWords;
         const Value value : squares_.Load(columns, type_.lanes, square)) {
      if (used_words_.contains(word))
        StoreInPlace(value, stack_ + *half_ + WordOffset(vector, word));
      ++word;
    }
  }

  // Picking narrow items out one by one would cost more than all the rest, so each word of them is
  // first spread over the four bytes. Those words are numbered after the squares'.
  [[nodiscard]] BitPlace PlaceOf(int bit) const {
    for (int number = squares_.Words(); const NarrowItems& items : narrow_items_) {
      if (const auto* found = std::ranges::find(items.bits, bit); found != items.bits.end()) {
        return {number, items.SpreadPosition(static_cast<int>(found - items.bits.begin()))};
      }
      ++number;
    }
    return squares_.PlaceOf(bit);
  }

  [[nodiscard]] Value TransposedWord(int vector, int number) const {
    return LoadInPlace(type_, block_ + WordOffset(Index(vector), number));
  }

  Value Word(int vector, int number) {
    if (number < squares_.Words()) return TransposedWord(vector, number);
    Value& spread = spread_words_[{vector, number}];
    if (!spread.Exists()) {
      const NarrowItems& items = narrow_items_[number - squares_.Words()];
      spread = items.Spread(MoveBits(
          items.bits, [&](int bit) { return squares_.PlaceOf(bit); },
          [&](int word) { return TransposedWord(vector, word); }));
    }
    return spread;
  }

  const BlockFormat& format_;
  Type type_;
  int vectors_;
  Value column_stride_;
  Squares squares_;
  std::vector<NarrowItems> narrow_items_;
  std::set<int> used_words_;  // of overlapping squares, some words hold nothing new
  int64_t half_bytes_;
  Value stack_;  // has two halves, for the current block and the next
  Value block_;
  Variable half_;  // the offset of the next block's half
  Variable next_;  // the next block's address in the first column
  Variable blocks_left_;
  std::map<std::pair<int, int>, Value> spread_words_;
};

}  // namespace

std::unique_ptr<BlockBits> PackedBlockBits(const BlockFormat& format, int lanes, Value matrix,
                                           Value position) {
  return std::make_unique<PackedBits>(format, lanes, matrix, position);
}

std::unique_ptr<BlockBits> RowBlockBits(const BlockFormat& format, int lanes, int vectors,
                                        Value column_stride) {
  return std::make_unique<RowBits>(format, lanes, vectors, column_stride);
}

}  // namespace innertile
