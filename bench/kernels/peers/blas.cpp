// OpenBLAS and MKL. They export the same names, so each is opened privately and called through
// its own handle. Sizes are 32-bit in both.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <regex>
#include <string>

#include "measure/operands.h"
#include "peers/peer.h"

namespace innertile::bench {
namespace {

using measure::Call;
using measure::Product;
using measure::Workload;

// From cblas.h.
constexpr int kRowMajor = 101;
constexpr int kNoTranspose = 111;
constexpr int kTranspose = 112;
constexpr int kFixedOffset = 173;

template <typename Scalar>
using GemmFunction = void(int, int, int, int, int, int, Scalar, const void*, int, const void*, int,
                          Scalar, void*, int);
template <typename Scalar>
using GemvFunction = void(int, int, int, int, Scalar, const void*, int, const void*, int, Scalar,
                          void*, int);
template <typename Offset>
using IntegerGemmFunction = void(int, int, int, int, int, int, int, float, const void*, int, Offset,
                                 const void*, int, Offset, float, void*, int, const int32_t*);

// Null if the library is not installed.
void* Open(const std::string& file, int flags) {
  const auto path = std::filesystem::path(INNERTILE_PEERS_DIR) / "conda/lib" / file;
  if (!std::filesystem::exists(path)) return nullptr;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
  if (library == nullptr) fmt::print(stderr, "bench: {}\n", dlerror());
  return library;
}

template <typename Function>
Function* Find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

int Transposition(bool transposed) { return transposed ? kTranspose : kNoTranspose; }

// The arguments that stay the same from call to call.
struct Layout {
  explicit Layout(const Workload& workload)
      : p(workload.product()),
        a(measure::StorageOfA(p)),
        b(measure::StorageOfB(p)),
        ldc(measure::StorageOfC(p).stride),
        c(workload.c()) {}

