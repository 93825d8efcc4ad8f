// Tells the program of a bad argument, through its own handler if it has one.
#ifndef INNERTILE_INTEGRATIONS_BLAS_REPORT_H_
#define INNERTILE_INTEGRATIONS_BLAS_REPORT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>

#include "platform/os.h"

namespace innertile::blas {

// Writes to stderr as printf would. It takes no memory, which may be what has run out.
template <typename... Arguments>
void Complain(const char* format, Arguments... arguments) {
  std::array<char, 1024> text;
  std::snprintf(text.data(), text.size(), format, arguments...);
  os::WriteToStandardError(text.data());
}

// Positions count from 1 in the Fortran routine's list, and 0 is CBLAS's layout.
struct BadArgument {
  int position;
  // A row-major call is the column-major one with some arguments exchanged. This is the position
  // in that call, which is what reference CBLAS hands to cblas_xerbla.
  int column_major_position = position;
};

// The handlers of one family of names. They are null where the program has none. One that takes
// 32-bit integers reads the low half of the position.
struct Handlers {
  void (*xerbla)(const char* routine, const int64_t* position, size_t routine_length);
  void (*cblas_xerbla)(int64_t position, const char* routine, const char* format, ...);
  // Reference CBLAS sets its RowMajorStrg during a row-major call, and its handler then exchanges
  // the positions back. Other libraries lack it, and their handlers take the caller's own position.
  int* row_major_flag;
};

// `routine` is a name such as "dgemm_" or "cblas_dgemm", less its family's prefix and suffix.
void Report(const Handlers& handlers, const char* routine, bool row_major, BadArgument bad);

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_REPORT_H_
