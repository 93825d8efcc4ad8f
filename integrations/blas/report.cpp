#include "report.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace innertile::blas {
namespace {

constexpr size_t kLeastFortranNameLength = 6;

void Print(const char* routine, int position) {
  Complain("innertile: argument %d of %s has an illegal value\n", position, routine);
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
  if (handlers.row_major_flag == nullptr)
    return handlers.cblas_xerbla(bad.position + 1, routine, "");
  // The handler goes by part of the name, and would exchange the wrong positions of a batch or
  // gemmt.
  const std::string_view name = routine;
  const bool exchanged = row_major && (name.ends_with("gemm") || name.ends_with("gemv"));
  *handlers.row_major_flag = exchanged ? 1 : 0;
  handlers.cblas_xerbla((exchanged ? bad.column_major_position : bad.position) + 1, routine, "");
  *handlers.row_major_flag = 0;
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
