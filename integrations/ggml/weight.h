// A tensor in the plug-in's buffer. It has two homes: one for Innertile's layout, and the address
// that ggml knows, for ggml's layout. The second stays without memory until something needs it,
// so any operation that Innertile does not serve can still be left to ggml.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHT_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHT_H_

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "host.h"

namespace innertile::ggml {

// The matrices that a tensor shows of its root's bytes.
struct Matrices {
  innertile_type type;
  int64_t offset;
  int64_t k;
  int64_t n;
  int64_t count;
  int64_t row_bytes;
  int64_t matrix_bytes;

  bool operator==(const Matrices&) const = default;
};

// Empty where Innertile cannot pack them.
std::optional<Matrices> MatricesOf(const Tensor& tensor);

// The room that a tensor takes in either home.
size_t RoomFor(const Tensor& tensor);

struct Packed {
  Matrices matrices;
  uint64_t serial;  // never used twice, unlike an address
  // Null if packing failed.
  std::unique_ptr<innertile_weights, decltype(&innertile_weights_free)> weights;
};

// Many threads may read a weight at once. A write must have it alone, as everywhere in ggml.
class Weight {
 public:
  Weight(const Tensor& tensor, std::byte* packed_home);

  void Write(size_t offset, std::span<const std::byte> bytes);
  void Fill(size_t offset, size_t size, uint8_t value);
  void Read(size_t offset, std::span<std::byte> bytes);
  [[nodiscard]] size_t size() const { return plain_.size(); }

  // Packs them on first use. Null if they are to be left to ggml.
  const Packed* PackedAs(const Matrices& matrices);

  // Lets ggml read the weight from now on.
  void ShowToGgml();
  // Lets ggml change it too, so that it can never be packed again.
  void GiveToGgml();

 private:
  const Packed* Pack(const Matrices& matrices, const std::byte* bytes);
  void UnpackTo(std::span<std::byte> bytes) const;
  void MakePlain();
  void DropPlain();
  void DropPacked();

  const std::optional<Matrices> whole_;
  const std::span<std::byte> plain_;
  const std::span<std::byte> packed_home_;

  std::mutex mutex_;
  std::list<Packed> packings_;
  bool has_plain_ = false;
  bool is_given_ = false;
  // These two spare the usual calls the lock.
  std::atomic<const Packed*> packed_whole_ = nullptr;
  std::atomic<bool> is_shown_ = false;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHT_H_
