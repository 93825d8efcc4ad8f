// A tensor in the plug-in's buffer. It has two homes, of which one at a time has memory: one for
// Innertile's layout, and the address that ggml knows, for ggml's. A weight that is written whole
// is packed. Any use but a product by all of it moves it to ggml's layout for good, where ggml can
// read it and Innertile multiplies it in place.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_WEIGHT_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_WEIGHT_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "ggml/weights/matrices.h"
#include "ggml/weights/pages.h"

namespace innertile::ggml {

// The room that a tensor takes in either home.
size_t RoomFor(const Tensor& tensor);

// A weight in Innertile's layout. Its memory is freed when the last product that reads it ends.
struct Packed {
  ~Packed();

  uint64_t serial;  // never 0, and never used twice, unlike an address
  OwnedWeights weights;
  std::span<std::byte> home;
  std::shared_ptr<const Reservation> owner_of_home;  // null if the home outlasts this anyway
};

// The result is null, and the user has been told why, if the matrices cannot be packed.
std::shared_ptr<const Packed> Pack(const Matrices& matrices, std::span<std::byte> home,
                                   std::shared_ptr<const Reservation> owner_of_home = nullptr);

// Many threads may read a weight at once. A write must have it alone, as everywhere in ggml.
class Weight {
 public:
  Weight(const Tensor& tensor, std::byte* packed_home);

  void Write(size_t offset, std::span<const std::byte> bytes);
  void Fill(size_t offset, size_t size, uint8_t value);
  void Read(size_t offset, std::span<std::byte> bytes);
  [[nodiscard]] size_t size() const { return plain_.size(); }

  // Null if the matrices are to be read in place, which they then can be.
  std::shared_ptr<const Packed> PackedAs(const Matrices& matrices);
  void MakePlain();
  // Keeps it in RAM from now on. False if the system refuses.
  bool Lock();

 private:
  bool PackFrom(const std::byte* bytes);
  void UnpackTo(std::span<std::byte> bytes) const;

  const std::optional<Matrices> whole_;
  const std::span<std::byte> plain_;
  const std::span<std::byte> packed_home_;

  std::mutex mutex_;
  std::shared_ptr<const Packed> packed_;
  std::atomic<bool> is_plain_ = false;
  bool is_locked_ = false;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_WEIGHT_H_
