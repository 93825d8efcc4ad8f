#include "measure/operands.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <new>
#include <random>
#include <stdexcept>
#include <vector>

#include "measure/system.h"

namespace innertile::measure {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr size_t kRecycledFrom = size_t{8} << 20U;
constexpr size_t kMostSpares = 6;

struct Release {
  void operator()(std::byte* data) const { ::operator delete(data, kAlignment); }
};

std::shared_ptr<std::byte> Allocate(size_t bytes) {
  return {static_cast<std::byte*>(::operator new(bytes, kAlignment)), Release()};
}

// Sizes are powers of two, so that most requests find a spare; untouched pages cost nothing.
std::shared_ptr<std::byte> AllocateRecycled(size_t bytes) {
  static std::multimap<size_t, std::shared_ptr<std::byte>> blocks;
  const size_t size = std::bit_ceil(bytes);
  const auto is_spare = [](const auto& block) { return block.second.use_count() == 1; };
  const auto [first, last] = blocks.equal_range(size);
  if (const auto spare = std::find_if(first, last, is_spare); spare != last) return spare->second;
  if (static_cast<size_t>(std::ranges::count_if(blocks, is_spare)) > kMostSpares) {
    std::erase_if(blocks, is_spare);
  }
  return blocks.emplace(size, Allocate(size))->second;
}

template <typename T>
T Load(const std::byte* data, int64_t index) {
  T value;
  std::memcpy(&value, data + (index * sizeof value), sizeof value);
  return value;
}

template <typename T>
void Store(std::byte* data, uint64_t bits) {
  const auto value = static_cast<T>(bits);
  std::memcpy(data, &value, sizeof value);
}

double HalfToDouble(unsigned bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const unsigned fraction = bits & 1023U;
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                              : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits >> 15U) != 0 ? -magnitude : magnitude;
}

// A float with a random sign and fraction, and one of four exponents from `lowest` up.
template <typename Bits>
void StoreFloat(std::byte* data, uint64_t random, unsigned fraction_bits, uint64_t lowest) {
  const uint64_t sign = random & (uint64_t{1} << ((8 * sizeof(Bits)) - 1));
  const uint64_t rest = random & ((uint64_t{4} << fraction_bits) - 1);
  Store<Bits>(data, sign | (rest + (lowest << fraction_bits)));
}

template <typename Bits>
void StoreNonZero(std::byte* data, std::mt19937_64& random) {
  Bits bits = 0;
  while (bits == 0) bits = static_cast<Bits>(random());
  Store<Bits>(data, bits);
}

// Where a block keeps its f16 scale and minimum. Any other byte may hold any value.
std::vector<int> HalfOffsets(innertile_type type) {
  switch (type) {
    case INNERTILE_Q4_1:
    case INNERTILE_Q5_1:
    case INNERTILE_Q4_K:
    case INNERTILE_Q5_K:
      return {0, 2};
    case INNERTILE_Q2_K:
      return {80, 82};
    case INNERTILE_Q3_K:
      return {108};
    case INNERTILE_Q6_K:
      return {208};
    case INNERTILE_TQ1_0:
      return {52};
    case INNERTILE_TQ2_0:
      return {64};
    default:
      return {0};
  }
}

void FillQuantizedBlock(innertile_type type, std::byte* block, std::mt19937_64& random) {
  const int64_t bytes = innertile_type_block_bytes(type);
  for (int64_t at = 0; at < bytes; at += 8) {
    const uint64_t bits = random();
    std::memcpy(block + at, &bits, std::min<int64_t>(8, bytes - at));
  }
  if (type == INNERTILE_MXFP4) {
    Store<uint8_t>(block, 127 - 8 + (random() % 4));  // its scale is a bare exponent
    return;
  }
  if (type == INNERTILE_NVFP4) {
    for (int at = 0; at < 4; ++at) Store<uint8_t>(block + at, 1 + (random() % 31));  // E4M3 scales
    return;
  }
  if (type == INNERTILE_IQ1_M) {
    block[55] = (block[55] & std::byte{0x8f}) | std::byte{0x10};  // the top of its scale's exponent
    return;
  }
  for (const int at : HalfOffsets(type)) StoreFloat<uint16_t>(block + at, random(), 10, 15 - 10);
}

