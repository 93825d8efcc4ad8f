#include "ggml/nodes/moves.h"

#include "ggml/notice.h"
#include "ggml/service.h"

namespace innertile::ggml {
namespace {

// A call for each shorter row would take longer than ggml does.
constexpr int64_t kLeastColumns = 128;

bool Is(const Operation& operation, const Tensor& node) {
  return TheHost().op_desc(&node) == std::string_view(operation.name) &&
         TheService().Takes(operation, node);
}

bool IsCopy(const Chain& chain) {
  return chain.x.IsFloat() && chain.x.IsWalkable() && chain.out.IsFloat() &&
         chain.out.IsWalkable() && !chain.x.reach().Overlaps(chain.out.reach());
}

}  // namespace

std::optional<TwoChains> ConcatenationOf(const Tensor& node) {
  if (!Is(kConcat, node)) return std::nullopt;
  const int dimension = node.params()[0];
  const Array out = ArrayOf(&node);
  const Array first = ArrayOf(node.sources()[0]);
  const Array second = ArrayOf(node.sources()[1]);
  if (!IsCopy({first, out}) || !IsCopy({second, out})) return std::nullopt;
  const int64_t middle = first.sizes[dimension];
  return TwoChains{
      {first, out.Slice(dimension, 0, middle), {}, node.name()},
      {second, out.Slice(dimension, middle, second.sizes[dimension]), {}, node.name()}};
}

std::optional<IndexedRows> IndexedRowsOf(const Tensor& node) {
  const bool writes = Is(kSetRows, node);
  if (!writes && !Is(kGetRows, node)) return std::nullopt;
  const Chain copy = {ArrayOf(node.sources()[0]), ArrayOf(&node)};
  const Tensor& indices = *node.sources()[1];
  const IndexedRows rows = {.table = writes ? copy.out : copy.x,
                            .listed = writes ? copy.x : copy.out,
                            .indices = indices.data(),
                            .index_stride = indices.strides()[0],
                            .has_wide_indices = indices.type() == kI64,
                            .writes_table = writes,
                            .name = node.name()};
  const auto [columns, count, planes, batches] = rows.listed.sizes;
  const bool is_served = IsCopy(copy) && planes * batches == 1 && columns >= kLeastColumns &&
                         (indices.type() == kI32 || indices.type() == kI64);
  return is_served ? std::optional(rows) : std::nullopt;
}

int64_t IndexedRows::IndexOf(int64_t row) const {
  const std::byte* address = indices + row * index_stride;
  const int64_t index = has_wide_indices ? *reinterpret_cast<const int64_t*>(address)
                                         : *reinterpret_cast<const int32_t*>(address);
  // ggml asserts the same.
  if (index < 0 || index >= table.sizes[1]) {
    Abort(std::string(name) + " asks for row " + std::to_string(index) + " of " +
          std::to_string(table.sizes[1]));
  }
  return index;
}

innertile_status Run(const IndexedRows& rows, const Threads& threads) {
  innertile_status status = INNERTILE_OK;
  const int64_t end = rows.listed.sizes[1];
  for (int64_t row = 0, count = 0; row < end && status == INNERTILE_OK; row += count) {
    const int64_t index = rows.IndexOf(row);
    count = 1;
    while (row + count < end && rows.IndexOf(row + count) == index + count) ++count;
    Chain copy = {
        rows.table.Slice(1, index, count), rows.listed.Slice(1, row, count), {}, rows.name};
    if (rows.writes_table) std::swap(copy.x, copy.out);
    status = Run(copy, threads);
  }
  return status;
}

}  // namespace innertile::ggml
