// Innertile's C interface: matrix multiplication, attention and what lies between them, on CPUs.
//
//   C = activation(alpha * scale * (A·B) + beta * C + bias) * gate + residual
//
// A is M×K, B is K×N and C is M×N. Start from innertile_problem_init(), fill in the sizes and the
// operands, and call innertile_matmul(). Every function may be called from many threads at once,
// and after fork(). None aborts, throws or prints unasked.
//
// A struct with a `size` grows only at its end, by fields for which 0 means what it meant before.
// The library takes the size that the struct had in any release, so compiled programs keep working.
#ifndef INNERTILE_INNERTILE_H_
#define INNERTILE_INNERTILE_H_

// NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef _WIN32
#define INNERTILE_API __attribute__((visibility("default")))
#elif defined(INNERTILE_EXPORTING)
#define INNERTILE_API __declspec(dllexport)
#else
#define INNERTILE_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors ------------------------------------------------------------------------------------

// After any status but INNERTILE_OK, nothing has been written to the output.
typedef enum innertile_status {
  INNERTILE_OK = 0,
  INNERTILE_INVALID_ARGUMENT = 1,
  INNERTILE_UNSUPPORTED = 2,
  INNERTILE_OUT_OF_MEMORY = 3
} innertile_status;

// The cause of this thread's last failure. Valid until its next failure.
INNERTILE_API const char* innertile_last_error(void);

// ---- Types -------------------------------------------------------------------------------------

// | A              | B                       | sums in | C                   |
// |----------------|-------------------------|---------|---------------------|
// | f32, f16, bf16 | f32, f16, bf16, f8_e4m3 | f32     | f32, f16, bf16      |
// | f64            | f64                     | f64     | f64                 |
// | c64            | c64                     | c64     | c64                 |
// | c128           | c128                    | c128    | c128                |
// | i16            | i16                     | i32     | i32, f32, f16, bf16 |
// | i8, u8         | i8                      | i32     | i32, f32, f16, bf16 |
// | f32, f16, bf16 | block format, scaled i8 | f32     | f32, f16, bf16      |
typedef int32_t innertile_type;
enum {
  INNERTILE_F32 = 1,
  INNERTILE_F64 = 2,
  INNERTILE_F16 = 3,
  INNERTILE_BF16 = 4,
  INNERTILE_I8 = 5,
  INNERTILE_U8 = 6,
  INNERTILE_I16 = 7,
  INNERTILE_I32 = 8,
  INNERTILE_F8_E4M3 = 9,  // with no infinities; only for B, and for attention's K and V
  // Complex: two f32 or two f64, the real part first. They take no weights, and no step but
  // alpha and beta.
  INNERTILE_C64 = 10,
  INNERTILE_C128 = 11,

  // ggml's block formats, for innertile_pack(). Each is 256 plus its type number in GGUF files.
  INNERTILE_Q4_0 = 258,
  INNERTILE_Q4_1 = 259,
  INNERTILE_Q5_0 = 262,
  INNERTILE_Q5_1 = 263,
  INNERTILE_Q8_0 = 264,
  INNERTILE_Q2_K = 266,
  INNERTILE_Q3_K = 267,
  INNERTILE_Q4_K = 268,
  INNERTILE_Q5_K = 269,
  INNERTILE_Q6_K = 270,
  INNERTILE_IQ2_XXS = 272,
  INNERTILE_IQ2_XS = 273,
  INNERTILE_IQ3_XXS = 274,
  INNERTILE_IQ1_S = 275,
  INNERTILE_IQ4_NL = 276,
  INNERTILE_IQ3_S = 277,
  INNERTILE_IQ2_S = 278,
  INNERTILE_IQ4_XS = 279,
  INNERTILE_IQ1_M = 285,
  INNERTILE_TQ1_0 = 290,
  INNERTILE_TQ2_0 = 291,
  INNERTILE_MXFP4 = 295,
  INNERTILE_NVFP4 = 296,
  INNERTILE_Q1_0 = 297,
  INNERTILE_Q2_0 = 298
};

