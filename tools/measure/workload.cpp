#include "measure/workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

namespace innertile::measure {
namespace {

constexpr int64_t kNarrow = 16;
constexpr int64_t kCycledFromBytes = 1'000'000;
constexpr int64_t kCycleBytes = 400'000'000;
constexpr uint64_t kSeedOfA = 1;
constexpr uint64_t kSeedOfB = 2;
constexpr uint64_t kSeedOfBias = 4;

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
int64_t ValuesOfA(const Product& p) { return p.m * p.a_slots * p.k; }
int64_t BytesOfA(const Product& p) { return ByteCount(p.a, ValuesOfA(p)); }
int64_t BytesOfB(const Product& p) { return p.experts * MatrixBytes(p); }
int64_t CopyStride(int64_t bytes) { return CeilDiv(bytes, 64) * 64; }

Storage Stored(int64_t rows, int64_t columns, bool by_columns, int64_t stride) {
  if (by_columns) std::swap(rows, columns);
  return {rows, columns, stride == 0 ? columns : stride, by_columns};
}

bool CyclesA(const Product& p) {
  return p.may_cycle && p.n <= kNarrow && BytesOfA(p) > std::max(kCycledFromBytes, BytesOfB(p));
}

// Each expert sees few tokens, however many there are.
bool CyclesB(const Product& p) {
  return p.may_cycle && (p.m <= kNarrow || p.experts > 1) && BytesOfB(p) > kCycledFromBytes &&
         !CyclesA(p);
}

Buffer RandomCopies(innertile_type type, int64_t values, int64_t copies, uint64_t seed) {
  const int64_t bytes = ByteCount(type, values);
  Buffer buffer(copies * CopyStride(bytes));
  FillRandom(type, buffer.data(), values, seed);
  for (int64_t i = 1; i < copies; ++i) {
    std::memcpy(buffer.data() + (i * CopyStride(bytes)), buffer.data(), bytes);
  }
  return buffer;
}

// A token's experts are distinct and uniformly random. Few tokens get several routings, dealt
// from one deck, so that a cycle visits every expert once.
std::vector<std::vector<int32_t>> MakeRoutings(const Product& p) {
  if (p.experts == 1) return {{}};
  std::mt19937_64 random(p.experts);
  std::vector<int32_t> deck(p.experts);
  std::iota(deck.begin(), deck.end(), 0);
  const bool few = p.m * p.used <= p.experts;
  std::vector<std::vector<int32_t>> routings(few ? p.experts / (p.m * p.used) : 1);
  int64_t dealt = 0;
  for (std::vector<int32_t>& ids : routings) {
    for (int64_t token = 0; token < p.m; ++token) {
      if (dealt == 0) std::shuffle(deck.begin(), deck.end(), random);
      ids.insert(ids.end(), deck.begin() + dealt, deck.begin() + dealt + p.used);
      if (few) dealt += p.used;
    }
  }
  return routings;
}

}  // namespace

void Validate(const Product& product) {
  const Product& p = product;
  const auto refuse = [&](const std::string& why) {
    throw std::invalid_argument(
        fmt::format("cannot measure {} {}: {}", TypesName(p), ShapeName(p), why));
  };
  if (std::min({p.m, p.n, p.k, p.used}) < 1) refuse("every size must be at least 1");
  if (p.used > p.experts) refuse("more experts are used than there are");
  const auto real = [](int64_t size) { return static_cast<double>(size); };
  if (std::max({real(p.m) * real(p.used) * real(std::max(p.n, p.k)),
                real(p.experts) * real(p.n) * real(p.k)}) > 1e11) {
    refuse("the operands are too large for memory");
  }
  const int64_t block = innertile_type_block_values(p.b);
  if (block == 0) refuse("the library lacks this type");
  if (p.k % block != 0) refuse(fmt::format("K must be a multiple of {}", block));
  if (p.lda != 0 && (p.prepacked || p.experts > 1)) refuse("strides are for plain operands");
  for (const auto& [name, storage] : {std::pair('A', StorageOfA(p)), std::pair('B', StorageOfB(p)),
                                      std::pair('C', StorageOfC(p))}) {
    if (storage.stride < storage.length) {
      refuse(fmt::format("the stride of {} must be at least {}", name, storage.length));
    }
    if (real(storage.lines) * real(storage.stride) > 1e11) {
      refuse(fmt::format("the stride of {} is too large for memory", name));
    }
  }
}

Storage StorageOfA(const Product& product) {
  return Stored(product.m * product.a_slots, product.k, product.a_by_columns, product.lda);
}

Storage StorageOfB(const Product& product) {
  return Stored(product.k, product.n, product.b_by_columns, product.ldb);
}

Storage StorageOfC(const Product& product) {
  return Stored(product.m * product.used, product.n, false, product.ldc);
}

Product ModelProduct(innertile_type weights, int64_t m, int64_t n, int64_t k) {
  return {.b = weights, .m = m, .n = n, .k = k, .b_by_columns = true, .prepacked = true};
}

innertile_type ResultType(const Product& product) {
  if (IsInteger(product.a)) return INNERTILE_I32;
  return product.a == INNERTILE_F64 ? INNERTILE_F64 : INNERTILE_F32;
}

double Operations(const Product& product) {
  return 2 * static_cast<double>(product.m * product.used) *
         static_cast<double>(product.n * product.k);
}

int64_t MatrixBytes(const Product& product) { return ByteCount(product.b, product.n * product.k); }

int64_t StreamedBytes(const Product& product) {
  if (CyclesA(product)) return BytesOfA(product);
  return CyclesB(product) ? product.used * MatrixBytes(product) : 0;
}

std::string TypesName(const Product& product) {
  return (product.a == INNERTILE_U8 ? "u8" : "") + TypeName(product.b);
}

std::string ShapeName(const Product& product) {
  std::string name = fmt::format("{}×{}×{}", product.m, product.n, product.k);
  if (product.experts > 1) name += fmt::format(", {} of {}", product.used, product.experts);
  if (product.lda != 0) {
    name += fmt::format(" {}{} {}/{}/{}", product.a_by_columns ? 'T' : 'N',
                        product.b_by_columns ? 'T' : 'N', product.lda, product.ldb, product.ldc);
  }
  return name;
}

Workload::Workload(const Product& product) : product_(product) {
  const Product& p = product_;
  Validate(p);
  const int64_t a_copies = CyclesA(p) ? CeilDiv(kCycleBytes, BytesOfA(p)) : 1;
  const int64_t b_copies = CyclesB(p) ? CeilDiv(kCycleBytes, BytesOfB(p)) : 1;
  // Contenders that pack B cycle through packed copies of the one original.
  const int64_t originals = p.prepacked && !p.in_place ? 1 : b_copies;
  const int64_t a_span = StorageOfA(p).Span();
  const int64_t b_span = p.experts * StorageOfB(p).Span();
  const int64_t a_stride = CopyStride(ByteCount(p.a, a_span));
  const int64_t b_stride = CopyStride(ByteCount(p.b, b_span));
  b_ = RandomCopies(p.b, b_span, originals, kSeedOfB);
  if (p.in_place) b_ = Buffer::MappedCopyOf(b_);
  a_ = RandomCopies(p.a, a_span, a_copies, kSeedOfA);
  c_ = Buffer(ByteCount(ResultType(p), StorageOfC(p).Span()));
  std::memset(c_.data(), 0, c_.size());
  if (p.has_bias_and_gelu) bias_ = RandomCopies(INNERTILE_F32, p.n, 1, kSeedOfBias);
  b_copies_ = b_copies;
  routings_ = MakeRoutings(p);

  for (int64_t i = 0; i < std::max(a_copies, b_copies); ++i) {
    for (const std::vector<int32_t>& ids : routings_) {
      calls_.push_back({.a = a_.data() + (i % a_copies * a_stride),
                        .b = b_.data() + (i % originals * b_stride),
                        .b_copy = static_cast<size_t>(i % b_copies),
                        .ids = ids.empty() ? nullptr : ids.data()});
    }
  }
}

}  // namespace innertile::measure
