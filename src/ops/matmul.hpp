#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// (a [batch..., M, K], b [batch..., K, N]) -> [batch..., M, N], with the batch axes broadcast.
struct MatMul {
  bool transpose_b = false;  // b is [batch..., N, K], which is how most files store a dense layer's weights.

  static std::string_view name() { return "MatMul"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
  static int64_t multiply_adds(const Operands& in, const Shape& out);
};

// All but the last two axes.
inline Shape batch_axes(const Shape& matrices) { return matrices.slice(0, matrices.size() - 2); }

}  // namespace halfpixel