// The lower-case name, such as "bf16" or "q4_k". NULL for a type that this library lacks.
INNERTILE_API const char* innertile_type_name(innertile_type type);

// Takes any letter case, and NumPy's names ("float32", "int8"). 0 for an unknown name.
INNERTILE_API innertile_type innertile_type_from_name(const char* name);

// A block holds this many values in this many bytes; a plain type's block is one value.
// Both are 0 for an unknown type.
INNERTILE_API int64_t innertile_type_block_values(innertile_type type);
INNERTILE_API int64_t innertile_type_block_bytes(innertile_type type);

typedef int32_t innertile_activation;
enum {
  INNERTILE_ACTIVATION_NONE = 0,
  INNERTILE_ACTIVATION_RELU = 1,
  INNERTILE_ACTIVATION_GELU = 2,
  INNERTILE_ACTIVATION_GELU_TANH = 3,
  INNERTILE_ACTIVATION_SILU = 4
};

// Both triangles hold the diagonal.
typedef int32_t innertile_triangle;
enum { INNERTILE_WHOLE = 0, INNERTILE_LOWER = 1, INNERTILE_UPPER = 2 };

// ---- Operands ----------------------------------------------------------------------------------

// Element (i, j) is data[i * row_stride + j * column_stride]. Strides count elements and may be
// negative or zero; exchange them to transpose. No alignment is needed.
typedef struct innertile_input {
  const void* data;
  innertile_type type;
  int64_t row_stride;
  int64_t column_stride;
  // One stride for each batch dimension. A zero, or NULL for all of them, broadcasts.
  const int64_t* batch_strides;
} innertile_input;

// It is laid out as an innertile_input is. Its elements must overlap neither each other nor an
// input's.
typedef struct innertile_output {
  void* data;
  innertile_type type;
  int64_t row_stride;
  int64_t column_stride;
  const int64_t* batch_strides;
} innertile_output;

// Lends the caller's threads: call work(argument) on up to `threads` threads, at least once, and
// return when all those calls have returned.
typedef void (*innertile_parallel_for)(void* context, int32_t threads, void (*work)(void*),
                                       void* argument);

// ---- Weights -----------------------------------------------------------------------------------

// A B that serves many products. With weights, the bits of a row of C do not depend on M or on the
// other rows. innertile_pack() copies them into a layout for this CPU, which is private to the
// process; innertile_unpack() gives the public one.
typedef struct innertile_weights innertile_weights;

typedef struct innertile_packing {
  size_t size;  // sizeof(innertile_packing)
  int64_t k;
  int64_t n;
  // For a block format, each of the N columns is one run of blocks, as a row of a GGUF tensor is:
  // column_stride and matrix_stride count bytes, and row_stride is unused. batch_strides is unused.
  innertile_input b;
  // Several K×N matrices: the experts of a layer, or a batch.
  int64_t matrices;
  int64_t matrix_stride;
  // Only i8 takes these [matrices][N] scales. Such weights take floating-point activations.
  const float* scale;
  // The weights are packed into these innertile_packed_size() bytes, which must outlive them. NULL
  // allocates.
  void* memory;
  size_t memory_size;
  int32_t threads;  // 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;
  void* parallel_for_context;
} innertile_packing;

static inline innertile_packing innertile_packing_init(void) {
  innertile_packing packing;
  memset(&packing, 0, sizeof packing);
  packing.size = sizeof packing;
  packing.matrices = 1;
  return packing;
}

INNERTILE_API innertile_status innertile_packed_size(const innertile_packing* packing,
                                                     size_t* bytes);
INNERTILE_API innertile_status innertile_pack(const innertile_packing* packing,
                                              innertile_weights** weights);

// Weights that are read where they lie, in a mapped file for instance. This copies and reads
// nothing, so b.data and scale must outlive the weights, and products see later writes to them.
// `memory` must be NULL. A block format gives the bits of its packed copy. Other types may give
// other bits, which likewise do not depend on M or on the other rows.
INNERTILE_API innertile_status innertile_weights_in_place(const innertile_packing* packing,
                                                          innertile_weights** weights);

