#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// The k greatest or least elements along the last axis, best first, and their int64 positions. Of equal elements
// the earlier comes first, and NaN counts as the greatest. (x, k) -> (values, positions)
struct TopK {
  bool largest = true;

  static constexpr uint32_t kShapeOperands = operand_set(1);
  static std::string_view name() { return "TopK"; }
  static std::vector<TensorType> infer(const Operands& in);
  void evaluate(const Operands& in, std::span<Tensor> out) const;
};

}  // namespace halfpixel
