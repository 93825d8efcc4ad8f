#include "weight.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "pages.h"

namespace innertile::ggml {
namespace {

// Each view is a packed copy, and a graph could ask for a new one at every step.
constexpr size_t kMostViews = 8;

// Innertile counts a block format's strides in bytes, and a plain type's in elements.
int64_t StrideUnit(innertile_type type) {
  return innertile_type_block_values(type) == 1 ? innertile_type_block_bytes(type) : 1;
}

innertile_packing PackingOf(const Matrices& matrices) {
  const int64_t unit = StrideUnit(matrices.type);
  innertile_packing packing = innertile_packing_init();
  packing.k = matrices.k;
  packing.n = matrices.n;
  packing.b = {.type = matrices.type, .row_stride = 1, .column_stride = matrices.row_bytes / unit};
  packing.matrices = matrices.count;
  packing.matrix_stride = matrices.matrix_bytes / unit;
  return packing;
}

}  // namespace

std::optional<Matrices> MatricesOf(const Tensor& tensor) {
  const innertile_type type = TypeOf(tensor);
  const auto& [sizes, strides] = std::tie(tensor.sizes, tensor.strides);
  if (type == 0 || strides[0] != innertile_type_block_bytes(type)) return std::nullopt;
  if (std::ranges::count(sizes, 0) > 0) return std::nullopt;
  if (sizes[2] > 1 && sizes[3] > 1 && strides[3] != sizes[2] * strides[2]) return std::nullopt;
  const int64_t count = sizes[2] * sizes[3];
  const int64_t matrix_bytes = count == 1 ? 0 : strides[sizes[2] > 1 ? 2 : 3];
  const int64_t unit = StrideUnit(type);
  if (strides[1] % unit != 0 || matrix_bytes % unit != 0) return std::nullopt;
  return Matrices{.type = type,
                  .offset = tensor.viewed == nullptr ? 0 : static_cast<int64_t>(tensor.view_offset),
                  .k = sizes[0],
                  .n = sizes[1],
                  .count = count,
                  .row_bytes = strides[1],
                  .matrix_bytes = matrix_bytes};
}

size_t RoomFor(const Tensor& tensor) {
  size_t packed_bytes = 0;
  if (const std::optional<Matrices> matrices = MatricesOf(tensor)) {
    const innertile_packing packing = PackingOf(*matrices);
    innertile_packed_size(&packing, &packed_bytes);
  }
  return std::max(packed_bytes, TheHost().tensor_bytes(&tensor));
}

Weight::Weight(const Tensor& tensor, std::byte* packed_home)
    : whole_(MatricesOf(tensor)),
      plain_(static_cast<std::byte*>(tensor.data), TheHost().tensor_bytes(&tensor)),
      packed_home_(packed_home, RoomFor(tensor)) {}

void Weight::Write(size_t offset, std::span<const std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes.size() == size() && whole_ && !has_plain_) {
    DropPacked();
    if (Pack(*whole_, bytes.data()) != nullptr) return;
  }
  MakePlain();
  DropPacked();
  std::ranges::copy(bytes, &plain_[offset]);
}

void Weight::Fill(size_t offset, size_t size, uint8_t value) {
  const std::scoped_lock lock(mutex_);
  MakePlain();
  DropPacked();
  std::memset(plain_.data() + offset, value, size);
}

void Weight::Read(size_t offset, std::span<std::byte> bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes.size() == size() && packed_whole_ != nullptr) return UnpackTo(bytes);
  MakePlain();
  std::ranges::copy(plain_.subspan(offset, bytes.size()), bytes.begin());
}

const Packed* Weight::PackedAs(const Matrices& matrices) {
  if (const Packed* whole = packed_whole_; whole != nullptr && matrices == whole_) return whole;
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(packings_, matrices, &Packed::matrices);
  if (known != packings_.end()) return known->weights == nullptr ? nullptr : &*known;
  if (is_given_ || (matrices != whole_ && packings_.size() > kMostViews)) return nullptr;
  MakePlain();
  const Packed* packed = Pack(matrices, plain_.data());
  if (packed_whole_ != nullptr && !is_shown_) DropPlain();
  return packed;
}

void Weight::ShowToGgml() {
  if (is_shown_) return;
  const std::scoped_lock lock(mutex_);
  MakePlain();
  is_shown_ = true;
}

void Weight::GiveToGgml() {
  ShowToGgml();
  const std::scoped_lock lock(mutex_);
  DropPacked();
  is_given_ = true;
}

const Packed* Weight::Pack(const Matrices& matrices, const std::byte* bytes) {
  static std::atomic<uint64_t> serials = 0;
  innertile_packing packing = PackingOf(matrices);
  packing.b.data = bytes + matrices.offset;
  if (matrices == whole_) {
    packing.memory = packed_home_.data();
    packing.memory_size = packed_home_.size();
  }
  innertile_weights* weights = nullptr;
  const innertile_status status = innertile_pack(&packing, &weights);
  packings_.push_back({matrices, ++serials, {weights, innertile_weights_free}});
  if (status != INNERTILE_OK) {
    Log(LogLevel::kWarning, std::string("leaving a weight to ggml: ") + innertile_last_error());
    return nullptr;
  }
  if (matrices == whole_) packed_whole_ = &packings_.back();
  return &packings_.back();
}

void Weight::UnpackTo(std::span<std::byte> bytes) const {
  const innertile_weights* weights = packed_whole_.load()->weights.get();
  if (innertile_unpack(weights, bytes.data(), bytes.size(), nullptr) != INNERTILE_OK) {
    Abort(std::string("cannot unpack a weight: ") + innertile_last_error());
  }
}

void Weight::MakePlain() {
  if (has_plain_) return;
  if (!Commit(plain_)) Abort("out of memory for a weight in ggml's layout");
  if (packed_whole_ != nullptr) UnpackTo(plain_);
  has_plain_ = true;
}

void Weight::DropPlain() {
  Discard(plain_);
  has_plain_ = false;
}

void Weight::DropPacked() {
  packed_whole_ = nullptr;
  packings_.clear();
}

}  // namespace innertile::ggml
