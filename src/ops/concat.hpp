#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Joins tensors along an axis. (x...)
struct Concat {
  int64_t axis;

  static std::string_view name() { return "Concat"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
