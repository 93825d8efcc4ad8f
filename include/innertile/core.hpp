// What all of the C++ interface shares: errors, element types and the view of a matrix.
#ifndef INNERTILE_CORE_HPP_
#define INNERTILE_CORE_HPP_

#include <complex>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "innertile/innertile.h"

namespace innertile {

// Every failure. Nothing has been written to the output.
class Error : public std::runtime_error {
 public:
  Error(innertile_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] innertile_status status() const { return status_; }

 private:
  innertile_status status_;
};

// Storage for narrow floats. They have no arithmetic.
struct F16 {
  uint16_t bits;
};
struct BF16 {
  uint16_t bits;
};
struct F8E4M3 {
  uint8_t bits;
};

// A view that owns nothing. Strides count elements; the default is row-major with no gaps.
template <typename T>
struct Matrix {
  Matrix(T* data, int64_t rows, int64_t columns) : Matrix(data, rows, columns, columns) {}
  Matrix(T* data, int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride = 1)
      : data(data),
        rows(rows),
        columns(columns),
        row_stride(row_stride),
        column_stride(column_stride) {}

  [[nodiscard]] Matrix Transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }

  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

namespace internal {

template <typename T>
constexpr innertile_type TypeOf() {
  constexpr innertile_type kType =
      std::is_same_v<const T, const float>                  ? INNERTILE_F32
      : std::is_same_v<const T, const double>               ? INNERTILE_F64
      : std::is_same_v<const T, const F16>                  ? INNERTILE_F16
      : std::is_same_v<const T, const BF16>                 ? INNERTILE_BF16
      : std::is_same_v<const T, const F8E4M3>               ? INNERTILE_F8_E4M3
      : std::is_same_v<const T, const int8_t>               ? INNERTILE_I8
      : std::is_same_v<const T, const uint8_t>              ? INNERTILE_U8
      : std::is_same_v<const T, const int16_t>              ? INNERTILE_I16
      : std::is_same_v<const T, const int32_t>              ? INNERTILE_I32
      : std::is_same_v<const T, const std::complex<float>>  ? INNERTILE_C64
      : std::is_same_v<const T, const std::complex<double>> ? INNERTILE_C128
                                                            : 0;
  static_assert(kType != 0, "not an element type of Innertile");
  return kType;
}

inline void Check(innertile_status status) {
  if (status != INNERTILE_OK) throw Error(status, innertile_last_error());
}

// The C interface takes each size once, so only this layer can see two of them disagree.
inline void CheckSize(const char* name, int64_t size, int64_t expected) {
  if (size == expected) return;
  throw Error(INNERTILE_INVALID_ARGUMENT, std::string(name) + " is " + std::to_string(size) +
                                              " but must be " + std::to_string(expected));
}

}  // namespace internal

}  // namespace innertile

#endif  // INNERTILE_CORE_HPP_
