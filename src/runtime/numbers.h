// Sixteen bytes of real or complex numbers, which is a vector that every target has. It serves
// the little arithmetic that complex products and tiny triangles do outside generated kernels.
#ifndef INNERTILE_RUNTIME_NUMBERS_H_
#define INNERTILE_RUNTIME_NUMBERS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "model/element.h"
#include "plan/problem.h"

namespace innertile {

struct Complex {
  double real;
  double imaginary;

  bool operator==(const Complex&) const = default;
};

struct Factors {
  Complex alpha = {1, 0};
  Complex beta = {0, 0};
};

using FloatVector = float __attribute__((vector_size(16)));
using DoubleVector = double __attribute__((vector_size(16)));
using WordVector = uint64_t __attribute__((vector_size(16)));

template <Element kType>
struct Numbers {
  static constexpr bool kIsComplex = IsComplex(kType);
  static constexpr Element kPartType = PartType(kType);
  static constexpr bool kIsDouble = kPartType == Element::kF64;
  static constexpr int64_t kBytes = Bytes(kType);  // of one number
  static constexpr int64_t kCount = 16 / kBytes;
  using Part = std::conditional_t<kIsDouble, double, float>;
  using Vector = std::conditional_t<kIsDouble, DoubleVector, FloatVector>;

  static Vector Load(const std::byte* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }
  static void Store(Vector vector, std::byte* to) { std::memcpy(to, &vector, sizeof vector); }

  static Part LoadPart(const std::byte* from) {
    Part part;
    std::memcpy(&part, from, sizeof part);
    return part;
  }

  // The other lanes are zero.
  static Vector LoadOne(const std::byte* from) {
    if constexpr (kCount == 1) {
      return Load(from);
    } else if constexpr (kIsComplex) {
      uint64_t word = 0;
      std::memcpy(&word, from, sizeof word);
      return reinterpret_cast<Vector>(WordVector{word, 0});
    } else {
      return Vector{LoadPart(from)};
    }
  }
  static void StoreOne(Vector vector, std::byte* to) { std::memcpy(to, &vector, kBytes); }

  // A whole vector of complex numbers that lie a stride apart.
  static Vector Gather(const std::byte* from, int64_t stride) {
    if constexpr (kCount == 1) {
      return Load(from);
    } else {
      return __builtin_shufflevector(LoadOne(from), LoadOne(from + stride), 0, 1, 4, 5);
    }
  }

  static Vector Splat(Part part) {
    if constexpr (kIsDouble) {
      return Vector{part, part};
    } else {
      return Vector{part, part, part, part};
    }
  }

  // (x, y) becomes (y, x).
  static Vector Swapped(Vector vector) {
    if constexpr (kIsDouble) {
      return __builtin_shufflevector(vector, vector, 1, 0);
    } else {
      return __builtin_shufflevector(vector, vector, 1, 0, 3, 2);
    }
  }

  // Tells Negated() which parts of complex numbers change their sign.
  static WordVector Signs(bool real, bool imaginary) {
    const uint64_t high = uint64_t{imaginary} << 63;
    if constexpr (kIsDouble) return WordVector{uint64_t{real} << 63, high};
    return WordVector{uint64_t{real} << 31 | high, uint64_t{real} << 31 | high};
  }
  static Vector Negated(Vector vector, WordVector signs) {
    return reinterpret_cast<Vector>(reinterpret_cast<WordVector>(vector) ^ signs);
  }
  static Vector TimesI(Vector vector) { return Negated(Swapped(vector), Signs(true, false)); }

  // Makes x·b, with either conjugated, from Re x·b and Im x·b.
  static Vector Product(Vector by_real, Vector by_imaginary, Conjugates conjugates) {
    return Negated(by_real, Signs(false, conjugates.rhs)) +
           Negated(Swapped(by_imaginary), Signs(conjugates.lhs == conjugates.rhs, conjugates.lhs));
  }

  // A real factor scales each part by itself, so an infinite part does not make the other NaN.
  class Multiplier {
   public:
    explicit Multiplier(Complex factor)
        : real_(Splat(static_cast<Part>(factor.real))),
          imaginary_(Splat(static_cast<Part>(factor.imaginary))),
          is_real_(!kIsComplex || factor.imaginary == 0) {}

    Vector operator()(Vector vector) const {
      return is_real_ ? vector * real_ : vector * real_ + TimesI(vector) * imaginary_;
    }

   private:
    Vector real_;
    Vector imaginary_;
    bool is_real_;
  };
};

using C64 = Numbers<Element::kC64>;
using C128 = Numbers<Element::kC128>;

}  // namespace innertile

#endif  // INNERTILE_RUNTIME_NUMBERS_H_
