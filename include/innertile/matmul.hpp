// Products in C++: their options, weights and plans.
#ifndef INNERTILE_MATMUL_HPP_
#define INNERTILE_MATMUL_HPP_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include "innertile/core.hpp"
#include "innertile/innertile.h"

namespace innertile {

// A gate or a residual: a matrix of C's type and shape. A single row or column stands for all.
class StepMatrix {
 public:
  StepMatrix() = default;
  template <typename T>
  StepMatrix(Matrix<T> matrix);  // NOLINT(*-explicit-*): options take a Matrix as it is.

 private:
  friend class Problem;

  innertile_input input_ = {};
  int64_t rows_ = 1;
  int64_t columns_ = 1;
};

// C = activation(alpha * scale * (A·B) + beta * C + bias) * gate + residual.
// T is double or int32_t for a C of that type, and otherwise float.
template <typename T = float>
struct Options {
  double alpha = 1;
  double beta = 0;
  // N values each, or none. With experts, both may instead hold N for each expert.
  std::span<const T> scale = {};
  std::span<const T> bias = {};
  innertile_activation activation = INNERTILE_ACTIVATION_NONE;
  int32_t threads = 0;  // at most this many; 0 for innertile_num_threads()
  const char* name = nullptr;
  StepMatrix gate = {};
  StepMatrix residual = {};
};

namespace internal {

template <typename C>
using OptionsFor =
    Options<std::conditional_t<std::is_same_v<C, double> || std::is_same_v<C, int32_t>, C, float>>;

template <typename T>
innertile_input Input(Matrix<T> matrix) {
  return {matrix.data, TypeOf<T>(), matrix.row_stride, matrix.column_stride, nullptr};
}

struct Free {
  void operator()(innertile_weights* weights) const { innertile_weights_free(weights); }
  void operator()(innertile_plan* plan) const { innertile_plan_free(plan); }
};

}  // namespace internal

template <typename T>
StepMatrix::StepMatrix(Matrix<T> matrix)
    : input_(internal::Input(matrix)), rows_(matrix.rows), columns_(matrix.columns) {
  if (rows_ == 1) input_.row_stride = 0;
  if (columns_ == 1) input_.column_stride = 0;
}

// A B for many products. The constructors pack a copy, and keep no pointer to their source.
class Weights {
 public:
  explicit Weights(const innertile_packing& packing) : Weights(innertile_pack, packing) {}

  // Packs a K×N matrix, or all from the first of several that lie `matrix_stride` elements apart.
  template <typename T>
  explicit Weights(Matrix<T> b, int64_t matrices = 1, int64_t matrix_stride = 0)
      : Weights(Packing(internal::Input(b), b.rows, b.columns, matrices, matrix_stride)) {}

  // Packs a GGUF tensor in a block format: `matrices` times N runs of K values, with no gaps.
  Weights(innertile_type format, std::span<const std::byte> blocks, int64_t k, int64_t n,
          int64_t matrices = 1)
      : Weights(BlockPacking(format, blocks, k, n, matrices)) {}

  // These make weights that are read where they lie. The source must outlive them.
  static Weights InPlace(const innertile_packing& packing) {
    return {innertile_weights_in_place, packing};
  }
  template <typename T>
  static Weights InPlace(Matrix<T> b, int64_t matrices = 1, int64_t matrix_stride = 0) {
    return InPlace(Packing(internal::Input(b), b.rows, b.columns, matrices, matrix_stride));
  }
  static Weights InPlace(innertile_type format, std::span<const std::byte> blocks, int64_t k,
                         int64_t n, int64_t matrices = 1) {
    return InPlace(BlockPacking(format, blocks, k, n, matrices));
  }

  [[nodiscard]] int64_t k() const { return k_; }
  [[nodiscard]] int64_t n() const { return n_; }
  [[nodiscard]] int64_t matrices() const { return matrices_; }
  [[nodiscard]] const innertile_weights* get() const { return weights_.get(); }

 private:
  Weights(decltype(&innertile_pack) make, const innertile_packing& packing)
      : k_(packing.k), n_(packing.n), matrices_(packing.matrices) {
    innertile_weights* weights = nullptr;
    internal::Check(make(&packing, &weights));
    weights_.reset(weights);
  }

  static innertile_packing Packing(const innertile_input& b, int64_t k, int64_t n, int64_t matrices,
                                   int64_t matrix_stride) {
    innertile_packing packing = innertile_packing_init();
    packing.k = k;
    packing.n = n;
    packing.b = b;
    packing.matrices = matrices;
    packing.matrix_stride = matrix_stride;
    return packing;
  }

  static innertile_packing BlockPacking(innertile_type format, std::span<const std::byte> blocks,
                                        int64_t k, int64_t n, int64_t matrices) {
    const int64_t values = innertile_type_block_values(format);
    if (values <= 1) throw Error(INNERTILE_INVALID_ARGUMENT, "format is not a block format");
    const int64_t run = k / values * innertile_type_block_bytes(format);
    // innertile_pack() explains a K that is no multiple of the block.
    if (k % values == 0) {
      internal::CheckSize("blocks.size()", std::ssize(blocks), matrices * n * run);
    }
    return Packing({blocks.data(), format, 0, run, nullptr}, k, n, matrices, n * run);
  }

  int64_t k_;
  int64_t n_;
  int64_t matrices_;
  std::unique_ptr<innertile_weights, internal::Free> weights_;
};

// A product whose sizes agree, for Plan, Job and the C functions. It owns none of its operands.
class Problem {
 public:
  template <typename A, typename B, typename C>
  Problem(Matrix<A> a, Matrix<B> b, Matrix<C> c, const internal::OptionsFor<C>& options = {}) {
    internal::CheckSize("c.rows", c.rows, a.rows);
    Describe(a, b.rows, b.columns, c, options, b.columns);
    problem_.b = internal::Input(b);
  }

