// A product to measure, and the operands that every contender reads.
#ifndef INNERTILE_TOOLS_MEASURE_WORKLOAD_H_
#define INNERTILE_TOOLS_MEASURE_WORKLOAD_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "innertile/innertile.h"
#include "measure/operands.h"

namespace innertile::measure {

// A is [M][a_slots][K], B is [experts][K][N] and C is [M][used][N], by default without gaps.
struct Product {
  innertile_type a = INNERTILE_F32;
  innertile_type b = INNERTILE_F32;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool a_by_columns = false;  // A is [K][M]
  bool b_by_columns = false;  // B is [experts][N][K], as models and block formats have it
  bool prepacked = false;
  bool in_place = false;           // prepacked weights are read from a mapped file instead
  bool accumulates = false;        // C += A·B
  bool has_bias_and_gelu = false;  // for an f32 C
  bool may_cycle = true;
  int64_t experts = 1;  // more than one routes each of the M tokens to `used` of them
  int64_t used = 1;
  int64_t a_slots = 1;
  // Elements from one stored line to the next, as in BLAS. All 0, or all given; only for plain
  // operands without experts.
  int64_t lda = 0;
  int64_t ldb = 0;
  int64_t ldc = 0;

  bool operator==(const Product&) const = default;
};

// How one operand is stored: as lines, which are its rows or its columns.
struct Storage {
  int64_t lines;
  int64_t length;
  int64_t stride;
  bool by_columns;

  [[nodiscard]] int64_t RowStride() const { return by_columns ? 1 : stride; }
  [[nodiscard]] int64_t ColumnStride() const { return by_columns ? stride : 1; }
  [[nodiscard]] int64_t Index(int64_t row, int64_t column) const {
    return (row * RowStride()) + (column * ColumnStride());
  }
  [[nodiscard]] int64_t Span() const { return lines * stride; }
};

// Each slot of a token is a row of A or C. For B it is one expert's matrix.
Storage StorageOfA(const Product& product);
Storage StorageOfB(const Product& product);
Storage StorageOfC(const Product& product);

// Throws std::invalid_argument if the sizes make no product or fit in no memory.
void Validate(const Product& product);

// A model's layer: f32 activations by packed weights.
Product ModelProduct(innertile_type weights, int64_t m, int64_t n, int64_t k);

innertile_type ResultType(const Product& product);
double Operations(const Product& product);
int64_t MatrixBytes(const Product& product);  // of one expert's B, before packing

// A narrow product streams its large operand from DRAM, as a model does: its calls cycle through
// 400 MB of copies. This is how much one call streams at least, or 0 where nothing cycles.
int64_t StreamedBytes(const Product& product);

std::string TypesName(const Product& product);  // "u8i8", "q4_k"
// "1×2880×2880, 4 of 32", or with transposes and strides "5×60×7 NT 8/7/61".
std::string ShapeName(const Product& product);

struct Call {
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  size_t b_copy = 0;             // which packed copy stands in for b
  const int32_t* ids = nullptr;  // [M][used]
};

class Workload {
 public:
  explicit Workload(const Product& product);

  [[nodiscard]] const Product& product() const { return product_; }
  [[nodiscard]] size_t b_copies() const { return b_copies_; }
  // Of weights in place.
  [[nodiscard]] const std::byte* BCopy(size_t copy) const {
    return b_.data() + (copy * (b_.size() / b_copies_));
  }
  [[nodiscard]] std::byte* c() const { return c_.data(); }
  [[nodiscard]] const std::byte* bias() const { return bias_.data(); }  // null if it has none
  [[nodiscard]] size_t c_bytes() const { return c_.size(); }
  [[nodiscard]] const Call& first() const { return calls_.front(); }

  // Contenders share the cycle, so that none finds in cache what another has just read.
  const Call& Next() {
    const Call& call = calls_[next_];
    if (++next_ == calls_.size()) next_ = 0;
    return call;
  }
  void Rewind() { next_ = 0; }

 private:
  Product product_;
  Buffer a_;
  Buffer b_;
  Buffer c_;
  Buffer bias_;
  size_t b_copies_ = 1;
  std::vector<std::vector<int32_t>> routings_;
  std::vector<Call> calls_;
  size_t next_ = 0;
};

}  // namespace innertile::measure

#endif  // INNERTILE_TOOLS_MEASURE_WORKLOAD_H_
