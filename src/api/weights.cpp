// The entry points for weights, packed or in place.
#include "api/weights.h"

#include <cstring>
#include <memory>

#include "api/current.h"
#include "api/error.h"
#include "api/footprint.h"
#include "api/library.h"
#include "model/public_types.h"

namespace innertile {
namespace {

WeightsLayout CheckedLayout(const innertile_packing& packing) {
  const Target& target = TheLibrary().CheckedTarget();
  CheckSize(packing.k, "k");
  CheckSize(packing.n, "n");
  CheckSize(packing.matrices, "matrices");
  const innertile_type type = packing.b.type;
  Require(innertile_type_name(type) != nullptr, "b.type is ", type,
          ", which is no type or block format that this library supports");
  const double values = static_cast<double>(packing.k + 256) * static_cast<double>(packing.n + 64) *
                        static_cast<double>(packing.matrices);
  Require(values < 0x1p56, "k, n and matrices are too large together");
  Require(packing.scale == nullptr || type == INNERTILE_I8,
          "scale is for i8 weights, but b.type is ", innertile_type_name(type));
  if (IsBlockFormat(type) || packing.scale != nullptr) {
    const BlockFormat& format = *FindBlockFormat(type);
    Require(type == INNERTILE_I8 || packing.k % format.values == 0, "k is ", packing.k,
            ", which is no multiple of ", format.name, "'s block of ", format.values);
    return BlockWeightsLayout(target, format, packing.k, packing.n);
  }
  if (type == INNERTILE_U8 || type == INNERTILE_I32) {
    Fail(INNERTILE_UNSUPPORTED, "b.type is ", innertile_type_name(type), ", which B cannot be");
  }
  if (IsComplex(ElementOf(type))) {
    Fail(INNERTILE_UNSUPPORTED, "b.type is ", innertile_type_name(type),
         ", but weights must be real; multiply by the plain matrix");
  }
  return DenseWeightsLayout(target, ElementOf(type), packing.k, packing.n);
}

int64_t ScaleBytes(int64_t matrices, int64_t n) { return matrices * n * Bytes(Element::kF32); }

// Intel's cores walk the page tables for each prefetch of a page that was never written, which
// halves the speed of a small product. So written memory follows the last panel.
int64_t TailBytes(const WeightsLayout& layout) {
  return layout.format == nullptr ? kPanelStepsAhead * layout.cell_bytes : 0;
}

// The size includes room to align the start.
int64_t PackedBytes(const innertile_packing& packing, const WeightsLayout& layout) {
  return kCacheLine + packing.matrices * layout.MatrixBytes() + TailBytes(layout) +
         (packing.scale == nullptr ? 0 : ScaleBytes(packing.matrices, packing.n));
}

uint64_t NextSerial() {
  static std::atomic<uint64_t> serials = 0;
  return ++serials;
}

// The caller's own bytes, as weights. None of them is read.
std::unique_ptr<innertile_weights> InPlace(const innertile_packing& packing,
                                           const WeightsLayout& packed) {
  const innertile_input& b = packing.b;
  const bool in_blocks = IsBlockFormat(b.type);
  const int64_t unit = in_blocks ? 1 : innertile_type_block_bytes(b.type);
  Footprint footprint(unit);
  footprint.AddDimension(packing.matrices, packing.matrix_stride, "packing", "matrix_stride");
  footprint.AddDimension(packing.n, b.column_stride, "b", "column_stride");
  footprint.AddDimension(PublicColumnBytes(packed) / unit, in_blocks ? 1 : b.row_stride, "b",
                         "row_stride");
  Require(b.data != nullptr || footprint.IsEmpty(), "b.data is NULL");
  // A stride that is never taken may be anything.
  const auto stride = [&](int64_t size, int64_t given) {
    return (size > 1 && !footprint.IsEmpty() ? given : 1) * unit;
  };
  const WeightsLayout layout =
      InPlace(packed, TheLibrary().CheckedTarget(), in_blocks ? 1 : stride(packing.k, b.row_stride),
              stride(packing.n, b.column_stride));
  return std::make_unique<innertile_weights>(innertile_weights{
      .stored = {layout, packing.matrices, static_cast<const std::byte*>(b.data),
                 footprint.IsEmpty() ? 0 : stride(packing.matrices, packing.matrix_stride)},
      .footprint = footprint,
      .type = b.type,
      .scale = reinterpret_cast<const std::byte*>(packing.scale),
      .serial = NextSerial()});
}

std::unique_ptr<innertile_weights> Pack(const innertile_packing& packing) {
  const Library& library = TheLibrary();
  const WeightsLayout layout = CheckedLayout(packing);
  const int64_t bytes = PackedBytes(packing, layout);
  const Threads threads = {library.ThreadCount(packing.threads), library.host.cores,
                           packing.parallel_for, packing.parallel_for_context};
  Require(packing.memory == nullptr || packing.memory_size >= static_cast<size_t>(bytes),
          "memory_size is ", packing.memory_size, ", but these weights need ", bytes, " bytes");
  std::unique_ptr<innertile_weights> weights = InPlace(packing, layout);
  Require(packing.memory == nullptr ||
              !weights->footprint.Overlaps(packing.b.data, Footprint(bytes), packing.memory),
          "memory overlaps b.data");

  if (packing.memory == nullptr) weights->own_memory = Pages(bytes);
  std::byte* data =
      AlignToCacheLine(packing.memory == nullptr ? weights->own_memory.Data() : packing.memory);
  std::byte* tail = data + packing.matrices * layout.MatrixBytes();
  std::memset(tail, 0, TailBytes(layout));
  if (packing.scale != nullptr) {
    weights->scale = tail + TailBytes(layout);
    std::memcpy(tail + TailBytes(layout), packing.scale, ScaleBytes(packing.matrices, packing.n));
  }
  PackWeights(weights->stored, layout, data, library.kernels, threads, library.host.weights_nodes);
  weights->stored = {layout, packing.matrices, data, layout.MatrixBytes()};
  weights->footprint = Footprint(tail - data);
  return weights;
}

}  // namespace

void CheckSize(int64_t size, std::string_view name) {
  Require(size >= 0, name, " is ", size, "; it must not be negative");
  Require(size <= kLargestSize, name, " is ", size, ", which is too large");
}

}  // namespace innertile

