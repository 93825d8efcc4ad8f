// One of attention's two products. It brings a block of keys from its cache, K or V, to the
// kernels, and then multiplies tiles of rows by any part of that block.
#ifndef INNERTILE_RUNTIME_ATTENTION_KV_PRODUCT_H_
#define INNERTILE_RUNTIME_ATTENTION_KV_PRODUCT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "plan/attention_plan.h"
#include "plan/catalogue.h"
#include "runtime/operands/feed.h"
#include "runtime/sweep.h"

namespace innertile {

// Where a block's keys are in the cache: from one row on, or wherever a table says.
struct KvRows {
  int64_t first;
  const int32_t* table;  // a negative row reads as zeros
  int64_t count;
};

class KvProduct {
 public:
  KvProduct(const AttentionPlan& plan, const KvPlan& cache, const KernelTable& kernels,
            std::byte* scratch, int64_t lhs_pitch, const StoreArgs& store);

  // Has the staging and the kernels fetch these runs during the next `heads` heads of `tiles`
  // tiles.
  void FetchMeanwhile(Runs runs, int64_t heads, int64_t tiles, int64_t keys);

  // Makes these keys of this head the current block.
  void Load(const std::byte* head, const KvRows& rows);

  // `keys` counts from the block's first, and begins at a multiple of Alignment().
  void Multiply(const std::byte* lhs, int64_t rows, Range keys, std::byte* out);
  [[nodiscard]] int64_t Alignment() const { return cache_.direct.rhs.layout.panel_width; }

  [[nodiscard]] Runs RunsOf(const std::byte* head, int64_t heads, const KvRows& rows) const;

 private:
  // Kernels are looked up as they are needed, since a short call needs few of them.
  struct Route {
    const Tiling* tiling = nullptr;
    Feed feed;
    Sweeper sweeper;
    std::array<std::array<MultiplyFunction*, kMostTileRows + 1>, kTileVectors.back() + 1> kernels =
        {};
  };

  void Gather(const std::byte* head, const KvRows& rows, int64_t padded) const;
  void TakeRoute(std::optional<Route>& route, const Tiling& tiling, const std::byte* data,
                 int64_t keys);
  void Stage(Range keys);
  MultiplyFunction* Kernel(int rows, int vectors);

  const AttentionPlan& plan_;
  const KvPlan& cache_;
  const KernelTable& kernels_;
  std::byte* scratch_;
  std::optional<Route> direct_;
  std::optional<Route> gathered_;

  // These describe the current block.
  Route* route_ = nullptr;
  const std::byte* data_ = nullptr;
  int64_t keys_ = 0;
  bool stages_each_tile_ = false;
  PanelView panels_ = {};
  MultiplyArgs args_;
  PrefetchArgs staging_prefetch_;
};

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_ATTENTION_KV_PRODUCT_H_
