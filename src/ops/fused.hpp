// A node together with its epilogue: the elementwise work after it that a kernel can do before it stores a result.
// Only a backend's own graph has these (see passes/fuse_epilogues.hpp).
#pragma once

#include <optional>
#include <string>

#include "ops/op.hpp"
#include "ops/quantization.hpp"
#include "ops/resize.hpp"
#include "ops/unary.hpp"

namespace halfpixel {

// Each line applies if its attribute or operand is there. Only the second changes the shape.
//
//   y = head(the operands before kScales)
//   y = y without its height, which is 1
//   y = float32(y), for sums of integers
//   y = y * (scales * scale)
//   y = y + bias
//   y = y + residual, unless that is last
//   y = activation(y) * gain, or PRelu(y, slopes)
//   y = y + residual, if that is last
//   y = Quantize(y), with ties to even
//   y = Lookup(y, table)
struct Fused {
  enum OperandIndex : size_t {
    kScales = 5,  // A constant: one number, or one for each channel.
    kScale,       // One number, which may be computed.
    kBias,        // A constant, with one number for each channel.
    kResidual,
    kSlopes,  // As the bias.
    kTable,
    kOperandCount,
  };

  Op head;
  std::string label;  // As in "Conv+Add+Relu".
  // The head's shape as far as every input size shares it, and kUnknown elsewhere. Whatever must serve all sizes,
  // such as the packed form of the weights, is chosen from this.
  Shape common_shape = {};
  DType head_result = DType::kFloat32;
  DType result = DType::kFloat32;
  bool has_constant_weights = false;  // The head is a product whose second operand can be packed ahead of the run.
  bool drops_height = false;          // The head works on a sequence [N, T, C] as an image [N, 1, T, C].
  std::optional<Unary> activation = std::nullopt;
  float gain = 1;
  bool residual_is_last = false;
  std::optional<Quantization> quantization = std::nullopt;

  // For a shape of the result, or one that is broadcast to it.
  Shape as_head_sees(const Shape& shape) const;
  bool casts_to_float() const { return head_result == DType::kInt32 && result != DType::kInt32; }

  std::string_view name() const { return label; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
  int64_t multiply_adds(const Operands& in, const Shape& out) const { return head.multiply_adds(in, out); }
};

// The one head whose shape depends on its operands' values.
struct FusedResize : Fused {
  static constexpr uint32_t kShapeOperands = Resize::kShapeOperands;
};

// Null for any other operator.
inline const Fused* as_fused(const Op& op) { return op.is<FusedResize>() ? op.as<FusedResize>() : op.as<Fused>(); }

// The operator itself, if it is not fused.
inline const Op& head_of(const Op& op) {
  const Fused* fused = as_fused(op);
  return fused != nullptr ? fused->head : op;
}

}  // namespace halfpixel
