#pragma once

#include "ops/reduce.hpp"

namespace halfpixel {

// The sum or the mean of (x - centres)^2 in float32, over neighbouring axes: a norm or a variance. The centres have
// x's shape, with length 1 on those axes. (x, axes, optional centres)
struct ReduceSquares {
  static constexpr size_t kCentres = 2;

  Reduce reduce;

  static constexpr uint32_t kShapeOperands = Reduce::kShapeOperands;
  std::string_view name() const { return reduce.kind == Reduce::Kind::kMean ? "MeanSquare" : "SumSquare"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