  template <typename A, typename C>
  Problem(Matrix<A> a, const Weights& b, Matrix<C> c, const internal::OptionsFor<C>& options = {}) {
    internal::CheckSize("c.rows", c.rows, a.rows);
    Describe(a, b.k(), b.n(), c, options, b.n());
    problem_.weights = b.get();
  }

  // This is the mixture of experts that MatmulId() computes.
  template <typename A, typename Id, typename C>
  Problem(Matrix<A> a, const Weights& experts, Matrix<Id> ids, Matrix<C> c,
          const internal::OptionsFor<C>& options = {}) {
    const int64_t a_slots = a.rows > ids.rows && ids.rows > 0 ? a.rows / ids.rows : 1;
    internal::CheckSize("a.rows", a.rows, ids.rows * a_slots);
    internal::CheckSize("c.rows", c.rows, ids.rows * ids.columns);
    const int64_t n = experts.n();
    const bool shared = std::ssize(options.scale) <= n && std::ssize(options.bias) <= n;
    Describe(a, experts.k(), n, c, options, shared ? n : n * experts.matrices());
    problem_.weights = experts.get();
    problem_.m = ids.rows;
    problem_.a.row_stride *= a_slots;
    problem_.c.row_stride *= ids.columns;
    routing_ = {.size = sizeof routing_,
                .ids = ids.data,
                .used = ids.columns,
                .id_token_stride = ids.row_stride,
                .id_slot_stride = ids.column_stride,
                .a_slots = a_slots,
                .a_slot_stride = a.row_stride,
                .c_slot_stride = c.row_stride,
                .epilogue_stride = shared ? 0 : n,
                .gate_slot_stride = problem_.gate.row_stride,
                .residual_slot_stride = problem_.residual.row_stride};
    problem_.gate.row_stride *= ids.columns;
    problem_.residual.row_stride *= ids.columns;
  }

  // The result points into this object when there are experts.
  operator innertile_problem() const {  // NOLINT(*-explicit-*): it stands in for the C struct.
    innertile_problem problem = problem_;
    if (routing_.size != 0) problem.routing = &routing_;
    return problem;
  }

 private:
  template <typename A, typename C, typename T>
  void Describe(Matrix<A> a, int64_t k, int64_t n, Matrix<C> c, const Options<T>& options,
                int64_t epilogue_size) {
    static_assert(!std::is_const_v<C>, "c must be writable");
    internal::CheckSize("a.columns", a.columns, k);
    internal::CheckSize("c.columns", c.columns, n);
    problem_.m = a.rows;
    problem_.n = n;
    problem_.k = k;
    problem_.a = internal::Input(a);
    problem_.c = {c.data, internal::TypeOf<C>(), c.row_stride, c.column_stride, nullptr};
    problem_.alpha = options.alpha;
    problem_.beta = options.beta;
    if (!options.scale.empty()) {
      internal::CheckSize("scale.size()", std::ssize(options.scale), epilogue_size);
      problem_.scale = options.scale.data();
    }
    if (!options.bias.empty()) {
      internal::CheckSize("bias.size()", std::ssize(options.bias), epilogue_size);
      problem_.bias = options.bias.data();
    }
    problem_.activation = options.activation;
    problem_.threads = options.threads;
    problem_.name = options.name;
    problem_.gate = Fitted("gate.rows", "gate.columns", options.gate, c.rows, n);
    problem_.residual = Fitted("residual.rows", "residual.columns", options.residual, c.rows, n);
  }

  static innertile_input Fitted(const char* rows_name, const char* columns_name,
                                const StepMatrix& matrix, int64_t rows, int64_t columns) {
    if (matrix.rows_ != 1) internal::CheckSize(rows_name, matrix.rows_, rows);
    if (matrix.columns_ != 1) internal::CheckSize(columns_name, matrix.columns_, columns);
    return matrix.input_;
  }

  innertile_problem problem_ = innertile_problem_init();
  innertile_routing routing_ = {};
};

inline void Matmul(const innertile_problem& problem) {
  internal::Check(innertile_matmul(&problem));
}

template <typename A, typename B, typename C>
void Matmul(Matrix<A> a, Matrix<B> b, Matrix<C> c, const internal::OptionsFor<C>& options = {}) {
  Matmul(Problem(a, b, c, options));
}

template <typename A, typename C>
void Matmul(Matrix<A> a, const Weights& b, Matrix<C> c,
            const internal::OptionsFor<C>& options = {}) {
  Matmul(Problem(a, b, c, options));
}

// Mixture of experts. ids is T×U, a has R rows for each of the T tokens, and c has U:
//   c[t * U + u] = a[t * R + u mod R] · experts[ids[t, u]]
template <typename A, typename Id, typename C>
void MatmulId(Matrix<A> a, const Weights& experts, Matrix<Id> ids, Matrix<C> c,
              const internal::OptionsFor<C>& options = {}) {
  Matmul(Problem(a, experts, ids, c, options));
}

// A problem checked and planned once. Many threads may run one plan at a time.
class Plan {
 public:
  explicit Plan(const innertile_problem& problem) {
    innertile_plan* plan = nullptr;
    internal::Check(innertile_plan_create(&problem, &plan));
    plan_.reset(plan);
  }

  // The data has the types and strides that the problem gave. With packed weights, b is nullptr.
  void Run(const void* a, const void* b, void* c) const {
    internal::Check(innertile_plan_run(plan_.get(), a, b, c));
  }

 private:
  std::unique_ptr<innertile_plan, internal::Free> plan_;
};

}  // namespace innertile

#endif  // INNERTILE_MATMUL_HPP_
