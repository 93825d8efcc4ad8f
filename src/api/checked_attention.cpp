#include "api/checked_attention.h"

#include <cmath>
#include <cstring>

#include "api/error.h"
#include "api/weights.h"
#include "model/public_types.h"

namespace innertile {
namespace {

struct Shape {
  int64_t batches;
  int64_t heads;
  int64_t rows;
  int64_t columns;
};

bool IsNarrowFloat(innertile_type type) {
  return type == INNERTILE_F32 || type == INNERTILE_F16 || type == INNERTILE_BF16;
}

bool IsCacheFormat(innertile_type type) {
  return IsBlockFormat(type) && ServesAsCache(*FindBlockFormat(type));
}

void RequireType(bool serves, innertile_type type, std::string_view name,
                 std::string_view others = "") {
  if (serves || IsNarrowFloat(type)) return;
  Require(innertile_type_name(type) != nullptr, name, ".type is ", type, ", which is no type");
  Fail(INNERTILE_UNSUPPORTED, name, ".type is ", innertile_type_name(type),
       "; attention takes f32, f16 or bf16", others);
}

void CheckCache(innertile_type type, std::string_view name, int64_t depth,
                std::string_view depth_name) {
  RequireType(type == INNERTILE_F8_E4M3 || IsCacheFormat(type), type, name,
              ", or f8_e4m3, or a block format of 32 values");
  if (depth > kDeepestAttention) {
    Fail(INNERTILE_UNSUPPORTED, depth_name, " is ", depth, "; attention takes at most ",
         kDeepestAttention);
  }
  Require(depth % innertile_type_block_values(type) == 0, depth_name, " is ", depth,
          ", which is no multiple of the 32 values in a block of ", innertile_type_name(type),
          ", the type of ", name);
}

// How many heads or batches K and V, or the mask, have.
int64_t CheckedDivisor(int64_t given, std::string_view name, int64_t whole,
                       std::string_view whole_name) {
  CheckSize(given, name);
  if (given == 0) return std::max<int64_t>(whole, 1);
  Require(whole % given == 0, name, " is ", given, ", which does not divide ", whole_name, ", ",
          whole);
  return given;
}

// A stride along a dimension of one element means nothing, so it is replaced.
template <typename Operand>
HeadsView CheckedHeads(const Operand& operand, std::string_view name, Shape shape,
                       Footprint& footprint) {
  HeadsView heads = {
      .type = ElementOf(operand.type),
      .format = IsBlockFormat(operand.type) ? FindBlockFormat(operand.type) : nullptr};
  const int64_t unit = heads.UnitBytes();
  footprint = Footprint(unit);
  const auto add = [&](int64_t size, int64_t stride, std::string_view field) {
    footprint.AddDimension(size, stride, name, field);
    return size > 1 && !footprint.IsEmpty() ? stride * unit : 0;
  };
  heads.batch_stride = add(shape.batches, operand.batch_stride, "batch_stride");
  heads.head_stride = add(shape.heads, operand.head_stride, "head_stride");
  heads.row_stride = add(shape.rows, operand.row_stride, "row_stride");
  heads.column_stride = heads.format == nullptr
                            ? add(shape.columns, operand.column_stride, "column_stride")
                            : add(heads.RowBytes(shape.columns), 1, "type");
  if (shape.columns <= 1) heads.column_stride = unit;
  return heads;
}

AttentionShape CheckedSizes(const innertile_attention_problem& given) {
  for (const auto& [name, size] :
       {std::pair("batches", given.batches), std::pair("heads", given.heads),
        std::pair("queries", given.queries), std::pair("keys", given.keys),
        std::pair("depth", given.depth), std::pair("value_depth", given.value_depth),
        std::pair("cache_size", given.cache_size)}) {
    Require(size >= 0 && size <= INT32_MAX, name, " is ", size, "; it must be from 0 to ",
            INT32_MAX);
  }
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
  RequireType(false, given.q.type, "q");
  RequireType(false, given.out.type, "out");
  CheckCache(given.k.type, "k", given.depth, "depth");
  CheckCache(given.v.type, "v", given.value_depth, "value_depth");
  Require(!std::isinf(given.scale), "scale is infinite");
  Require(std::isfinite(given.softcap) && given.softcap >= 0, "softcap is ", given.softcap,
          "; it must be positive, or 0 for none");

  AttentionShape& sizes = problem_;
  auto& [q, k, v, mask, cache_rows, mask_slopes, alibi, sinks] = inputs_;
  q = {"q.data", given.q.data};
  k = {"k.data", given.k.data};
  v = {"v.data", given.v.data};
  mask = {"mask.data", given.mask.data};
  out_ = {"out.data", given.out.data};
  const int64_t cached = sizes.keys == 0 ? 0 : sizes.cache_size;
  sizes.q = CheckedHeads(given.q, "q", {sizes.batches, sizes.heads, sizes.queries, sizes.depth},
                         q.footprint);
  sizes.k = CheckedHeads(given.k, "k", {sizes.kv_batches, sizes.kv_heads, cached, sizes.depth},
                         k.footprint);
  sizes.v = CheckedHeads(
      given.v, "v", {sizes.kv_batches, sizes.kv_heads, cached, sizes.value_depth}, v.footprint);
  sizes.out =
      CheckedHeads(given.out, "out", {sizes.batches, sizes.heads, sizes.queries, sizes.value_depth},
                   out_.footprint);
  out_.footprint.RequireDistinctElements("out");
  if (mask.data != nullptr) {
    RequireType(given.mask.type == INNERTILE_U8, given.mask.type, "mask",
                " to add, or u8 to choose");
    sizes.mask = CheckedHeads(given.mask, "mask",
                              {sizes.mask_batches, sizes.mask_heads, sizes.queries, sizes.keys},
                              mask.footprint);
  }
  cache_rows = {"cache_rows", given.cache_rows};
  if (given.cache_rows != nullptr) {
    cache_rows.footprint = Footprint(sizeof(int32_t));
    cache_rows.footprint.AddDimension(sizes.batches, given.cache_rows_stride, "problem",
                                      "cache_rows_stride");
    cache_rows.footprint.AddDimension(sizes.keys, 1, "problem", "keys");
  }
  const auto for_each_head = [&](std::string_view name, const float* values) {
    return Memory{name, values,
                  Footprint(values == nullptr ? 0 : sizes.heads * int64_t{sizeof(float)})};
  };
  mask_slopes = for_each_head("mask_slopes", given.mask_slopes);
  alibi = for_each_head("alibi", given.alibi);
  sinks = for_each_head("sinks", given.sinks);
}

void CheckedAttention::RequireApartFromInputs(const Memory& written) const {
  for (const Memory& input : inputs_) {
    Require(!written.footprint.Overlaps(written.data, input.footprint, input.data), written.name,
            " overlaps ", input.name);
  }
}

void CheckedAttention::RequireApart(const void* scratch, int64_t bytes) const {
  const Memory lent = {"scratch", scratch, Footprint(bytes)};
  RequireApartFromInputs(lent);
  Require(!lent.footprint.Overlaps(scratch, out_.footprint, out_.data),
          "scratch overlaps out.data");
}

AttentionCall CheckedAttention::Call() const {
  const innertile_attention_problem& given = given_;
  if (WritesNothing()) return {};
  for (const Memory& input : inputs_) {
    Require(input.data != nullptr || input.footprint.IsEmpty(), input.name, " is NULL");
  }
  Require(out_.data != nullptr, "out.data is NULL");
  RequireApartFromInputs(out_);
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