// Writes the weights back bit for bit, as [matrices][N][K] values with no gaps, and for scaled i8
// the scales too, unless `scale` is NULL. `bytes` is the room at `data`.
INNERTILE_API innertile_status innertile_unpack(const innertile_weights* weights, void* data,
                                                size_t bytes, float* scale);
INNERTILE_API void innertile_weights_free(innertile_weights* weights);

// ---- Multiplying -------------------------------------------------------------------------------

// Mixture of experts. M counts tokens, and for each token t and slot u < used:
//   C[t, u, :] = A[t, u mod a_slots, :] · weights[ids[t, u]]
// The row strides of A and C step from token to token.
typedef struct innertile_routing {
  size_t size;  // sizeof(innertile_routing)
  const int32_t* ids;
  int64_t used;
  int64_t id_token_stride;
  int64_t id_slot_stride;
  int64_t a_slots;
  int64_t a_slot_stride;
  int64_t c_slot_stride;
  // The values from one expert's scale and bias to the next's. With 0 all share them.
  int64_t epilogue_stride;
  // The gate and the residual have a row for each token and slot, as C has.
  int64_t gate_slot_stride;
  int64_t residual_slot_stride;
} innertile_routing;

typedef struct innertile_problem {
  size_t size;  // sizeof(innertile_problem)
  int64_t m;
  int64_t n;
  int64_t k;
  innertile_input a;
  innertile_input b;
  innertile_output c;
  // Stands in for b, of which only batch_strides is then read; they count its matrices.
  const innertile_weights* weights;

  // With alpha = 0, A and B are not read; with beta = 0, C is not. Whole numbers for an i32 C.
  double alpha;
  double beta;
  // N values each, or NULL. They are f64 for an f64 C, i32 for an i32 C, and otherwise f32.
  const void* scale;
  const void* bias;
  innertile_activation activation;  // an i32 C takes ReLU only

  int32_t batch_rank;  // at most 8
  const int64_t* batch_shape;
  const innertile_routing* routing;  // needs weights, and no batch

  int32_t threads;                      // at most this many; 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;  // NULL for the library's own pool
  void* parallel_for_context;
  const char* name;  // for INNERTILE_VERBOSE and INNERTILE_TRACE; may be NULL

  // Lets quantized weights that multiply the same A (Q, K and V) share its quantized form: the
  // first product fills the cache and later ones read it. One product at a time may use it.
  void* activation_cache;
  size_t activation_cache_size;

  // These four serve complex types. A conjugate is not a transpose: for that, exchange the strides
  // too.
  double alpha_imaginary;
  double beta_imaginary;
  int32_t conjugate_a;
  int32_t conjugate_b;

  // The part of a square C to compute; the rest is neither read nor written. A, B and C are all
  // f32, f64, c64 or c128, with no weights, and no step but alpha and beta.
  innertile_triangle triangle;
  // If this is not 0, the diagonal's imaginary parts become 0. It needs a triangle and real
  // factors.
  int32_t real_diagonal;

  // M×N matrices of C's type, or NULL data for none. A stride of 0 repeats a row or a column. Each
  // may be C itself, with C's strides, and must otherwise not overlap it.
  innertile_input gate;
  innertile_input residual;
} innertile_problem;

static inline innertile_problem innertile_problem_init(void) {
  innertile_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.size = sizeof problem;
  problem.alpha = 1;
  return problem;
}

INNERTILE_API innertile_status innertile_matmul(const innertile_problem* problem);

// The size serves this problem and any with a smaller M, whatever the format of the weights.
INNERTILE_API innertile_status innertile_activation_cache_size(const innertile_problem* problem,
                                                               size_t* bytes);
// Call it before a cache's first use, and whenever A's values change.
INNERTILE_API void innertile_activation_cache_clear(void* cache);

// One line that shows the plan that this problem gets. No operand is read, and data may be NULL.
// The text is valid until this thread's next call of this function.
INNERTILE_API innertile_status innertile_explain(const innertile_problem* problem,
                                                 const char** text);

// ---- Reusable plans ----------------------------------------------------------------------------

