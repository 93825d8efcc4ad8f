// An operand in guarded memory: a batch of matrices in any layout, with poison in every gap.
#ifndef INNERTILE_TESTS_SUPPORT_TENSOR_H_
#define INNERTILE_TESTS_SUPPORT_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <span>
#include <vector>

#include "innertile/innertile.h"
#include "support/guarded_buffer.h"

namespace innertile::test {

using Bytes = std::vector<std::byte>;

// A line is a row, or a column if `transposed`.
struct Layout {
  bool transposed = false;
  int64_t step = 1;  // elements from one element of a line to the next
  int64_t gap = 0;   // further elements between lines
  // If not 0: elements from line to line, a whole number of pages. Each line has its own guard.
  int64_t fence = 0;
  // -1 runs a dimension backwards, and 0 repeats its first element.
  int row_sign = 1;
  int column_sign = 1;
  int batch_sign = 1;
  uint32_t broadcast = 0;  // a bit for each batch dimension that repeats its first matrix
  int misalign = 0;        // bytes
  Edge edge = Edge::kEnd;
};

std::ostream& operator<<(std::ostream& out, const Layout& layout);

class Tensor {
 public:
  Tensor(innertile_type type, int64_t rows, int64_t columns, const Layout& layout = {},
         std::span<const int64_t> batch = {});

  [[nodiscard]] innertile_input Input() const;
  [[nodiscard]] innertile_output Output() const;

  [[nodiscard]] std::byte* Address(int64_t row, int64_t column, int64_t matrix = 0) const;
  [[nodiscard]] double At(int64_t row, int64_t column, int64_t matrix = 0) const;
  void Set(int64_t row, int64_t column, double value);

  // These go through the elements in the order [matrix][row][column].
  void Fill(double value);
  void Generate(const std::function<double()>& next);
  [[nodiscard]] std::vector<double> Values() const;
  [[nodiscard]] Bytes Bits() const;
  void SetBits(std::span<const std::byte> bits);

  // Whether everything between the elements is still poison.
  [[nodiscard]] bool GapsAreIntact() const;

  // The matrices that are stored, which broadcasting makes fewer than those of the batch.
  [[nodiscard]] int64_t stored_matrices() const { return stored_matrices_; }
  [[nodiscard]] int64_t matrix_stride() const { return matrix_stride_; }
  // The batch strides, counted in stored matrices.
  [[nodiscard]] const std::vector<int64_t>& matrix_steps() const { return matrix_steps_; }

 private:
  template <typename Visit>
  void ForEach(Visit visit) const;
  void LayOutBatch(std::span<const int64_t> batch, uint32_t broadcast);
  std::byte* AllocateFenced(const Layout& layout, int64_t lines, int64_t line_bytes);

  innertile_type type_;
  int64_t element_size_;
  int64_t rows_;
  int64_t columns_;
  int64_t row_stride_;
  int64_t column_stride_;
  int64_t matrix_stride_;
  int64_t stored_matrices_ = 1;
  std::vector<int64_t> matrix_steps_;
  std::vector<int64_t> batch_strides_;
  std::vector<int64_t> matrix_offsets_;
  std::unique_ptr<GuardedBuffer> buffer_;
  std::unique_ptr<Reservation> fenced_;
  std::byte* origin_;
};

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_TENSOR_H_
