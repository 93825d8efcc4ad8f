// The options of BLAS routines, from CBLAS's constants and from Fortran's letters.
#ifndef INNERTILE_INTEGRATIONS_BLAS_FLAGS_H_
#define INNERTILE_INTEGRATIONS_BLAS_FLAGS_H_

#include <innertile/innertile.h>

namespace innertile::blas {

constexpr int kRowMajor = 101;
constexpr int kColumnMajor = 102;

// What is done to a matrix before it is multiplied.
struct Transpose {
  bool is_legal = true;
  bool transposes = false;
  bool conjugates = false;
  bool conjugates_vector = false;

  [[nodiscard]] bool IsStandard() const { return !conjugates || transposes; }
};

// The last, a conjugate alone, is OpenBLAS's CblasConjNoTrans.
inline Transpose TransposeOf(int cblas) {
  return {cblas >= 111 && cblas <= 114, cblas == 112 || cblas == 113, cblas >= 113};
}

inline int LowerCase(char letter) { return letter | 0x20; }

inline Transpose TransposeOf(char fortran) {
  const int letter = LowerCase(fortran);
  const bool transposes = letter == 't' || letter == 'c';
  return {transposes || letter == 'n' || letter == 'r', transposes, letter == 'c' || letter == 'r'};
}

// OpenBLAS's complex gemv also takes the letter after each of those, to conjugate x as well.
inline Transpose GemvTransposeOf(char fortran, bool is_complex) {
  Transpose transpose = TransposeOf(fortran);
  if (transpose.is_legal || !is_complex) return transpose;
  transpose = TransposeOf(static_cast<char>(fortran - 1));
  transpose.conjugates_vector = true;
  return transpose;
}

// INNERTILE_WHOLE for an illegal value.
inline innertile_triangle TriangleOf(int cblas) {
  if (cblas == 121) return INNERTILE_UPPER;
  return cblas == 122 ? INNERTILE_LOWER : INNERTILE_WHOLE;
}

inline innertile_triangle TriangleOf(char fortran) {
  if (LowerCase(fortran) == 'u') return INNERTILE_UPPER;
  return LowerCase(fortran) == 'l' ? INNERTILE_LOWER : INNERTILE_WHOLE;
}

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_FLAGS_H_
