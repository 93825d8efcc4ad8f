#include "codegen/block_bits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "codegen/squares.h"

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
  void StartPanel(Value /*first*/) override {}
  void StartBlock() override {
    header_ = cursor_.Take(Load(kPointer, matrix_));
    slice_.Set(header_ + GetSizes().header_bytes);
  }
  void EndSlice() override { slice_.Add(GetSizes().slice_bytes); }

  Value Gather(int vector, const WordBits& wanted) override {
    const bool in_header = std::ranges::count(header_string_, wanted[0]) > 0;
    const BitString& string = in_header ? header_string_ : slice_string_;
    return MoveBits(
        wanted, [&](int bit) { return Find(string, bit); },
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

// Exchanges the bits under `mask` with those `distance` above them.
Value SwapBits(Value word, int distance, int64_t mask) {
  const Value differing = (word ^ (word >> distance)) & mask;
  return word ^ differing ^ (differing << distance);
}

// Moves bit w to SignPosition(w), by exchanging two pairs of the digits of w.
Value SpreadOverBytes(Value word) {
  return SwapBits(SwapBits(word, 7, 0x00aa00aa), 14, 0x0000cccc);
}

// For each 32 weights that have one bit each, side by side: those bits, in the weights' order.
std::vector<WordBits> OneBitFields(const BlockFormat& format) {
  std::vector<WordBits> fields;
  const Piece& high = format.codes.pieces[1];
  const bool has_high_bits =
      format.code_book.empty() && high.bits == 1 && high.axes[0].bit_stride == 1;
  for (int first = 0; first < format.values && (has_high_bits || format.signs.Exists());
       first += 32) {
    WordBits& bits = fields.emplace_back();
    for (int weight = 0; weight < 32; ++weight) {
      bits[weight] = has_high_bits ? format.codes.BitsOf(first + weight).back()
                                   : SignBit(format, first + weight);
    }
  }
  return fields;
}

// Transposes each square when its first bit is wanted. A word that a later 32 weights need too
// waits on the stack, which leaves the registers to the sums.
class RowBits final : public BlockBits {
 public:
  RowBits(const BlockFormat& format, int lanes, Value column_stride)
      : format_(format),
        type_(kI32.Times(lanes)),
        column_stride_(column_stride),
        squares_(format),
        one_bit_fields_(OneBitFields(format)),
        stack_(LocalBuffer(int64_t{squares_.Words()} * type_.Bytes())) {
    for (const Field* field : {&format.codes, &format.signs, &format.sub_scales}) {
      for (int item = 0; item < field->Items(); ++item) {
        NoteUses(*field, item, item * (format.values / 32) / field->Items());
      }
    }
    for (const Field* field : {&format.scale, &format.minimum, &format.sub_minimums}) {
      for (int item = 0; item < field->Items(); ++item)
        NoteUses(*field, item, format.values / 32 - 1);
    }
  }

  [[nodiscard]] BlockSizes GetSizes() const override {
    return {0, format_.values, format_.bytes * type_.lanes};
  }
  void StartPanel(Value first) override { next_.emplace(first, column_stride_, type_.lanes); }
  void StartBlock() override {
    block_offset_ = 0;
    words_.assign(squares_.Words() + one_bit_fields_.size(), Value());
  }
  void EndSlice() override {
    next_->Advance(format_.bytes);
    block_offset_ = -format_.bytes;
  }

  Value Gather(int /*vector*/, const WordBits& wanted) override {
    return MoveBits(
        wanted, [&](int bit) { return PlaceOf(bit); }, [&](int word) { return Word(word); });
  }

 private:
  void NoteUses(const Field& field, int item, int stretch) {
    for (const int bit : field.BitsOf(item)) {
      stretches_[squares_.PlaceOf(bit).first / kSquareWords].insert(stretch);
    }
  }

  // Picking single bits out one by one would cost more than all the rest, so each word of them is
  // first spread over the four bytes. Those words are numbered after the squares'.
  [[nodiscard]] BitPlace PlaceOf(int bit) const {
    for (int number = 0; const WordBits& field : one_bit_fields_) {
      if (const auto* found = std::ranges::find(field, bit); found != field.end()) {
        return {squares_.Words() + number, SignPosition(static_cast<int>(found - field.begin()))};
      }
      ++number;
    }
    return squares_.PlaceOf(bit);
  }

  Value Word(int number) {  // NOLINT(misc-no-recursion)
    if (number >= squares_.Words()) {
      if (!words_[number].Exists()) {
        words_[number] = SpreadOverBytes(MoveBits(
            one_bit_fields_[number - squares_.Words()],
            [&](int bit) { return squares_.PlaceOf(bit); }, [&](int word) { return Word(word); }));
      }
      return words_[number];
    }
    const int square = number / kSquareWords;
    const bool waits = stretches_[square].size() > 1;
    if (!words_[number].Exists()) {
      for (int word = square * kSquareWords;
           const Value value : squares_.Load(*next_, block_offset_, type_.lanes, square)) {
        if (waits) StoreInPlace(value, stack_ + word * type_.Bytes());
        words_[word++] = value;
      }
    }
    return waits ? LoadInPlace(type_, stack_ + number * type_.Bytes()) : words_[number];
  }

  const BlockFormat& format_;
  Type type_;
  Value column_stride_;
  Squares squares_;
  std::vector<WordBits> one_bit_fields_;
  std::map<int, std::set<int>> stretches_;  // of 32 weights, that need each square
  Value stack_;
  std::optional<Streams> next_;
  int block_offset_ = 0;  // from the streams to the block at hand
  Values words_;
};

}  // namespace

std::unique_ptr<BlockBits> PackedBlockBits(const BlockFormat& format, int lanes, Value matrix,
                                           Value position) {
  return std::make_unique<PackedBits>(format, lanes, matrix, position);
}

std::unique_ptr<BlockBits> RowBlockBits(const BlockFormat& format, int lanes, Value column_stride) {
  return std::make_unique<RowBits>(format, lanes, column_stride);
}

}  // namespace innertile