void FillBlock(innertile_type type, std::byte* block, std::mt19937_64& random) {
  switch (type) {
    case INNERTILE_F64:
      StoreFloat<uint64_t>(block, random(), 52, 1023 - 4);
      break;
    case INNERTILE_F32:
      StoreFloat<uint32_t>(block, random(), 23, 127 - 4);
      break;
    case INNERTILE_BF16:
      StoreFloat<uint16_t>(block, random(), 7, 127 - 4);
      break;
    case INNERTILE_F16:
      StoreFloat<uint16_t>(block, random(), 10, 15 - 4);
      break;
    case INNERTILE_F8_E4M3:
      StoreFloat<uint8_t>(block, random(), 3, 7 - 4);
      break;
    case INNERTILE_I32:
      StoreNonZero<uint32_t>(block, random);
      break;
    case INNERTILE_I16:
      StoreNonZero<uint16_t>(block, random);
      break;
    case INNERTILE_I8:
    case INNERTILE_U8:
      StoreNonZero<uint8_t>(block, random);
      break;
    default:
      FillQuantizedBlock(type, block, random);
  }
}

}  // namespace

Buffer::Buffer(size_t bytes, Pages pages) : size_(bytes) {
  const bool recycled = pages == Pages::kOrdinary && bytes >= kRecycledFrom;
  data_ = recycled ? AllocateRecycled(bytes) : Allocate(bytes);
  if (pages == Pages::kHuge) AdviseHugePages(data(), bytes);
}

Buffer Buffer::MappedCopyOf(const Buffer& source) {
  Buffer mapped;
  mapped.size_ = source.size();
  mapped.data_ = MapTemporaryFile({source.data(), source.size()});
  return mapped;
}

std::string TypeName(innertile_type type) {
  const char* name = innertile_type_name(type);
  return name != nullptr ? name : "type " + std::to_string(type);
}

bool IsBlockFormat(innertile_type type) { return innertile_type_block_values(type) > 1; }

bool IsInteger(innertile_type type) {
  return type == INNERTILE_I8 || type == INNERTILE_U8 || type == INNERTILE_I16 ||
         type == INNERTILE_I32;
}

int64_t ByteCount(innertile_type type, int64_t values) {
  const int64_t block_values = innertile_type_block_values(type);
  if (block_values == 0) throw std::invalid_argument("the library lacks " + TypeName(type));
  return values / block_values * innertile_type_block_bytes(type);
}

void FillRandom(innertile_type type, std::byte* data, int64_t values, uint64_t seed) {
  // Large operands repeat at the speed of memcpy. The period is prime, so that rows differ.
  constexpr int64_t kPeriodBlocks = 65521;
  const int64_t bytes = ByteCount(type, values);
  const int64_t block_bytes = innertile_type_block_bytes(type);
  const int64_t period = std::min(bytes, kPeriodBlocks * block_bytes);
  std::mt19937_64 random(seed);
  for (int64_t at = 0; at < period; at += block_bytes) FillBlock(type, data + at, random);
  for (int64_t at = period; at < bytes; at += period) {
    std::memcpy(data + at, data, std::min(period, bytes - at));
  }
}

double LoadValue(innertile_type type, const std::byte* data, int64_t index) {
  switch (type) {
    case INNERTILE_F64:
      return Load<double>(data, index);
    case INNERTILE_F32:
      return Load<float>(data, index);
    case INNERTILE_BF16:
      return std::bit_cast<float>(uint32_t{Load<uint16_t>(data, index)} << 16U);
    case INNERTILE_F16:
      return HalfToDouble(Load<uint16_t>(data, index));
    case INNERTILE_F8_E4M3: {  // but for NaN, which FillRandom never makes
      const unsigned bits = Load<uint8_t>(data, index);
      return 256 * HalfToDouble((bits & 0x80U) << 8U | (bits & 0x7fU) << 7U);
    }
    case INNERTILE_I32:
      return Load<int32_t>(data, index);
    case INNERTILE_I16:
      return Load<int16_t>(data, index);
    case INNERTILE_I8:
      return Load<int8_t>(data, index);
    case INNERTILE_U8:
      return Load<uint8_t>(data, index);
    default:
      throw std::invalid_argument(TypeName(type) + " is not a plain type");
  }
}

}  // namespace innertile::measure
