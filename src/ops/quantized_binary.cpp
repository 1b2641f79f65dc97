#include "ops/quantized_binary.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/quantize.hpp"

namespace halfpixel {
namespace {

using enum Binary::Kind;

// Both take a and b without their zero points.
int32_t in_fixed_point(const QuantizedBinary& op, const QuantizedBinary::Multipliers& m, int32_t a, int32_t b) {
  int64_t combined = int64_t{a} * b;
  if (op.kind != kMul) {
    const int64_t left = hp_scale(a << m.shift, m.for_a);
    const int64_t right = hp_scale(b << m.shift, m.for_b);
    combined = op.kind == kAdd ? left + right : left - right;
  }
  const int64_t result = int64_t{hp_scale(static_cast<int32_t>(combined), m.for_result)} + op.output.zero_point;
  return saturate(result, op.bounds);
}

int32_t in_float(const QuantizedBinary& op, int32_t a, int32_t b) {
  const float left = static_cast<float>(a) * op.a.scale;
  const float right = static_cast<float>(b) * op.b.scale;
  float combined = left * right;
  if (op.kind != kMul) combined = op.kind == kAdd ? left + right : left - right;
  const Quantize quantize = {op.output.dtype, Quantize::Tie::kEven};
  return quantize.apply(combined, op.output.scale, op.output.zero_point, op.bounds);
}

}  // namespace

TensorType QuantizedBinary::infer(const Operands& in) const {
  in.expect_count(2);
  if (kind != kAdd && kind != kSub && kind != kMul) throw unsupported("has no quantised form");
  for (const Quantization& quantization : {a, b, output}) check_quantization(quantization);
  check_bounds(bounds, output.dtype);
  in.expect_dtype(0, a.dtype);
  in.expect_dtype(1, b.dtype);
  if (arithmetic == Arithmetic::kFixedPoint) {
    in.expect_same_dtype(0, 1);
    multipliers();
  }
  return {output.dtype, broadcast(in.shape(0), in.shape(1))};
}

QuantizedBinary::Multipliers QuantizedBinary::multipliers() const {
  if (kind == kMul) return {.for_result = split_multiplier(a.scale * b.scale / output.scale)};
  // Both operands move to a common scale, fine enough to lose little and coarse enough that their sum fits.
  const int32_t shift = a.dtype == DType::kInt16 ? 15 : 20;
  const double common = 2.0 * std::max(a.scale, b.scale);
  return {shift, split_multiplier(a.scale / common), split_multiplier(b.scale / common),
          split_multiplier(common / (static_cast<double>(1 << shift) * output.scale))};
}

void QuantizedBinary::evaluate(const Operands& in, Tensor& out) const {
  const bool is_fixed = arithmetic == Arithmetic::kFixedPoint;
  const Multipliers m = is_fixed ? multipliers() : Multipliers{};
  const Shape a_strides = broadcast_strides(in.shape(0), out.shape().size());
  const Shape b_strides = broadcast_strides(in.shape(1), out.shape().size());
  for_each_index(out.shape(), [&](const Shape& index, int64_t position) {
    const int32_t left = static_cast<int32_t>(read_integer(in[0], dot(index, a_strides))) - a.zero_point;
    const int32_t right = static_cast<int32_t>(read_integer(in[1], dot(index, b_strides))) - b.zero_point;
    write_integer(out, position, is_fixed ? in_fixed_point(*this, m, left, right) : in_float(*this, left, right));
  });
}

}  // namespace halfpixel