using namespace innertile;  // NOLINT(google-build-using-namespace)

innertile_status innertile_packed_size(const innertile_packing* packing, size_t* bytes) {
  return Guarded([&] {
    const Current checked(packing, "packing");
    Require(bytes != nullptr, "bytes is NULL");
    *bytes = PackedBytes(*checked, CheckedLayout(*checked));
  });
}

innertile_status innertile_pack(const innertile_packing* packing, innertile_weights** weights) {
  return Guarded([&] {
    Require(weights != nullptr, "weights is NULL");
    *weights = Pack(*Current(packing, "packing")).release();
  });
}

innertile_status innertile_weights_in_place(const innertile_packing* packing,
                                            innertile_weights** weights) {
  return Guarded([&] {
    Require(weights != nullptr, "weights is NULL");
    const Current checked(packing, "packing");
    Require(checked->memory == nullptr, "memory is given, but weights in place take none");
    *weights = InPlace(*checked, CheckedLayout(*checked)).release();
  });
}

innertile_status innertile_unpack(const innertile_weights* weights, void* data, size_t bytes,
                                  float* scale) {
  return Guarded([&] {
    Require(weights != nullptr, "weights is NULL");
    const StoredWeights& stored = weights->stored;
    const size_t needed = stored.matrices * stored.layout.n * PublicColumnBytes(stored.layout);
    Require(data != nullptr || needed == 0, "data is NULL");
    Require(bytes >= needed, "bytes is ", bytes, ", but the weights take ", needed);
    UnpackWeights(stored, TheLibrary().kernels, static_cast<std::byte*>(data));
    if (scale != nullptr && weights->scale != nullptr) {
      std::memcpy(scale, weights->scale, ScaleBytes(stored.matrices, stored.layout.n));
    }
  });
}

void innertile_weights_free(innertile_weights* weights) { delete weights; }
