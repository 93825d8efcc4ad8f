#include "python/core/shapes/heads.h"

#include <algorithm>

namespace innertile::python {

Heads Heads::WithAxis(size_t axis) const {
  if (shape.empty()) return *this;
  Heads wider = *this;
  const auto after = static_cast<ptrdiff_t>(axis - 1);
  wider.shape.insert(wider.shape.end() - after, 1);
  wider.strides.insert(wider.strides.end() - after, 0);
  return wider;
}

Calls::Calls(const Heads& out, std::initializer_list<const Heads*> others) {
  for (size_t axis = kBatch; axis <= out.shape.size(); ++axis) {
    if (out.size(axis) == 1) continue;
    const auto continues = [&](const Heads* heads) {
      return heads->stride(axis) == heads->stride(axes_.back().innermost) * axes_.back().size;
    };
    if (!axes_.empty() && continues(&out) && std::ranges::all_of(others, continues)) {
      axes_.back().size *= out.size(axis);
    } else {
      axes_.push_back({axis, out.size(axis)});
    }
  }
  if (axes_.empty()) axes_.push_back({kBatch, 1});
  for (const Axis& axis : std::span(axes_).subspan(1)) count_ *= axis.size;
}

}  // namespace innertile::python