// A checked and planned problem. It keeps the problem's pointers to weights, scale, bias, gate,
// residual, ids and name, and takes the data of A, B and C at each run. Many threads may run one
// plan at once.
typedef struct innertile_plan innertile_plan;

INNERTILE_API innertile_status innertile_plan_create(const innertile_problem* problem,
                                                     innertile_plan** plan);
INNERTILE_API innertile_status innertile_plan_run(const innertile_plan* plan, const void* a,
                                                  const void* b, void* c);
INNERTILE_API void innertile_plan_free(innertile_plan* plan);

// ---- On the caller's threads -------------------------------------------------------------------

// One thread prepares a job in scratch memory that the caller owns. Then any number of threads call
// innertile_job_work(), in any order, even one after another. C is complete when all of those calls
// have returned. Nothing is allocated, and there is nothing to free.
typedef struct innertile_job innertile_job;

// The size serves this problem and any with a smaller M, on up to problem->threads threads.
INNERTILE_API innertile_status innertile_job_size(const innertile_problem* problem, size_t* bytes);
INNERTILE_API innertile_status innertile_job_prepare(const innertile_problem* problem,
                                                     void* scratch, size_t bytes,
                                                     innertile_job** job);
INNERTILE_API void innertile_job_work(innertile_job* job);

// ---- Attention ---------------------------------------------------------------------------------

// Element (batch, head, row, column) is at data + each index times its stride. Strides count
// elements and may be negative or zero. For a block format they count bytes, each row is one run
// of blocks, and column_stride is unused.
typedef struct innertile_heads_input {
  const void* data;
  innertile_type type;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride;
} innertile_heads_input;

// It is laid out as an innertile_heads_input is. Its elements must overlap neither each other nor
// an input's.
typedef struct innertile_heads_output {
  void* data;
  innertile_type type;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride;
} innertile_heads_output;

// out = softmax(cap(scale * Q·Kᵀ) + alibi + mask) · V, for each head of each batch.
//
// Only a false or -inf entry of the mask, `causal` or a negative cache row hides a key. Nothing of
// a hidden key or its value reaches the result, and a query that sees no key gives zeros. A query's
// bits depend on neither the threads, the other queries, nor hidden keys after the last it sees.
typedef struct innertile_attention_problem {
  size_t size;  // sizeof(innertile_attention_problem)
  int64_t batches;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t depth;        // of Q and K, at most 1,024
  int64_t value_depth;  // of V and out, at most 1,024
  // Head h uses head h / (heads / kv_heads) of K and V, and batches likewise. 0 for as many.
  int64_t kv_heads;
  int64_t kv_batches;

  innertile_heads_input q;     // queries × depth: f32, f16 or bf16
  innertile_heads_input k;     // keys × depth: those, f8_e4m3, or a block format of 32 values
  innertile_heads_input v;     // keys × value_depth: as K, in a type of its own
  innertile_heads_output out;  // queries × value_depth: f32, f16 or bf16

  // queries × keys, or NULL data for none. A u8 mask shows a key where it is not 0. An f32, f16 or
  // bf16 one is added to the scores.
  innertile_heads_input mask;
  // Head h uses head h % mask_heads of the mask, and batches likewise. 0 for as many.
  int64_t mask_heads;
  int64_t mask_batches;

  int32_t causal;  // query i sees keys 0 to i + keys - queries
  float scale;     // NaN, which innertile_attention_problem_init() sets, for 1 / sqrt(depth)
  float softcap;   // cap(x) = softcap * tanh(x / softcap), or x where this is 0
  // A value for each head, or NULL.
  const float* mask_slopes;  // multiplies the finite entries of an added mask
  const float* alibi;        // adds -alibi[h] * |i + keys - queries - j| for query i and key j
  const float* sinks;        // one more score, whose value is zero

  // Where not NULL, key j of batch b is row cache_rows[b * cache_rows_stride + j] of K and V, which
  // have cache_size rows.
  const int32_t* cache_rows;
  int64_t cache_rows_stride;
  int64_t cache_size;

  int32_t threads;                      // at most this many; 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;  // NULL for the library's own pool
  void* parallel_for_context;
  const char* name;  // for INNERTILE_VERBOSE and INNERTILE_TRACE; may be NULL
} innertile_attention_problem;

