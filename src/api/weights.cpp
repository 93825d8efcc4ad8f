// The entry points for packed weights.
#include "api/weights.h"

#include <cstring>
#include <memory>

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
  return DenseWeightsLayout(target, ElementOf(type), packing.k, packing.n);
}

int64_t ScaleBytes(int64_t matrices, int64_t n) { return matrices * n * Bytes(Element::kF32); }

// Intel's cores walk the page tables for each prefetch of a page that was never written, which
// halves the speed of a small product. So written memory follows the last panel.
int64_t TailBytes(const WeightsLayout& layout) {
  return layout.format == nullptr ? kPanelStepsAhead * layout.unit_bytes : 0;
}

// With room to align the start.
int64_t PackedBytes(const innertile_packing& packing, const WeightsLayout& layout) {
  return kCacheLine + packing.matrices * layout.MatrixBytes() + TailBytes(layout) +
         (packing.scale == nullptr ? 0 : ScaleBytes(packing.matrices, packing.n));
}

WeightsSource CheckedSource(const innertile_packing& packing, int64_t packed_bytes) {
  const innertile_input& b = packing.b;
  const bool in_blocks = IsBlockFormat(b.type);
  const int64_t unit = in_blocks ? 1 : innertile_type_block_bytes(b.type);
  const int64_t block_bytes = innertile_type_block_bytes(b.type);
  Footprint source(unit);
  source.AddDimension(packing.matrices, packing.matrix_stride, "packing", "matrix_stride");
  source.AddDimension(packing.n, b.column_stride, "b", "column_stride");
  const int64_t rows = packing.k / innertile_type_block_values(b.type);
  source.AddDimension(in_blocks ? rows * block_bytes : rows, in_blocks ? 1 : b.row_stride, "b",
                      "row_stride");
  Require(b.data != nullptr || source.IsEmpty(), "b.data is NULL");
  Require(packing.memory == nullptr ||
              !source.Overlaps(b.data, Footprint(packed_bytes), packing.memory),
          "memory overlaps b.data");
  const auto stride = [&](int64_t size, int64_t given) { return (size > 1 ? given : 1) * unit; };
  return {.data = static_cast<const std::byte*>(b.data),
          .row_stride = in_blocks ? block_bytes : stride(packing.k, b.row_stride),
          .column_stride = stride(packing.n, b.column_stride),
          .matrix_stride = stride(packing.matrices, packing.matrix_stride)};
}

std::unique_ptr<innertile_weights> Pack(const innertile_packing& packing) {
  static std::atomic<uint64_t> serials = 0;
  const Library& library = TheLibrary();
  const WeightsLayout layout = CheckedLayout(packing);
  const int64_t bytes = PackedBytes(packing, layout);
  const Threads threads = {library.ThreadCount(packing.threads), library.host.cores,
                           packing.parallel_for, packing.parallel_for_context};
  Require(packing.memory == nullptr || packing.memory_size >= static_cast<size_t>(bytes),
          "memory_size is ", packing.memory_size, ", but these weights need ", bytes, " bytes");
  const WeightsSource source = CheckedSource(packing, bytes);

  auto weights = std::make_unique<innertile_weights>();
  if (packing.memory == nullptr) weights->own_memory = Pages(bytes);
  std::byte* data =
      AlignToCacheLine(packing.memory == nullptr ? weights->own_memory.Data() : packing.memory);
  weights->packed = {layout, packing.matrices, data};
  weights->type = packing.b.type;
  weights->serial = ++serials;
  std::byte* tail = data + packing.matrices * layout.MatrixBytes();
  std::memset(tail, 0, TailBytes(layout));
  if (packing.scale != nullptr) {
    weights->scale = tail + TailBytes(layout);
    std::memcpy(weights->scale, packing.scale, ScaleBytes(packing.matrices, packing.n));
  }
  PackWeights(weights->packed, source, library.kernels, threads);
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
    const innertile_packing& checked = CheckedOptions(packing, "packing");
    Require(bytes != nullptr, "bytes is NULL");
    *bytes = PackedBytes(checked, CheckedLayout(checked));
  });
}

innertile_status innertile_pack(const innertile_packing* packing, innertile_weights** weights) {
  return Guarded([&] {
    Require(weights != nullptr, "weights is NULL");
    *weights = Pack(CheckedOptions(packing, "packing")).release();
  });
}

innertile_status innertile_unpack(const innertile_weights* weights, void* data, size_t bytes,
                                  float* scale) {
  return Guarded([&] {
    Require(weights != nullptr, "weights is NULL");
    const PackedWeights& packed = weights->packed;
    const size_t needed = packed.matrices * packed.layout.n * PublicColumnBytes(packed.layout);
    Require(data != nullptr || needed == 0, "data is NULL");
    Require(bytes >= needed, "bytes is ", bytes, ", but the weights take ", needed);
    UnpackWeights(packed, TheLibrary().kernels, static_cast<std::byte*>(data));
    if (scale != nullptr && weights->scale != nullptr) {
      std::memcpy(scale, weights->scale, ScaleBytes(packed.matrices, packed.layout.n));
    }
  });
}

void innertile_weights_free(innertile_weights* weights) { delete weights; }
