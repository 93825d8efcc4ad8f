#include "python/core/formats/dequantize.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <vector>

#include "python/core/formats/half.h"
#include "python/core/torch/threads.h"

namespace innertile::python {
namespace {

// A thread claims this many values at a time, which take some microseconds.
constexpr int64_t kChunkValues = 1 << 15;

float HalfAt(const uint8_t* bytes) {
  Half half = {};
  std::memcpy(&half, bytes, sizeof half);
  return static_cast<float>(half);
}

// Reads fields of kWidth bits. Runs of kRun fields lie along bytes, and fill them from the low bits
// up.
template <int kCount, int kWidth, int kRun>
std::array<uint8_t, kCount> Fields(const uint8_t* bytes) {
  constexpr int kRunsInAByte = 8 / kWidth;
  std::array<uint8_t, kCount> fields;
  for (int run = 0; run < kCount / kRun; ++run) {
    const uint8_t* from = bytes + (ptrdiff_t{run / kRunsInAByte} * kRun);
    const int shift = run % kRunsInAByte * kWidth;
    for (int i = 0; i < kRun; ++i)
      fields[(run * kRun) + i] = from[i] >> shift & ((1 << kWidth) - 1);
  }
  return fields;
}

void FromQ80(const uint8_t* __restrict block, float* __restrict values) {
  const float scale = HalfAt(block);
  for (int i = 0; i < 32; ++i) values[i] = scale * static_cast<int8_t>(block[2 + i]);
}

void FromQ40(const uint8_t* __restrict block, float* __restrict values) {
  const float scale = HalfAt(block);
  const auto levels = Fields<32, 4, 16>(block + 2);
  for (int i = 0; i < 32; ++i) values[i] = scale * static_cast<float>(levels[i] - 8);
}

// Q4_K and Q5_K differ only in their levels. Each group of 32 has a 6-bit scale and minimum.
[[gnu::always_inline]] inline void ScaleGroups(const uint8_t* block,
                                               const std::array<uint8_t, 256>& levels,
                                               float* __restrict values) {
  const auto six_bits = [&](int first, int group, int shift) {
    const int own = block[first + (group % 4)];
    const int bits = group < 4 ? own & 63 : (block[8 + group] >> shift & 15) | own >> 6 << 4;
    return static_cast<float>(bits);
  };
  const float block_scale = HalfAt(block);
  const float block_minimum = HalfAt(block + 2);
  for (int group = 0; group < 8; ++group) {
    const float scale = block_scale * six_bits(4, group, 0);
    const float minimum = block_minimum * six_bits(8, group, 4);
    for (int i = group * 32; i < (group + 1) * 32; ++i) {
      values[i] = (scale * static_cast<float>(levels[i])) - minimum;
    }
  }
}

void FromQ4K(const uint8_t* block, float* values) {
  ScaleGroups(block, Fields<256, 4, 32>(block + 16), values);
}

void FromQ5K(const uint8_t* block, float* values) {
  auto levels = Fields<256, 4, 32>(block + 48);
  const auto high = Fields<256, 1, 32>(block + 16);
  for (int i = 0; i < 256; ++i) levels[i] |= high[i] << 4;
  ScaleGroups(block, levels, values);
}

void FromQ6K(const uint8_t* __restrict block, float* __restrict values) {
  auto levels = Fields<256, 4, 64>(block);
  const auto high = Fields<256, 2, 32>(block + 128);
  for (int i = 0; i < 256; ++i) levels[i] |= high[i] << 4;
  const float block_scale = HalfAt(block + 208);
  for (int group = 0; group < 16; ++group) {
    const float scale = block_scale * static_cast<int8_t>(block[192 + group]);
    for (int i = group * 16; i < (group + 1) * 16; ++i) {
      values[i] = scale * static_cast<float>(levels[i] - 32);
    }
  }
}

using Decode = void (*)(const uint8_t* block, float* values);

#ifdef __x86_64__
template <Decode kDecode>
[[gnu::target("avx2,f16c"), gnu::flatten]] void WithAvx2(const uint8_t* block, float* values) {
  kDecode(block, values);
}
#endif

// The package is compiled for SSE2, whose vectors are half as wide and which cannot convert f16.
template <Decode kDecode>
Decode Fastest() {
#ifdef __x86_64__
  if (innertile_target_has("avx2") != 0) return WithAvx2<kDecode>;
#endif
  return kDecode;
}

}  // namespace

nb::object Dequantize(nb::handle data, const char* format, uintptr_t team_entry, int32_t threads) {
  const innertile_type type = innertile_type_from_name(format);
  const auto decode = type == INNERTILE_Q8_0   ? Fastest<FromQ80>()
                      : type == INNERTILE_Q4_0 ? Fastest<FromQ40>()
                      : type == INNERTILE_Q4_K ? Fastest<FromQ4K>()
                      : type == INNERTILE_Q5_K ? Fastest<FromQ5K>()
                      : type == INNERTILE_Q6_K ? Fastest<FromQ6K>()
                                               : nullptr;
  const Array source = Array(data, "data").ContiguousAs(DtypeOf(INNERTILE_U8));
  const int64_t bytes = innertile_type_block_bytes(type);
  if (decode == nullptr || source.rank() == 0 || source.size(-1) % bytes != 0) {
    Raise(PyExc_ValueError, "cannot read {} as {}", ToTuple(source.shape()), format);
  }
  const int64_t values = innertile_type_block_values(type);
  std::vector<npy_intp> shape(source.shape().begin(), source.shape().end());
  shape.back() = shape.back() / bytes * values;
  const Array result(shape, INNERTILE_F32);
  const int64_t count = PyArray_SIZE(source.get()) / bytes;
  const auto* from = static_cast<const uint8_t*>(source.data());
  auto* to = static_cast<float*>(result.data());
  const int64_t chunk = kChunkValues / values;
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t first = 0; (first = next.fetch_add(chunk)) < count;) {
      const int64_t end = std::min(first + chunk, count);
      for (int64_t i = first; i < end; ++i) decode(from + (i * bytes), to + (i * values));
    }
  };
  CheckWithoutGil([&] {
    TorchThreads(team_entry, threads).Share(count > chunk ? threads : 1, work);
    return INNERTILE_OK;
  });
  return result.object();
}

}  // namespace innertile::python
