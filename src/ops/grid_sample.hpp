#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Samples an image at the points of a grid. A point lists its coordinates from the last spatial axis to the first,
// and each runs from -1 to 1 across the image.
// (x [N, spatial..., C], grid [N, outputs..., spatial axes]) -> [N, outputs..., C]
struct GridSample {
  enum class Filter { kNearest /* Halves go to even. */, kLinear, kCubic /* Keys, with a = -0.75. */ };
  enum class Outside { kZero, kEdge, kReflect };
  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZero;
  bool align_corners = false;  // -1 and 1 are the centres of the outermost pixels, not their outer edges.

  static std::string_view name() { return "GridSample"; }
  static TensorType infer(const Operands& in);
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
