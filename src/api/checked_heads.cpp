#include "api/checked_heads.h"

#include <algorithm>

#include "api/error.h"
#include "api/weights.h"
#include "model/public_types.h"

namespace innertile {

void Memory::RequirePresent() const {
  Require(data != nullptr || footprint.IsEmpty(), name, field, " is NULL");
}

void Memory::RequireApart(const Memory& other) const {
  Require(!footprint.Overlaps(data, other.footprint, other.data), name, field, " overlaps ",
          other.name, other.field);
}

void Memory::RequireApart(std::span<const Memory> others) const {
  for (const Memory& other : others) RequireApart(other);
}

void CheckCounts(std::initializer_list<std::pair<std::string_view, int64_t>> counts) {
  for (const auto& [name, count] : counts) {
    Require(count >= 0 && count <= INT32_MAX, name, " is ", count, "; it must be from 0 to ",
            INT32_MAX);
  }
}

void RequireAtMost(int64_t most, std::string_view name, int64_t size, std::string_view operation) {
  if (size <= most) return;
  Fail(INNERTILE_UNSUPPORTED, name, " is ", size, "; ", operation, " takes at most ", most);
}

int64_t CheckedDivisor(int64_t given, std::string_view name, int64_t whole,
                       std::string_view whole_name) {
  CheckSize(given, name);
  if (given == 0) return std::max<int64_t>(whole, 1);
  Require(whole % given == 0, name, " is ", given, ", which does not divide ", whole_name, ", ",
          whole);
  return given;
}

void RequireFloat(innertile_type type, std::string_view name, std::string_view operation,
                  std::string_view others) {
  if (type == INNERTILE_F32 || type == INNERTILE_F16 || type == INNERTILE_BF16) return;
  Require(innertile_type_name(type) != nullptr, name, ".type is ", type, ", which is no type");
  Fail(INNERTILE_UNSUPPORTED, name, ".type is ", innertile_type_name(type), "; ", operation,
       " takes f32, f16 or bf16", others);
}

HeadsView CheckedHeads(const innertile_heads_input& given, std::string_view name, HeadsShape shape,
                       Memory& memory) {
  HeadsView heads = {.type = ElementOf(given.type),
                     .format = IsBlockFormat(given.type) ? FindBlockFormat(given.type) : nullptr};
  const int64_t unit = heads.UnitBytes();
  memory.name = name;
  memory.data = given.data;
  Footprint& footprint = memory.footprint = Footprint(unit);
  const auto add = [&](int64_t size, int64_t stride, std::string_view field) {
    footprint.AddDimension(size, stride, name, field);
    return size > 1 && !footprint.IsEmpty() ? stride * unit : 0;
  };
  heads.batch_stride = add(shape.batches, given.batch_stride, "batch_stride");
  heads.head_stride = add(shape.heads, given.head_stride, "head_stride");
  heads.row_stride = add(shape.rows, given.row_stride, "row_stride");
  heads.column_stride = heads.format == nullptr
                            ? add(shape.columns, given.column_stride, "column_stride")
                            : add(heads.RowBytes(shape.columns), 1, "type");
  if (shape.columns <= 1) heads.column_stride = unit;
  return heads;
}

RowArray CheckedRows(const innertile_heads_input& given, std::string_view name, HeadsShape shape,
                     Memory& memory, std::string_view operation) {
  RequireFloat(given.type, name, operation);
  const HeadsView view = CheckedHeads(given, name, shape, memory);
  return {static_cast<std::byte*>(const_cast<void*>(given.data)),
          view.type,
          {view.column_stride, view.row_stride, view.head_stride, view.batch_stride}};
}

}  // namespace innertile
