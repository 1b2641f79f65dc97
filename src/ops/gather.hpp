#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Picks slices along an axis, which the axes of the indices replace. (x, indices)
struct Gather {
  int64_t axis;

  static std::string_view name() { return "Gather"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

// Element `position` of `indices`, a negative one counted from the end. Throws Error if it is out of range.
int64_t checked_index(const Tensor& indices, int64_t position, int64_t length);

}  // namespace halfpixel
