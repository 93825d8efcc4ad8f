#include "codegen/quantized/code_book.h"

#include <string>
#include <utility>
#include <vector>

#include "codegen/quantized/packed_bits.h"
#include "codegen/tile/accumulate.h"

namespace innertile {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

// A larger book takes longer to search in registers than to load from.
constexpr size_t kMostEntriesInRegisters = 512;

uint32_t SpreadDigits(uint32_t entry) {
  uint32_t spread = 0;
  for (int digit = 0; digit < 8; ++digit) {
    spread |= (entry >> (4 * digit) & 0xf) << (digit % 4 * 8 + digit / 4 * 4);
  }
  return spread;
}

// With a gap, each entry's upper half is folded into its lower one, `gap` bits higher.
template <typename Entry>
Value TableOf(const BlockFormat& format, int gap = 0) {
  std::vector<Entry> entries;
  entries.reserve(format.code_book.size());
  for (const uint32_t entry : format.code_book) {
    const uint32_t spread = SpreadDigits(entry);
    entries.push_back(static_cast<Entry>(gap == 0 ? spread : spread | spread >> 16 << gap));
  }
  return ConstantBytes("code_book_" + std::string(format.name) + "_" + std::to_string(gap),
                       std::as_bytes(std::span(entries)));
}

}  // namespace

CodeBook::CodeBook(const Machine& machine, const BlockScheme& scheme, const BlockFormat& format,
                   int vectors, Codes codes)
    : machine_(machine),
      format_(format),
      lanes_(scheme.Lanes()),
      vectors_(vectors),
      codes_(std::move(codes)),
      has_entries_of_four_(format.values / format.codes.Items() == kStepValues),
      codes_per_word_(format.codes.Bits() <= 8 ? 4 : 1),
      way_(Way::kLoads) {
  if (machine.portable) return;
  if (!machine.unit.halves_lookup.empty() && format.code_book.size() <= kMostEntriesInRegisters)
    way_ = Way::kRegisters;
  if (scheme.gathers) way_ = Way::kGathers;
}

Value CodeBook::StoredCodes(int vector, int code) const {
  const int offset = code % codes_per_word_ * 4 / codes_per_word_;
  return stored_codes_ + ((code / codes_per_word_ * vectors_ + vector) * lanes_ * 4 + offset);
}

// All codes are stored at once, since a store that queued behind the look-ups before it would hold
// up those after it.
void CodeBook::StartSlice(int values) {
  if (way_ != Way::kLoads) return;
  const int count = format_.codes.Items() * values / format_.values;
  stored_codes_ = LocalBuffer(int64_t{count} / codes_per_word_ * vectors_ * lanes_ * 4);
  for (int code = 0; code < count; code += codes_per_word_) {
    for (int vector = 0; vector < vectors_; ++vector)
      StoreInPlace(codes_(vector, code, codes_per_word_), StoredCodes(vector, code));
  }
}

Value CodeBook::Entry(int vector, int code) const {
  const Value table = TableOf<uint32_t>(format_);
  if (way_ == Way::kGathers)
    return Gather(kI32, table, UnsignedCast(codes_(vector, code, 1), kI64) * 4);
  Values quarters;
  for (int first = 0; first < lanes_; first += 4) {
    Values entries;
    for (int lane = first; lane < first + 4; ++lane) {
      const Value index =
          LoadInPlace({Kind::kInteger, 32 / codes_per_word_}, StoredCodes(vector, code) + 4 * lane);
      entries.push_back(Load(kI32, table + UnsignedCast(index, kI64) * 4));
    }
    quarters.push_back(Pin(machine_, FromLanes(entries)));
  }
  return Concatenate(quarters);
}

// Entries fold into 16 bits, so each lane looks up two. Unfolded, the second's digits lie in the
// gaps between the first's.
Value CodeBook::TwoEntries(int vector, int first_code) const {
  const int gap = has_entries_of_four_ ? 4 : 2;
  const Value table = TableOf<uint16_t>(format_, gap);
  const Value codes = Reinterpret(codes_(vector, first_code, 2), kI16);
  const Type type = codes.GetType();
  const std::function<Value(int, int)> look_up = [&](int first, int count) {
    const int half = count / 2;
    if (half > type.lanes) {
      const Value low = look_up(first, half);
      return Select((codes & half) != 0, look_up(first + half, half), low);
    }
    const auto part = [&](int entry) { return LoadInPlace(type, table + 2 * entry); };
    return CallLlvmIntrinsic(machine_.unit.halves_lookup, type,
                             Values{part(first), codes, part(first + half)});
  };
  const Value folded = Reinterpret(look_up(0, static_cast<int>(format_.code_book.size())), kI32);
  return SwapBits(folded, 16 - gap, has_entries_of_four_ ? 0xf0f0 : 0xcccc);
}

Value CodeBook::Digits(int vector, int eight) {
  if (has_entries_of_four_) {
    if (way_ == Way::kRegisters) return TwoEntries(vector, 2 * eight);
    return Entry(vector, 2 * eight) | (Entry(vector, 2 * eight + 1) << 4);
  }
  if (way_ != Way::kRegisters) return Entry(vector, eight);
  if (eight % 2 == 0) pairs_[vector] = TwoEntries(vector, eight);
  return (pairs_[vector] >> (eight % 2 * 2)) & 0x33333333;
}

}  // namespace innertile
