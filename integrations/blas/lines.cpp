#include "lines.h"

#include <utility>

namespace innertile::blas {
namespace {

Lines Merged(const Lines& lines) {
  const uint64_t bytes = lines.count * lines.length;
  return lines.length == lines.pitch ? Lines{lines.start, 1, bytes, bytes} : lines;
}

}  // namespace

bool ShareAByte(Lines first, Lines second) {
  if (first.count * first.length == 0 || second.count * second.length == 0) return false;
  first = Merged(first);
  second = Merged(second);
  if (first.count > second.count) std::swap(first, second);
  const uint64_t end_of_a_run = second.start + second.length;
  for (uint64_t line = 0; line < first.count; ++line) {
    const uint64_t start = first.start + line * first.pitch;
    // Only the first run of `second` that ends beyond `start` can begin early enough.
    const uint64_t run = start < end_of_a_run ? 0 : (start - end_of_a_run) / second.pitch + 1;
    if (run < second.count && second.start + run * second.pitch < start + first.length) return true;
  }
  return false;
}

}  // namespace innertile::blas
