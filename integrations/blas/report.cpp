#include "report.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

// Reference CBLAS sets this during a row-major call, and its handler then exchanges the positions
// back. Other libraries lack it, and their handlers take the caller's own position.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] int RowMajorStrg;

namespace innertile::blas {
namespace {

constexpr size_t kLeastFortranNameLength = 6;

void Print(const char* routine, int position) {
  std::fprintf(stderr, "innertile: argument %d of %s has an illegal value\n", position, routine);
}

void ReportToFortran(const Handlers& handlers, std::string_view routine, int64_t position) {
  routine.remove_suffix(1);
  std::array<char, 32> name = {};
  std::fill_n(name.begin(), kLeastFortranNameLength, ' ');
  std::ranges::transform(routine, name.begin(), [](char letter) {
    return letter == '_' ? letter : static_cast<char>(letter - 'a' + 'A');
  });
  handlers.xerbla(name.data(), &position, std::max(routine.size(), kLeastFortranNameLength));
}

void ReportToC(const Handlers& handlers, const char* routine, bool row_major, BadArgument bad) {
  if (&RowMajorStrg == nullptr) return handlers.cblas_xerbla(bad.position + 1, routine, "");
  // The handler goes by part of the name, and would exchange the wrong positions of a batch or
  // gemmt.
  const std::string_view name = routine;
  const bool exchanged = row_major && (name.ends_with("gemm") || name.ends_with("gemv"));
  RowMajorStrg = exchanged ? 1 : 0;
  handlers.cblas_xerbla((exchanged ? bad.column_major_position : bad.position) + 1, routine, "");
  RowMajorStrg = 0;
}

}  // namespace

void Report(const Handlers& handlers, const char* routine, bool row_major, BadArgument bad) {
  if (std::string_view(routine).starts_with("cblas_")) {
    if (handlers.cblas_xerbla == nullptr) return Print(routine, bad.position + 1);
    ReportToC(handlers, routine, row_major, bad);
  } else {
    if (handlers.xerbla == nullptr) return Print(routine, bad.position);
    ReportToFortran(handlers, routine, bad.position);
  }
}

}  // namespace innertile::blas
