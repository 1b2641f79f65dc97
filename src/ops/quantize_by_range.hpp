#pragma once

#include <vector>

#include "ops/op.hpp"

namespace halfpixel {

// Rounds floats to an int8 grid that fits their own range, as TensorFlow Lite does before it multiplies them by int8
// weights. The axes from `axis` on make one group, and each group has its own scale.
// (x) -> (steps, scales), both float32. x is about steps * scales, where the steps are whole numbers without the zero
// point, and the scales have length 1 on a group's axes.
struct QuantizeByRange {
  int64_t axis;
  bool symmetric;  // From -127 to 127 about 0. Otherwise all 256 values, over the range widened to include 0.

  struct Grid {
    float scale = 1;
    float inverse = 1;
    float zero_point = 0;
    float lowest = INT8_MIN;

    float step(float x) const;
  };
  // For a group, or for the least and the greatest of its numbers and 0.
  Grid fit(std::span<const float> values) const;
  Grid fit(float least, float most) const;

  static std::string_view name() { return "QuantizeByRange"; }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out) const;
};

}  // namespace halfpixel
