#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Rounds each box to whole pixels, both corners included, and cuts it into height x width bins, which reach outwards
// to whole pixels too. Each gives its largest value, or zero if it lies outside the image.
// (x [N, H, W, C], boxes [R, 5] as (image, x0, y0, x1, y1)) -> [R, height, width, C]
struct RoiPool {
  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;  // From the boxes' units to pixels.

  static std::string_view name() { return "RoiPool"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
