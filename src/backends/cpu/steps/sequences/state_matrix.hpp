// A matrix that a recurrent cell multiplies by at every step, packed for a row of the table of GEMM kernels.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/lowering.hpp"
#include "backends/cpu/steps/products/panels.hpp"
#include "kernels/recurrent/recurrent.hpp"

namespace halfpixel::cpu {

// In scratch memory, a row of this many elements takes whole cache lines, even as bytes.
constexpr int64_t padded_row(int64_t count) { return round_up(count, kLineBytes); }

// Rows in scratch memory, and where their products go. Both are padded rows.
template <class Input, class Sum>
struct RowProducts {
  const Input* rows;
  int64_t count;
  Sum* sums;
  int64_t sums_stride;
  // Which end of the matrix to start from. If steps alternate, each starts on what the last left in the cache.
  bool is_backwards;
};

class StateMatrix {
 public:
  // Some columns of a matrix [depth, columns], which is float32, or constant and int8.
  StateMatrix(Lowering& lowering, ValueId matrix, Interval columns);

  int64_t depth() const { return depth_; }
  Interval columns() const { return columns_; }
  int64_t bytes() const { return layout_.bytes() + kSlackBytes; }
  double cycles() const { return layout_.cycles(1); }

  // Null unless the matrix is constant. Any other is packed for each run.
  const std::byte* packed() const { return packed_ ? packed_.data() : nullptr; }
  void pack(const std::byte* matrix, std::byte* to) const;

  // `bias` may be null. A batch of one sequence sums in another order, which is faster.
  void multiply(const std::byte* packed, const float* bias, bool is_alone, const RowProducts<float, float>& work) const;

  // Each sum starts from its bias, and lacks zero_point_factor() times its column's entry in weight_sums(). The rows
  // are unsigned, and `staged` has room for staged_bytes().
  void multiply(const int32_t* bias, const RowProducts<uint8_t, int32_t>& work, std::byte* staged) const;
  int32_t zero_point_factor(int32_t zero_point) const { return layout_.kernel().input_offset - zero_point; }
  const int32_t* weight_sums() const { return reinterpret_cast<const int32_t*>(packed_.data() + bytes()); }
  int64_t staged_bytes(int64_t rows) const {
    return rows * padded_row(depth_) * layout_.kernel().input_bytes + kStagingSlack;
  }

 private:
  static constexpr int64_t kSlackBytes = 4 * kLineBytes;

  Tensor packed_with_sums(const Tensor& matrix) const;
  int64_t panel_at(int64_t turn, bool is_backwards) const { return is_backwards ? layout_.count() - 1 - turn : turn; }
  void multiply_alone(const void* row, const std::byte* packed, const void* bias, void* sums, bool is_backwards) const;
  GemmArgs arguments(const void* rows, const std::byte* packed, int64_t panel) const;

  int64_t depth_;
  int64_t all_columns_;
  Interval columns_;
  GemmLayout layout_;
  std::vector<int32_t> offsets_;
  RecurrentKernels::RowKernel multiply_row_;
  Tensor packed_;
};

}  // namespace halfpixel::cpu
