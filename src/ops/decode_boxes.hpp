#pragma once

#include <array>

#include "ops/op.hpp"

namespace halfpixel {

// Turns offsets from anchors into corners. An anchor is a centre and a size, (x, y, w, h), and a row of offsets starts
// (tx, ty, tw, th); y may as well come first throughout. With t = offset / divisor, a box has the centre x + tx * w
// and the half width exp(tw) * w / 2, each computed in float64 and then rounded.
// (offsets [B, N, 4 or more], anchors [N, 4]) -> [B, N, 4], as (x0, y0, x1, y1)
struct DecodeBoxes {
  std::array<float, 4> divisors = {1, 1, 1, 1};

  static std::string_view name() { return "DecodeBoxes"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