static inline innertile_attention_problem innertile_attention_problem_init(void) {
  innertile_attention_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.size = sizeof problem;
  problem.batches = problem.heads = 1;
  memset(&problem.scale, 0xff, sizeof problem.scale);  // NaN, even under -ffast-math
  return problem;
}

INNERTILE_API innertile_status innertile_attention(const innertile_attention_problem* problem);

// One line that shows the plan, as from innertile_explain(). No operand is read, and data may be
// NULL but for a mask's.
INNERTILE_API innertile_status
innertile_attention_explain(const innertile_attention_problem* problem, const char** text);

// These make a job for innertile_job_work(). The size serves this problem and any with fewer
// queries or keys.
INNERTILE_API innertile_status
innertile_attention_job_size(const innertile_attention_problem* problem, size_t* bytes);
INNERTILE_API innertile_status innertile_attention_job_prepare(
    const innertile_attention_problem* problem, void* scratch, size_t bytes, innertile_job** job);

// ---- Recurrent layers --------------------------------------------------------------------------

// Linear attention: the gated delta rule, KDA, Mamba-2 and their like. Each head of each batch has
// a state S of value_depth × depth, and takes its tokens in order:
//
//   S = S * exp(log_decay)        a log_decay of -inf forgets S, even if it holds NaN
//   u = beta * (v - S·k)          or step * v, or with neither of the two, v
//   S = S + u·kᵀ                  an outer product
//   out = scale * S·q
//
// The bits of out and of S depend on neither the threads, the other heads, nor how the tokens are
// cut into calls. Denormals count as zero, and so does a decay below 2^-86.
typedef struct innertile_linear_attention_problem {
  size_t size;  // sizeof(innertile_linear_attention_problem)
  int64_t batches;
  int64_t heads;
  int64_t tokens;
  int64_t depth;        // of Q and K, at most 1,024
  int64_t value_depth;  // of V and out, at most 1,024
  // Head h uses head h / (heads / key_heads) of Q and K. 0 for as many.
  int64_t key_heads;
  int32_t cycles_key_heads;  // if this is not 0, it uses head h % key_heads, as in ggml

  // These six are f32, f16 or bf16, with a row for each token. The last three may have NULL data,
  // and at most one of beta and step is given.
  innertile_heads_input q;          // depth columns
  innertile_heads_input k;          // depth columns
  innertile_heads_input v;          // value_depth columns
  innertile_heads_input log_decay;  // one column, or depth of them with decays_by_column
  innertile_heads_input beta;       // one column
  innertile_heads_input step;       // one column
  int32_t decays_by_column;
  float scale;  // NaN, which innertile_linear_attention_problem_init() sets, for 1 / sqrt(depth)

  innertile_heads_output out;    // tokens × value_depth: f32, f16 or bf16; it may be v itself
  innertile_heads_output state;  // value_depth × depth, f32; fastest with a column_stride of 1
  // S starts from this, which is `state` itself or lies apart from it. NULL data stands for
  // `state`.
  innertile_heads_input initial_state;
  // For i from 1 to `snapshots`, and below `tokens`, S as it was before the last i tokens is stored
  // i * snapshot_stride values from `state`. A drafted token can then be taken back.
  int64_t snapshots;
  int64_t snapshot_stride;

  int32_t threads;                      // at most this many; 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;  // NULL for the library's own pool
  void* parallel_for_context;
  const char* name;  // for INNERTILE_VERBOSE and INNERTILE_TRACE; may be NULL
} innertile_linear_attention_problem;

static inline innertile_linear_attention_problem innertile_linear_attention_problem_init(void) {
  innertile_linear_attention_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.size = sizeof problem;
  problem.batches = problem.heads = 1;
  memset(&problem.scale, 0xff, sizeof problem.scale);  // NaN, even under -ffast-math
  return problem;
}

// The last three are used as attention's are. The size serves fewer tokens too.
INNERTILE_API innertile_status
innertile_linear_attention(const innertile_linear_attention_problem* problem);
INNERTILE_API innertile_status innertile_linear_attention_explain(
    const innertile_linear_attention_problem* problem, const char** text);
