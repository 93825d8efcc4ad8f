#include "ggml/weights/weight.h"

#include <algorithm>
#include <cstring>

#include "ggml/notice.h"

namespace innertile::ggml {

size_t RoomFor(const Tensor& tensor) {
  size_t packed_bytes = 0;
  if (const std::optional<Matrices> matrices = MatricesOf(ArrayOf(&tensor))) {
    const innertile_packing packing = matrices->Packing();
    innertile_packed_size(&packing, &packed_bytes);
  }
  return std::max(packed_bytes, TheHost().nbytes(&tensor));
}

Packed::~Packed() { Discard(home); }

std::shared_ptr<const Packed> Pack(const Matrices& matrices, std::span<std::byte> home,
                                   std::shared_ptr<const Reservation> owner_of_home) {
  static std::atomic<uint64_t> serials = 0;
  innertile_packing packing = matrices.Packing();
  packing.memory = home.data();
  packing.memory_size = home.size();
  innertile_weights* weights = nullptr;
  if (innertile_pack(&packing, &weights) != INNERTILE_OK) {
    NoticeOnce(std::string("a weight is not packed: ") + innertile_last_error());
    return nullptr;
  }
  return std::make_shared<const Packed>(++serials, OwnedWeights(weights), home,
                                        std::move(owner_of_home));
}

Weight::Weight(const Tensor& tensor, std::byte* packed_home)
    : whole_(MatricesOf(ArrayOf(&tensor))),
      plain_(tensor.data(), TheHost().nbytes(&tensor)),
      packed_home_(packed_home, RoomFor(tensor)) {}

void Weight::Write(size_t offset, std::span<const std::byte> bytes) {
  if (bytes.size() == size() && whole_ && !is_plain_ && PackFrom(bytes.data())) return;
  MakePlain();
  std::ranges::copy(bytes, &plain_[offset]);
}

void Weight::Fill(size_t offset, size_t size, uint8_t value) {
  MakePlain();
  std::memset(plain_.data() + offset, value, size);
}

void Weight::Read(size_t offset, std::span<std::byte> bytes) {
  if (bytes.size() == size()) {
    const std::scoped_lock lock(mutex_);
    if (packed_ != nullptr) return UnpackTo(bytes);
  }
  MakePlain();
  std::ranges::copy(plain_.subspan(offset, bytes.size()), bytes.begin());
}

std::shared_ptr<const Packed> Weight::PackedAs(const Matrices& matrices) {
  if (matrices == whole_) {
    const std::scoped_lock lock(mutex_);
    if (packed_ != nullptr) return packed_;
  }
  MakePlain();
  return nullptr;
}

void Weight::MakePlain() {
  if (is_plain_) return;
  const std::scoped_lock lock(mutex_);
  if (is_plain_) return;
  if (!Commit(plain_)) Abort("out of memory for a weight in ggml's layout");
  if (packed_ != nullptr) UnpackTo(plain_);
  packed_ = nullptr;
  if (is_locked_) LockInMemory(plain_);
  is_plain_ = true;
}

bool Weight::Lock() {
  const std::scoped_lock lock(mutex_);
  is_locked_ = true;
  return LockInMemory(is_plain_ ? plain_ : packed_home_);
}

bool Weight::PackFrom(const std::byte* bytes) {
  const std::scoped_lock lock(mutex_);
  packed_ = nullptr;
  Matrices given = *whole_;
  given.data = bytes;
  packed_ = Pack(given, packed_home_);
  if (packed_ != nullptr && is_locked_) LockInMemory(packed_home_);
  return packed_ != nullptr;
}

void Weight::UnpackTo(std::span<std::byte> bytes) const {
  if (innertile_unpack(packed_->weights.get(), bytes.data(), bytes.size(), nullptr) !=
      INNERTILE_OK) {
    Abort(std::string("cannot unpack a weight: ") + innertile_last_error());
  }
}

}  // namespace innertile::ggml
