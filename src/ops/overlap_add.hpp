#pragma once

#include "core/integers.hpp"
#include "ops/conv.hpp"

namespace halfpixel {

// A transposed convolution to one channel, whose weights add channel t to tap t and nowhere else. Its input has the
// channels first. Only the CPU backend makes one.
// (columns [N, taps, spatial...], and then the operands of ConvTranspose) -> [N, outputs..., 1]
struct OverlapAdd {
  ConvTranspose conv;

  static constexpr uint32_t kShapeOperands = ConvTranspose::kShapeOperands;
  static std::string_view name() { return "OverlapAdd"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const { evaluate_images(in, out, {0, out.shape()[0]}); }
  void evaluate_images(const Operands& in, Tensor& out, Interval images) const;
};

}  // namespace halfpixel