INNERTILE_API innertile_status innertile_linear_attention_job_size(
    const innertile_linear_attention_problem* problem, size_t* bytes);
INNERTILE_API innertile_status
innertile_linear_attention_job_prepare(const innertile_linear_attention_problem* problem,
                                       void* scratch, size_t bytes, innertile_job** job);

// A convolution of each channel with its own past:
//
//   out[t, c] = activation(sum over i < taps of w[c, i] * x[t + i - (taps - 1), c] + bias[c])
//
// The state holds the values of x before token 0, and is left with the latest ones. The bits depend
// on neither the threads nor how the tokens are cut into calls. No array's head_stride is used.
typedef struct innertile_causal_conv_problem {
  size_t size;  // sizeof(innertile_causal_conv_problem)
  int64_t batches;
  int64_t tokens;
  int64_t channels;
  int64_t taps;  // from 1 to 16

  // These four are f32, f16 or bf16.
  innertile_heads_input x;     // tokens × channels
  innertile_heads_input w;     // channels × taps, the newest last; it serves all batches
  innertile_heads_input bias;  // 1 × channels for all batches, or NULL data for none
  innertile_heads_output out;  // tokens × channels; it may be x itself
  innertile_activation activation;

  // channels × (taps - 1), f32, the oldest first. With NULL data, nothing is kept.
  innertile_heads_output state;
  // The past is read from this, which is `state` itself or lies apart from it. NULL data stands for
  // `state`, and if that is NULL too, the past is zeros.
  innertile_heads_input initial_state;

  int32_t threads;                      // at most this many; 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;  // NULL for the library's own pool
  void* parallel_for_context;
  const char* name;  // for INNERTILE_VERBOSE and INNERTILE_TRACE; may be NULL
} innertile_causal_conv_problem;

static inline innertile_causal_conv_problem innertile_causal_conv_problem_init(void) {
  innertile_causal_conv_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.size = sizeof problem;
  problem.batches = 1;
  return problem;
}

// The last three are used as attention's are. The size serves fewer tokens too.
INNERTILE_API innertile_status innertile_causal_conv(const innertile_causal_conv_problem* problem);
INNERTILE_API innertile_status
innertile_causal_conv_explain(const innertile_causal_conv_problem* problem, const char** text);
INNERTILE_API innertile_status
innertile_causal_conv_job_size(const innertile_causal_conv_problem* problem, size_t* bytes);
INNERTILE_API innertile_status innertile_causal_conv_job_prepare(
    const innertile_causal_conv_problem* problem, void* scratch, size_t bytes, innertile_job** job);

// ---- Row steps ---------------------------------------------------------------------------------

// What a step does to each value x of a row. y is the operand's value in the same place.
typedef int32_t innertile_row_operation;
enum {
  INNERTILE_ROW_ADD = 1,       // x + y, or with a weight, x + y * weight
  INNERTILE_ROW_MULTIPLY = 2,  // x * y
  INNERTILE_ROW_DIVIDE = 3,    // x / y
  // These turn pairs among the first `columns` values, as RoPE does. The operand has the cosine in
  // the place of a pair's first value, and the sine in that of its second.
  INNERTILE_ROW_ROTATE_PAIRS = 4,   // a pair is two neighbours
  INNERTILE_ROW_ROTATE_HALVES = 5,  // a pair's values are columns / 2 apart
  INNERTILE_ROW_SCALE = 6,          // x * first + second
  INNERTILE_ROW_CLAMP = 7,          // x, but at least `first` and at most `second`
  INNERTILE_ROW_RELU = 8,
  INNERTILE_ROW_GELU = 9,
  INNERTILE_ROW_GELU_TANH = 10,
  INNERTILE_ROW_SILU = 11,
  INNERTILE_ROW_SIGMOID = 12,
  INNERTILE_ROW_TANH = 13,
  INNERTILE_ROW_SOFTPLUS = 14,
  INNERTILE_ROW_EXP = 15,
  INNERTILE_ROW_SQUARE = 16,
  INNERTILE_ROW_RMS_NORM = 17,    // x / sqrt(mean(x²) + first)
  INNERTILE_ROW_LAYER_NORM = 18,  // (x - mean(x)) / sqrt(variance(x) + first)
  INNERTILE_ROW_L2_NORM = 19,     // x / max(sqrt(sum(x²)), first)
  INNERTILE_ROW_SOFTMAX = 20,
  INNERTILE_ROW_REPLACE_NAN = 21  // `first` where x is NaN, which every other step passes on
};

