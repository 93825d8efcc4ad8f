#include "api/footprint.h"

#include <algorithm>
#include <span>

#include "api/error.h"

namespace innertile {
namespace {

constexpr int64_t kAddressSpace = int64_t{1} << 57;

int64_t FloorDiv(int64_t value, int64_t unit) { return value / unit - (value % unit < 0 ? 1 : 0); }

// Finds whether some sum of stride * count, with each count in its range, lies in a window.
class SumSearch {
 public:
  void AddTerm(int64_t stride, int64_t lowest, int64_t highest) {
    if (stride == 0) return;
    const auto terms = std::span(terms_).first(count_);
    if (const auto same = std::ranges::find(terms, stride, &Term::stride); same != terms.end()) {
      same->lowest += lowest;
      same->highest += highest;
    } else {
      terms_[count_++] = {stride, lowest, highest};
    }
  }

  bool Reaches(int64_t low, int64_t high) {
    std::ranges::sort(std::span(terms_).first(count_), std::greater(), &Term::stride);
    return Reaches(0, low, high);
  }

 private:
  struct Term {
    int64_t stride;
    int64_t lowest;
    int64_t highest;
  };

  // With the longest stride first, the shorter ones usually leave it one or two counts to try.
  bool Reaches(size_t first, int64_t low, int64_t high) {  // NOLINT(misc-no-recursion)
    if (first == count_) return low <= 0 && high >= 0;
    if (--tries_left_ < 0) return true;
    int64_t least_rest = 0;
    int64_t most_rest = 0;
    for (size_t i = first + 1; i < count_; ++i) {
      least_rest += terms_[i].stride * terms_[i].lowest;
      most_rest += terms_[i].stride * terms_[i].highest;
    }
    const Term& term = terms_[first];
    const int64_t last = std::min(term.highest, FloorDiv(high - least_rest, term.stride));
    for (int64_t count = std::max(term.lowest, -FloorDiv(most_rest - low, term.stride));
         count <= last; ++count) {
      if (Reaches(first + 1, low - count * term.stride, high - count * term.stride)) return true;
    }
    return false;
  }

  std::array<Term, size_t{2} * (kMostBatchRank + 2)> terms_;
  size_t count_ = 0;
  int64_t tries_left_ = 1 << 22;
};

}  // namespace

void Footprint::AddDimension(int64_t size, int64_t stride, std::string_view operand,
                             std::string_view field) {
  if (size == 0) *this = Footprint();
  if (size <= 1 || IsEmpty()) return;
  int64_t reach = 0;
  const bool overflows = __builtin_mul_overflow(stride, element_bytes_, &stride) ||
                         __builtin_mul_overflow(stride, size - 1, &reach);
  Require(!overflows && reach < kAddressSpace && reach > -kAddressSpace, operand, ".", field,
          " is too large: ", size, " such steps overflow the address space");
  (reach < 0 ? begin_ : end_) += reach;
  dimensions_[rank_++] = {size, std::abs(stride), field};
}

void Footprint::RequireDistinctElements(std::string_view operand) const {
  // Two elements differ in some first dimension, and anyhow in the later ones.
  for (int first = 0; first < rank_; ++first) {
    const Dimension& differing = dimensions_[first];
    Require(differing.stride != 0, operand, ".", differing.field, " is 0, so elements of ", operand,
            " overlap each other");
    SumSearch search;
    search.AddTerm(differing.stride, 1, differing.size - 1);
    for (int later = first + 1; later < rank_; ++later) {
      search.AddTerm(dimensions_[later].stride, 1 - dimensions_[later].size,
                     dimensions_[later].size - 1);
    }
    if (search.Reaches(0, 0)) {
      Fail(INNERTILE_INVALID_ARGUMENT, operand, ".", differing.field, " and ", operand, ".",
           dimensions_[rank_ - 1].field, " make elements of ", operand, " overlap each other");
    }
  }
}

bool Footprint::SharesAByte(const Footprint& other, int64_t distance) const {
  SumSearch search;
  for (const Dimension& each : std::span(dimensions_).first(rank_)) {
    search.AddTerm(each.stride, 0, each.size - 1);
  }
  for (const Dimension& each : std::span(other.dimensions_).first(other.rank_)) {
    search.AddTerm(each.stride, 1 - each.size, 0);
  }
  const int64_t between_starts = distance + other.begin_ - begin_;
  return search.Reaches(between_starts - element_bytes_ + 1,
                        between_starts + other.element_bytes_ - 1);
}

}  // namespace innertile