  Product p;
  measure::Storage a;
  measure::Storage b;
  int64_t ldc;
  void* c;
};

template <typename Scalar>
MaybeContender Gemm(void* library, const char* name, Workload& workload) {
  auto* gemm = Find<GemmFunction<Scalar>>(library, name);
  if (gemm == nullptr) return {};
  return EachCall(workload, [gemm, layout = Layout(workload)](const Call& call) {
    const auto& [p, a, b, ldc, c] = layout;
    gemm(kRowMajor, Transposition(a.by_columns), Transposition(b.by_columns), p.m, p.n, p.k, 1,
         call.a, a.stride, call.b, b.stride, p.accumulates ? 1 : 0, c, ldc);
  });
}

template <typename Scalar>
MaybeContender Gemv(void* library, const char* name, Workload& workload) {
  auto* gemv = Find<GemvFunction<Scalar>>(library, name);
  const Product& product = workload.product();
  if (gemv == nullptr || product.accumulates || (product.m != 1 && product.n != 1)) return {};
  return EachCall(workload, [gemv, layout = Layout(workload)](const Call& call) {
    const auto& [p, a, b, ldc, c] = layout;
    if (p.n == 1) {
      gemv(kRowMajor, Transposition(a.by_columns), a.lines, a.length, 1, call.a, a.stride, call.b,
           b.RowStride(), 0, c, ldc);
    } else {
      gemv(kRowMajor, Transposition(!b.by_columns), b.lines, b.length, 1, call.b, b.stride, call.a,
           a.ColumnStride(), 0, c, 1);
    }
  });
}

template <typename Offset>
void MultiplyIntegers(IntegerGemmFunction<Offset>* gemm, const Layout& layout, const void* a_data,
                      Offset a_offset, const void* b_data) {
  const auto& [p, a, b, ldc, c] = layout;
  const int32_t c_offset = 0;
  gemm(kRowMajor, Transposition(a.by_columns), Transposition(b.by_columns), kFixedOffset, p.m, p.n,
       p.k, 1, a_data, a.stride, a_offset, b_data, b.stride, 0, 0, c, ldc, &c_offset);
}

template <typename Offset>
MaybeContender IntegerGemm(void* library, const char* name, Workload& workload) {
  auto* gemm = Find<IntegerGemmFunction<Offset>>(library, name);
  if (gemm == nullptr) return {};
  const Layout layout(workload);
  if (layout.p.a != INNERTILE_I8) {
    return EachCall(workload, [gemm, layout](const Call& call) {
      MultiplyIntegers<Offset>(gemm, layout, call.a, 0, call.b);
    });
  }
  // In row-major order MKL's A is unsigned. Its callers add 128 and pass -128 as the offset.
  const measure::Buffer shifted(layout.a.Span());
  return EachCall(workload, [gemm, layout, shifted](const Call& call) {
    const measure::Storage& a = layout.a;
    const int64_t run = a.stride == a.length ? a.Span() : a.length;
    for (int64_t at = 0; at < a.Span(); at += std::max(run, a.stride)) {
      std::transform(call.a + at, call.a + at + run, shifted.data() + at,
                     [](std::byte value) { return value ^ std::byte{0x80}; });
    }
    MultiplyIntegers<Offset>(gemm, layout, shifted.data(), -128, call.b);
  });
}

MaybeContender AnyGemm(void* library, Workload& workload) {
  const auto either = [&](const char* openblas, const char* mkl) {
    return dlsym(library, openblas) != nullptr ? openblas : mkl;
  };
  switch (workload.product().a) {
    case INNERTILE_F32:
      return Gemm<float>(library, "cblas_sgemm", workload);
    case INNERTILE_F64:
      return Gemm<double>(library, "cblas_dgemm", workload);
    case INNERTILE_BF16:
      return Gemm<float>(library, either("cblas_sbgemm", "cblas_gemm_bf16bf16f32"), workload);
    case INNERTILE_F16:
      return Gemm<float>(library, either("cblas_shgemm", "cblas_gemm_f16f16f32"), workload);
    case INNERTILE_I16:
      return IntegerGemm<int16_t>(library, "cblas_gemm_s16s16s32", workload);
    default:
      return IntegerGemm<int8_t>(library, "cblas_gemm_s8u8s32", workload);
  }
}

MaybeContender AnyGemv(void* library, Workload& workload) {
  switch (workload.product().a) {
    case INNERTILE_F32:
      return Gemv<float>(library, "cblas_sgemv", workload);
    case INNERTILE_F64:
      return Gemv<double>(library, "cblas_dgemv", workload);
    case INNERTILE_BF16:
      return Gemv<float>(library, "cblas_sbgemv", workload);
    default:
      return {};
  }
}

std::vector<Variant> Variants(void* library, const char* set_threads) {
  const auto variant = [&](const char* name, MaybeContender (*prepare)(void*, Workload&)) {
    return Variant{.name = name, .prepare = [=](Workload& workload, int threads) {
                     Find<void(int)>(library, set_threads)(threads);
                     return prepare(library, workload);
                   }};
  };
  return {variant("gemm", AnyGemm), variant("gemv", AnyGemv)};
}

Peer LoadOpenBlas() {
  // MKL makes its BLAS names global; OpenBLAS must keep calling its own.
  void* library = Open("libopenblas.so.0", RTLD_DEEPBIND);
  if (library == nullptr) return {.name = "OpenBLAS"};
  const std::string config = Find<const char*()>(library, "openblas_get_config")();
  std::smatch number;
  std::regex_search(config, number, std::regex("[0-9][0-9.]+"));
  const char* kernels = Find<const char*()>(library, "openblas_get_corename")();
  return {.name = "OpenBLAS",
          .version = fmt::format("{} ({} kernels)", number.str(), kernels),
          .variants = Variants(library, "openblas_set_num_threads")};
}

Peer LoadMkl() {
  void* library = Open("libmkl_rt.so", 0);
  if (library == nullptr) return {.name = "MKL"};
  std::array<char, 256> text = {};
  Find<void(char*, int)>(library, "MKL_Get_Version_String")(text.data(), text.size() - 1);
  std::cmatch number;
  std::regex_search(text.data(), number, std::regex("[0-9][0-9.]+"));
  return {
      .name = "MKL", .version = number.str(), .variants = Variants(library, "MKL_Set_Num_Threads")};
}

}  // namespace

const Peer& OpenBlas() {
  static const Peer peer = LoadOpenBlas();
  return peer;
}

const Peer& Mkl() {
  static const Peer peer = LoadMkl();
  return peer;
}

}  // namespace innertile::bench
