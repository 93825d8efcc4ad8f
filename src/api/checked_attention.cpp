#include "api/checked_attention.h"

#include <cmath>
#include <cstring>

#include "api/error.h"
#include "model/public_types.h"

namespace innertile {
namespace {

constexpr std::string_view kName = "attention";

bool IsCacheFormat(innertile_type type) {
  return IsBlockFormat(type) && ServesAsCache(*FindBlockFormat(type));
}

void CheckCache(innertile_type type, std::string_view name, int64_t depth,
                std::string_view depth_name) {
  if (type != INNERTILE_F8_E4M3 && !IsCacheFormat(type)) {
    RequireFloat(type, name, kName, ", or f8_e4m3, or a block format of 32 values");
  }
  RequireAtMost(kDeepestAttention, depth_name, depth, kName);
  Require(depth % innertile_type_block_values(type) == 0, depth_name, " is ", depth,
          ", which is no multiple of the 32 values in a block of ", innertile_type_name(type),
          ", the type of ", name);
}

AttentionShape CheckedSizes(const innertile_attention_problem& given) {
  CheckCounts({{"batches", given.batches},
               {"heads", given.heads},
               {"queries", given.queries},
               {"keys", given.keys},
               {"depth", given.depth},
               {"value_depth", given.value_depth},
               {"cache_size", given.cache_size}});
  Require(given.depth > 0, "depth is 0; it must be at least 1");
  Require(
      Real(given.batches) * Real(given.heads) * Real(given.queries) * Real(given.keys + 1) < 0x1p56,
      "batches, heads, queries and keys are too large together");
  const bool has_mask = given.mask.data != nullptr;
  return {.batches = given.batches,
          .heads = given.heads,
          .queries = given.queries,
          .keys = given.keys,
          .depth = given.depth,
          .value_depth = given.value_depth,
          .kv_heads = CheckedDivisor(given.kv_heads, "kv_heads", given.heads, "heads"),
          .kv_batches = CheckedDivisor(given.kv_batches, "kv_batches", given.batches, "batches"),
          .mask_heads =
              CheckedDivisor(has_mask ? given.mask_heads : 0, "mask_heads", given.heads, "heads"),
          .mask_batches = CheckedDivisor(has_mask ? given.mask_batches : 0, "mask_batches",
                                         given.batches, "batches"),
          .cache_size = given.cache_rows == nullptr ? given.keys : given.cache_size,
          .causal = given.causal != 0};
}

void CheckCacheRows(const innertile_attention_problem& given) {
  for (int64_t batch = 0; batch < given.batches; ++batch) {
    for (int64_t key = 0; key < given.keys; ++key) {
      int32_t row = 0;
      std::memcpy(&row, given.cache_rows + batch * given.cache_rows_stride + key, sizeof row);
      Require(row < given.cache_size, "cache_rows has row ", row, " for key ", key, " of batch ",
              batch, ", but cache_size is ", given.cache_size);
    }
  }
}

}  // namespace

CheckedAttention::CheckedAttention(const innertile_attention_problem* problem)
    : current_(problem, "problem"), given_(*current_), problem_(CheckedSizes(given_)) {
  const innertile_attention_problem& given = given_;
  RequireFloat(given.q.type, "q", kName);
  RequireFloat(given.out.type, "out", kName);
  CheckCache(given.k.type, "k", given.depth, "depth");
  CheckCache(given.v.type, "v", given.value_depth, "value_depth");
  Require(!std::isinf(given.scale), "scale is infinite");
  Require(std::isfinite(given.softcap) && given.softcap >= 0, "softcap is ", given.softcap,
          "; it must be positive, or 0 for none");

  AttentionShape& sizes = problem_;
  auto& [q, k, v, mask, cache_rows, mask_slopes, alibi, sinks] = inputs_;
  const int64_t cached = sizes.keys == 0 ? 0 : sizes.cache_size;
  sizes.q = CheckedHeads(given.q, "q", {sizes.batches, sizes.heads, sizes.queries, sizes.depth}, q);
  sizes.k = CheckedHeads(given.k, "k", {sizes.kv_batches, sizes.kv_heads, cached, sizes.depth}, k);
  sizes.v =
      CheckedHeads(given.v, "v", {sizes.kv_batches, sizes.kv_heads, cached, sizes.value_depth}, v);
  sizes.out = CheckedHeads(AsInput(given.out), "out",
                           {sizes.batches, sizes.heads, sizes.queries, sizes.value_depth}, out_);
  out_.footprint.RequireDistinctElements("out");
  if (given.mask.data != nullptr) {
    if (given.mask.type != INNERTILE_U8) {
      RequireFloat(given.mask.type, "mask", kName, " to add, or u8 to choose");
    }
    sizes.mask =
        CheckedHeads(given.mask, "mask",
                     {sizes.mask_batches, sizes.mask_heads, sizes.queries, sizes.keys}, mask);
  }
  cache_rows = {"cache_rows", "", given.cache_rows};
  if (given.cache_rows != nullptr) {
    cache_rows.footprint = Footprint(sizeof(int32_t));
    cache_rows.footprint.AddDimension(sizes.batches, given.cache_rows_stride, "problem",
                                      "cache_rows_stride");
    cache_rows.footprint.AddDimension(sizes.keys, 1, "problem", "keys");
  }
  const auto for_each_head = [&](std::string_view name, const float* values) {
    return Memory{name, "", values,
                  Footprint(values == nullptr ? 0 : sizes.heads * int64_t{sizeof(float)})};
  };
  mask_slopes = for_each_head("mask_slopes", given.mask_slopes);
  alibi = for_each_head("alibi", given.alibi);
  sinks = for_each_head("sinks", given.sinks);
}

AttentionCall CheckedAttention::Call() const {
  const innertile_attention_problem& given = given_;
  if (WritesNothing()) return {};
  for (const Memory& input : inputs_) input.RequirePresent();
  out_.RequirePresent();
  out_.RequireApart(inputs_);
  if (given.cache_rows != nullptr) CheckCacheRows(given);
  return {.q = static_cast<const std::byte*>(given.q.data),
          .k = static_cast<const std::byte*>(given.k.data),
          .v = static_cast<const std::byte*>(given.v.data),
          .out = static_cast<std::byte*>(given.out.data),
          .mask = static_cast<const std::byte*>(given.mask.data),
          .mask_slopes = given.mask_slopes,
          .alibi = given.alibi,
          .sinks = given.sinks,
          .cache_rows = given.cache_rows,
          .cache_rows_stride = given.cache_rows_stride,
          .scale = std::isnan(given.scale) ? static_cast<float>(1 / std::sqrt(Real(given.depth)))
                                           : given.scale,
          .softcap = given.softcap,
          .name = given.name};
}

}  // namespace innertile
