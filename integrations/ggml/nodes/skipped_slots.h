// In a MUL_MAT_ID, an id of -1 skips the slot and zeroes its result. llama.cpp uses that for the
// experts that a GPU computes. Innertile's routing has no such id, so the other slots are copied
// out, as tokens of one slot each.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_SKIPPED_SLOTS_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_SKIPPED_SLOTS_H_

#include <vector>

#include "ggml/nodes/product.h"

namespace innertile::ggml {

bool SkipsSlots(const Product& product);

class LiveSlots {
 public:
  // Gives a product that skips nothing. It lasts until the next call.
  Product Gather(const Product& product);
  // Fills the first product from the second's result.
  void Scatter(const Product& product) const;

 private:
  std::vector<std::byte> rows_;
  std::vector<int32_t> experts_;
  std::vector<float> results_;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_SKIPPED_SLOTS_H_