typedef struct innertile_row_step {
  innertile_row_operation operation;
  float first;
  float second;
  int64_t columns;                // for the rotations
  innertile_heads_input operand;  // of x's shape; a stride of 0 broadcasts
  innertile_heads_input weight;   // one f32 for each row, or NULL data for none
} innertile_row_step;

// Takes each row of x through some steps, while it is in the cache, and stores it in out. With no
// steps this converts and copies. Each step rounds to f32, so steps give the same bits in one call
// as in several, and a row's bits depend on neither the threads nor the other rows.
typedef struct innertile_rows_problem {
  size_t size;  // sizeof(innertile_rows_problem)
  int64_t batches;
  int64_t heads;
  int64_t rows;
  int64_t columns;
  // These and the operands are f32, f16 or bf16. out may be x itself, or an operand itself.
  innertile_heads_input x;
  innertile_heads_output out;
  const innertile_row_step* steps;
  int32_t step_count;  // at most 16

  int32_t threads;                      // at most this many; 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;  // NULL for the library's own pool
  void* parallel_for_context;
  const char* name;  // for INNERTILE_VERBOSE and INNERTILE_TRACE; may be NULL
} innertile_rows_problem;

static inline innertile_rows_problem innertile_rows_problem_init(void) {
  innertile_rows_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.size = sizeof problem;
  problem.batches = problem.heads = problem.rows = 1;
  return problem;
}

INNERTILE_API innertile_status innertile_rows(const innertile_rows_problem* problem);

// ---- Compiled problems -------------------------------------------------------------------------

// One problem's code, from innertile-compile or innertile_jit_compile().
typedef struct innertile_kernel innertile_kernel;

// A size that each call gives.
#define INNERTILE_DYNAMIC (-1)

typedef struct innertile_kernel_call {
  size_t size;  // sizeof(innertile_kernel_call)
  // Where the kernel has a size built in, give that or INNERTILE_DYNAMIC.
  int64_t m;
  int64_t n;
  int64_t k;
  // Row-major, with no gaps.
  const void* a;
  const void* b;
  void* c;
  const void* const* operands;  // one for each step of the epilogue that takes one, in order

  int32_t threads;                      // at most this many; 0 for innertile_num_threads()
  innertile_parallel_for parallel_for;  // NULL for the library's own pool
  void* parallel_for_context;
} innertile_kernel_call;

static inline innertile_kernel_call innertile_kernel_call_init(void) {
  innertile_kernel_call call;
  memset(&call, 0, sizeof call);
  call.size = sizeof call;
  call.m = call.n = call.k = INNERTILE_DYNAMIC;
  return call;
}

INNERTILE_API innertile_status innertile_kernel_run(const innertile_kernel* kernel,
                                                    const innertile_kernel_call* call);

// One line that shows its plan. The text lives as long as the kernel.
INNERTILE_API const char* innertile_kernel_plan(const innertile_kernel* kernel);

// ---- The process -------------------------------------------------------------------------------

INNERTILE_API const char* innertile_version(void);

// The CPU whose kernels run here, by LLVM's name. NULL if INNERTILE_TARGET names one that cannot;
// innertile_last_error() then says why.
INNERTILE_API const char* innertile_target(void);

// 1 if that target's kernels use a feature, named as in `innertile info`, such as "amx"; else 0.
INNERTILE_API int32_t innertile_target_has(const char* feature);

// The default thread count. Setting 0 restores the one that the environment gives.
INNERTILE_API int32_t innertile_num_threads(void);
INNERTILE_API innertile_status innertile_set_num_threads(int32_t threads);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size)

#endif  // INNERTILE_INNERTILE_H_
