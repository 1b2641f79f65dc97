// Operators that make the integers of shape arithmetic.
#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// The dimensions of x, as int64. It never reads x's elements. (x)
struct ShapeOf {
  static std::string_view name() { return "Shape"; }
  static TensorType infer(const Operands& in);
  static void evaluate(const Operands& in, Tensor& out);
};

// start, start + step, ..., stopping before limit. (start, limit, step)
struct Range {
  static constexpr uint32_t kShapeOperands = operand_set(0, 1, 2);
  static std::string_view name() { return "Range"; }
  static TensorType infer(const Operands& in);
  static void evaluate(const Operands& in, Tensor& out);
};

}  // namespace halfpixel
