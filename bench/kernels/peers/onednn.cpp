// oneDNN's matmul primitive and its gemm functions. Built only where its headers are found.
#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <stdexcept>
#include <utility>

#include "peers/copies.h"
#include "peers/peer.h"

namespace innertile::bench {
namespace {

using dnnl::memory;
using measure::Call;
using measure::Product;
using measure::Workload;

// oneDNN has no setting of its own, and follows the OpenMP runtime that it has loaded.
void SetThreads(int threads) {
  void* function = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
  if (function == nullptr) throw std::runtime_error("oneDNN was built without OpenMP");
  reinterpret_cast<void (*)(int)>(function)(threads);
}

memory::data_type DataType(innertile_type type) {
  switch (type) {
    case INNERTILE_F32:
      return memory::data_type::f32;
    case INNERTILE_F64:
      return memory::data_type::f64;
    case INNERTILE_F16:
      return memory::data_type::f16;
    case INNERTILE_BF16:
      return memory::data_type::bf16;
    case INNERTILE_I8:
      return memory::data_type::s8;
    case INNERTILE_U8:
      return memory::data_type::u8;
    case INNERTILE_I32:
      return memory::data_type::s32;
    default:
      return memory::data_type::undef;
  }
}

memory::desc Plain(innertile_type type, const measure::Storage& storage) {
  memory::dims sizes = {storage.lines, storage.length};
  if (storage.by_columns) std::swap(sizes[0], sizes[1]);
  return {sizes, DataType(type), memory::dims{storage.RowStride(), storage.ColumnStride()}};
}

char Transposition(const measure::Storage& storage) { return storage.by_columns ? 'T' : 'N'; }

// Empty where oneDNN has no implementation.
dnnl::matmul::primitive_desc Describe(const dnnl::engine& engine, const Product& p) {
  if (DataType(p.b) == memory::data_type::undef) return {};
  const memory::desc b = p.prepacked
                             ? memory::desc({p.k, p.n}, DataType(p.b), memory::format_tag::any)
                             : Plain(p.b, StorageOfB(p));
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  dnnl::post_ops later_steps;
  if (p.accumulates) later_steps.append_sum();
  memory::desc bias;
  if (p.has_bias_and_gelu) {
    bias = {{1, p.n}, memory::data_type::f32, memory::format_tag::ab};
    later_steps.append_eltwise(dnnl::algorithm::eltwise_gelu_erf, 0, 0);
  }
  attributes.set_post_ops(later_steps);
  const memory::desc c = Plain(measure::ResultType(p), StorageOfC(p));
  return {engine, Plain(p.a, StorageOfA(p)), b, bias, c, attributes, /*allow_empty=*/true};
}

// The primitive, its scratch and its arguments are made once, outside the timing.
class Matmul {
 public:
  Matmul(const dnnl::matmul::primitive_desc& description, const Workload& workload)
      : engine_(description.get_engine()),
        stream_(engine_),
        primitive_(description),
        a_(description.src_desc(), engine_, nullptr),
        b_(description.weights_desc(), engine_, nullptr),
        c_(description.dst_desc(), engine_, workload.c()),
        bias_(description.bias_desc(), engine_, const_cast<std::byte*>(workload.bias())),
        scratch_(description.scratchpad_desc(), engine_),
        prepacked_(workload.product().prepacked) {
    if (!prepacked_) return;
    const Product& p = workload.product();
    memory plain(Plain(p.b, StorageOfB(p)), engine_, const_cast<std::byte*>(workload.first().b));
    memory packed(description.weights_desc(), engine_);
    dnnl::reorder(plain, packed).execute(stream_, plain, packed);
    stream_.wait();
    packed_ = Copies(packed.get_data_handle(), packed.get_desc().get_size(), workload.b_copies());
  }

