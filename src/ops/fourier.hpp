#pragma once

#include <span>
#include <vector>

#include "ops/op.hpp"

namespace halfpixel {

// y[k] = the sum over j of x[j] * window[j] * e^(-2 pi i j k / n). The inverse has the other sign, and divides by n.
// (x [..., n, 1 or 2], optional framing [2], optional window [n]) -> (y [..., bins, 2], working space)
//
// The last axis holds a real number, or real and imaginary parts. The framing is n and a step. With it, x is longer,
// each frame of n that starts at a multiple of the step is transformed, and y is [..., frames, bins, 2].
struct Fourier {
  enum OperandIndex : size_t { kX, kFraming, kWindow };

  bool inverse = false;
  bool one_sided = false;  // There are n / 2 + 1 bins, rather than n.

  static constexpr uint32_t kShapeOperands = operand_set(kFraming);
  static std::string_view name() { return "Fourier"; }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out) const;

  // What is not known yet is kUnknown.
  struct Frames {
    int64_t length;
    int64_t step;
    int64_t count;  // In each signal.
  };
  static Frames frames(const Operands& in);
};

}  // namespace halfpixel
