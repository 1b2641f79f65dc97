#pragma once

#include <span>
#include <vector>

#include "arith/fixed_point.h"
#include "ops/op.hpp"

namespace halfpixel {

// One step of SVDF's filters in integers. The state drops its first F numbers and takes on x, scaled to int16. It is
// then seen as rows of U, and each unit sums its column times that of the weights. Sums wrap.
//
// (int32 x [N, F], int16 state [N, taps*U], int16 weights [taps, U], optional int32 bias [U])
//   -> (int8 y [N, U], the next state)
struct IntegerSvdf {
  enum OperandIndex : size_t { kX, kState, kWeights, kBias };

  HpMultiplier for_state;
  HpMultiplier for_output;
  int32_t output_zero_point;

  static std::string_view name() { return "Svdf"; }
  static std::vector<TensorType> infer(const Operands& in);
  void evaluate(const Operands& in, std::span<Tensor> out) const;
};

}  // namespace halfpixel