  void Run(const Call& call) {
    if (&call != last_) {
      a_.set_data_handle(const_cast<std::byte*>(call.a));
      b_.set_data_handle(prepacked_ ? packed_[call.b_copy] : const_cast<std::byte*>(call.b));
      last_ = &call;
    }
    const std::array<dnnl_exec_arg_t, 5> arguments = {{{DNNL_ARG_SRC, a_.get()},
                                                       {DNNL_ARG_WEIGHTS, b_.get()},
                                                       {DNNL_ARG_DST, c_.get()},
                                                       {DNNL_ARG_SCRATCHPAD, scratch_.get()},
                                                       {DNNL_ARG_BIAS, bias_.get()}}};
    const int count = bias_.get_data_handle() == nullptr ? 4 : 5;
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(primitive_.get(), stream_.get(), count, arguments.data()),
        "oneDNN's matmul failed");
    stream_.wait();
  }

 private:
  dnnl::engine engine_;
  dnnl::stream stream_;
  dnnl::matmul primitive_;
  memory a_;
  memory b_;
  memory c_;
  memory bias_;
  memory scratch_;
  bool prepacked_;
  Copies packed_;
  const Call* last_ = nullptr;
};

MaybeContender PrepareMatmul(Workload& workload, int threads) {
  SetThreads(threads);
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::matmul::primitive_desc description = Describe(engine, workload.product());
  if (!description) return {};
  const auto matmul = std::make_shared<Matmul>(description, workload);
  return EachCall(workload, [matmul](const Call& call) { matmul->Run(call); });
}

template <typename A, typename B, typename C, typename Gemm>
measure::Contender EachGemm(Workload& workload, Gemm gemm) {
  const Product& p = workload.product();
  return EachCall(workload,
                  [gemm, p, a = StorageOfA(p), b = StorageOfB(p), ldc = StorageOfC(p).stride,
                   c = reinterpret_cast<C*>(workload.c())](const Call& call) {
                    gemm(Transposition(a), Transposition(b), p, reinterpret_cast<const A*>(call.a),
                         a.stride, reinterpret_cast<const B*>(call.b), b.stride, c, ldc);
                  });
}

template <typename A, typename Gemm>
measure::Contender IntegerGemm(Gemm gemm, Workload& workload) {
  return EachGemm<A, int8_t, int32_t>(
      workload, [gemm](char op_a, char op_b, const Product& p, const A* a, int64_t lda,
                       const int8_t* b, int64_t ldb, int32_t* c, int64_t ldc) {
        const int32_t c_offset = 0;
        gemm(op_a, op_b, 'F', p.m, p.n, p.k, 1, a, lda, 0, b, ldb, 0, 0, c, ldc, &c_offset);
      });
}

MaybeContender PrepareGemm(Workload& workload, int threads) {
  SetThreads(threads);
  const innertile_type type = workload.product().a;
  if (workload.product().prepacked) return {};
  if (type == INNERTILE_I8) return IntegerGemm<int8_t>(dnnl_gemm_s8s8s32, workload);
  if (type == INNERTILE_U8) return IntegerGemm<uint8_t>(dnnl_gemm_u8s8s32, workload);
  if (type != INNERTILE_F32) return {};
  return EachGemm<float, float, float>(
      workload, [](char op_a, char op_b, const Product& p, const float* a, int64_t lda,
                   const float* b, int64_t ldb, float* c, int64_t ldc) {
        dnnl_sgemm(op_a, op_b, p.m, p.n, p.k, 1, a, lda, b, ldb, p.accumulates ? 1 : 0, c, ldc);
      });
}

}  // namespace

const Peer& OneDnn() {
  const dnnl_version_t* version = dnnl_version();
  static const Peer peer = {
      .name = "oneDNN",
      .version = fmt::format("{}.{}.{}", version->major, version->minor, version->patch),
      .variants = {{.name = "matmul", .prepare = PrepareMatmul},
                   {.name = "gemm", .prepare = PrepareGemm}}};
  return peer;
}

}  // namespace innertile::bench
