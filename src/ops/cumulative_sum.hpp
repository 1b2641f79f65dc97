#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Running totals along an axis. Integers wrap. (x, axis)
struct CumulativeSum {
  using Attributes = CumulativeSum;  // Those below have the same.

  enum class Total {
    kSum,
    kProduct,
    kLogSumExp,  // log(sum(e^x)), of floats, which does not overflow as the sum would.
  };
  bool exclusive = false;  // A total leaves out its own element.
  bool reverse = false;    // The totals run from the last element to the first.
  Total total = Total::kSum;

  static constexpr uint32_t kShapeOperands = operand_set(1);
  std::string_view name() const;
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;

  // Some lines along the axis that lie side by side: element i of line j is at i * step + j.
  struct Lines {
    static constexpr int64_t kMaxWidth = 512;

    DType dtype;
    const std::byte* input;
    std::byte* out;
    int64_t length;
    int64_t step;
    int64_t width;
  };
  static size_t axis(const Operands& in);
  void accumulate(const Lines& lines) const;
};

}  // namespace halfpixel
