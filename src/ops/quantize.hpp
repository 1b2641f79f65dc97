// Between floats and integers. The scale and the optional zero point are operands, since they may be computed: each is
// one value, or a list with one for each index of `axis`. The zero point has the integers' type.
#pragma once

#include "ops/op.hpp"
#include "ops/quantization.hpp"

namespace halfpixel {

// round(x / scale) + zero_point, saturated, with the division in float32. NaN gives the type's lowest value.
// (x, scale, optional zero point)
struct Quantize {
  enum class Tie { kEven, kAway };
  DType to;
  Tie tie;
  int64_t axis = 0;

  static std::string_view name() { return "Quantize"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
  int32_t apply(float x, float scale, int64_t zero_point, Bounds bounds) const;
};

// float32(x - zero_point) * scale. (x, scale, optional zero point)
struct Dequantize {
  int64_t axis = 0;

  static std::string_view name() { return "Dequantize"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
