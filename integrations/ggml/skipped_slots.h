// In a MUL_MAT_ID, an id of -1 skips the slot and zeroes its result. llama.cpp uses that for the
// experts that a GPU computes. Innertile's routing has no such id, so the other slots are copied
// out, as tokens of one slot each.
#ifndef INNERTILE_INTEGRATIONS_GGML_SKIPPED_SLOTS_H_
#define INNERTILE_INTEGRATIONS_GGML_SKIPPED_SLOTS_H_

#include <vector>

#include "abi.h"

namespace innertile::ggml {

bool SkipsSlots(const Tensor& node);

class LiveSlots {
 public:
  // Gives a node that skips nothing. It lasts until the next call.
  const Tensor& Gather(const Tensor& node);
  // Fills the first node from the second's result.
  void Scatter(const Tensor& node) const;

 private:
  std::vector<std::byte> rows_;
  std::vector<int32_t> experts_;
  std::vector<float> results_;
  Tensor x_ = {};
  Tensor ids_ = {};
  Tensor node_ = {};
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_SKIPPED_SLOTS_H_
