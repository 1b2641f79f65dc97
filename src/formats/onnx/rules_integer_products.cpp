// Convolutions and matrix products of integers. A quantised result is even(float32(sum) * M) + its zero point, with
// M = x's scale * w's scale / y's scale in float32, whether the scales are constants or computed.
#include <algorithm>
#include <cmath>
#include <optional>

#include "core/elements.hpp"
#include "formats/onnx/lowering.hpp"
#include "formats/onnx/quantized.hpp"
#include "formats/onnx/rules.hpp"
#include "formats/onnx/windows.hpp"
#include "ops/axes.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::onnx {
namespace {

using enum Binary::Kind;

// An operand of a product.
struct Factor {
  ValueId integers;
  Parameters parameters;
};

Factor read_factor(NodeReader& n, size_t index, size_t scale, size_t zero_point) {
  const DType dtype = n.builder().dtype(n.input(index));
  if (dtype != DType::kInt8 && dtype != DType::kUint8) {
    throw invalid("tensor {} must be int8 or uint8, got {}", quote(n.input_name(index)), dtype);
  }
  return {n.input(index), input_parameters(n, index, scale, zero_point)};
}

Parameters result_parameters(NodeReader& n, size_t scale) {
  n.input(scale + 1);
  const Parameters y = output_parameters(n, scale);
  expect_per_tensor(n.builder(), y);
  if (const DType dtype = n.builder().dtype(y.zero_point); dtype != DType::kInt8 && dtype != DType::kUint8) {
    throw invalid("tensor {} must be int8 or uint8, but its zero point is {}", quote(y.tensor), dtype);
  }
  return y;
}

ValueId read_bias(NodeReader& n, size_t index) {
  const ValueId bias = n.nonempty_input(index);
  if (bias != kAbsent && n.builder().dtype(bias) != DType::kInt32) {
    throw invalid("the bias {} must be int32, got {}", quote(n.input_name(index)), n.builder().dtype(bias));
  }
  return bias;
}

// Nothing unless the parameters are constants, with one scale for x, and one or a list for w.
std::optional<Rescale> constant_rescale(const Builder& b, ValueId x_scale, ValueId w_scale, const Parameters& y) {
  if (!b.value(x_scale) || !b.value(w_scale) || !b.value(y.scale) || !b.value(y.zero_point)) return std::nullopt;
  if (b.rank(x_scale) > 0 || b.rank(w_scale) > 1) return std::nullopt;
  const std::span<const float> scales = b.graph().constant(w_scale)->values<float>();
  const Quantization output{b.dtype(y.zero_point), b.value(y.scale).values<float>()[0],
                            static_cast<int32_t>(read_integer(b.value(y.zero_point), 0))};
  return Rescale{Rescale::Rounding::kFloatEven,
                 Rescale::Float32::kEverything,
                 b.value(x_scale).values<float>()[0],
                 {scales.begin(), scales.end()},
                 output,
                 bounds_of(output.dtype)};
}

ValueId real_sums(Builder& b, ValueId sums, ValueId scale) {
  return binary(b, kMul, cast(b, sums, DType::kFloat32), scale);
}

// What a Rescale does, in nodes.
ValueId rescaled(Builder& b, ValueId sums, ValueId x_scale, ValueId w_scale, Parameters y) {
  const ValueId steps = real_sums(b, sums, binary(b, kDiv, binary(b, kMul, x_scale, w_scale), y.scale));
  y.scale = b.scalar(DType::kFloat32, 1);
  return quantize(b, steps, b.dtype(y.zero_point), y);
}

// x and the result are channels-last.
ValueId convolve(NodeReader& n, const Factor& x, size_t weights, const Parameters& w, ValueId bias,
                 const std::optional<Rescale>& rescale) {
  Builder& b = n.builder();
  const ValueId filter = conv_weights(b, read_weights(n, weights));
  expect_per_tensor(b, x.parameters);
  expect_per_channel(b, w, b.shape(filter)[0]);
  const IntegerConv op{{read_window(n), n.integer("group", 1)}, rescale};
  return b.add(op, {x.integers, filter, bias, x.parameters.zero_point, w.zero_point});
}

ValueId conv_integer(NodeReader& n) {
  Factor x = read_factor(n, 0, kNoScale, 2);
  x.integers = channels_last(n.builder(), x.integers);
  return channels_first(n.builder(), convolve(n, x, 1, read_factor(n, 1, kNoScale, 3).parameters, kAbsent, {}));
}

ValueId quantized_conv(NodeReader& n, bool is_channels_last) {
  Builder& b = n.builder();
  Factor x = read_factor(n, 0, 1, 2);
  if (!is_channels_last) x.integers = channels_last(b, x.integers);
  const Parameters w = read_factor(n, 3, 4, 5).parameters;
  const Parameters y = result_parameters(n, 6);
  const std::optional<Rescale> rescale = constant_rescale(b, x.parameters.scale, w.scale, y);
  ValueId result = convolve(n, x, 3, w, read_bias(n, 8), rescale);
  if (!rescale) result = rescaled(b, result, x.parameters.scale, w.scale, y);
  return is_channels_last ? result : channels_first(b, result);
}

// left * right, where left may have parameters for each row, and right for each column.
class MatrixProduct {
 public:
  MatrixProduct(Builder& builder, const Factor& left, const Factor& right, bool transpose_right = false)
      : b_(builder),
        matrices_(as_matrices(builder, left.integers, right.integers)),
        left_(left.parameters),
        right_(right.parameters),
        matmul_{transpose_right} {
    const Shape rows = b_.shape(matrices_.left);
    const Shape columns = b_.shape(matrices_.right);
    const size_t depth_of_right = columns.size() - (transpose_right ? 1 : 2);
    check(left_, rows, rows.size() - 1, rows[rows.size() - 2]);
    check(right_, columns, depth_of_right, columns[columns.size() - (transpose_right ? 2 : 1)]);
    for (ValueId* id : {&left_.scale, &left_.zero_point}) {
      if (rank(*id) == 1) *id = unsqueeze(b_, *id, {1});
    }
  }

  void multiply_scale(float factor) { left_.scale = scaled(b_, left_.scale, factor); }

  // `bias` is int32 that broadcasts to the result, or absent.
  ValueId integers() { return finish(sums(kAbsent)); }
  ValueId floats(ValueId bias = kAbsent) {
    return finish(real_sums(b_, sums(bias), binary(b_, kMul, left_.scale, right_.scale)));
  }
  ValueId quantized(const Parameters& y, ValueId bias = kAbsent) {
    const std::optional<Rescale> rescale = constant_rescale(b_, left_.scale, right_.scale, y);
    const bool is_one_node = rescale && rescale->input_scale > 0 && std::isfinite(rescale->input_scale) &&
                             !has_row_zeros() && !has_batch_zeros() && (bias == kAbsent || is_per_column(bias));
    return finish(is_one_node ? add(bias, rescale) : rescaled(b_, sums(bias), left_.scale, right_.scale, y));
  }

 private:
  size_t rank(ValueId id) const { return id == kAbsent ? 0 : b_.rank(id); }
  // IntegerMatMul takes neither of these.
  bool has_row_zeros() const { return rank(left_.zero_point) > 0; }
  bool has_batch_zeros() const { return rank(right_.zero_point) > 1; }
  bool is_per_column(ValueId bias) const {
    const Shape right = b_.shape(matrices_.right);
    return b_.shape(bias).is_static() && b_.shape(bias) == Shape{right[right.size() - (matmul_.transpose_b ? 2 : 1)]};
  }

  // A parameter is one value, a list, or shaped like the matrices but for a depth of 1.
  void check(Parameters lists, Shape shape, size_t depth, int64_t length) const {
    shape[depth] = 1;
    for (ValueId* id : {&lists.scale, &lists.zero_point}) {
      if (rank(*id) > 1 && !matmul_.transpose_b && std::ranges::equal(b_.shape(*id), shape, compatible)) *id = kAbsent;
    }
    expect_per_channel(b_, lists, length);
  }

  ValueId add(ValueId bias, const std::optional<Rescale>& rescale) {
    return b_.add(IntegerMatMul{matmul_, rescale},
                  {matrices_.left, matrices_.right, bias, has_row_zeros() ? kAbsent : left_.zero_point,
                   has_batch_zeros() ? kAbsent : right_.zero_point});
  }

  // The sum of x - zero_point along an axis.
  ValueId totals(ValueId x, ValueId zero_point, int64_t axis) {
    x = cast(b_, x, DType::kInt32);
    if (zero_point != kAbsent) x = binary(b_, kSub, x, cast(b_, zero_point, DType::kInt32));
    return reduce(b_, Reduce::Kind::kSum, x, {axis});
  }

  // (A - a)(B - b) = (A - a) B - sum(A - a) b = A (B - b) - a sum(B - b)
  ValueId sums(ValueId bias) {
    const bool takes_bias = bias != kAbsent && is_per_column(bias);
    ValueId y = add(takes_bias ? bias : kAbsent, std::nullopt);
    const auto subtract = [&](ValueId zero_point, ValueId total) {
      y = binary(b_, kSub, y, binary(b_, kMul, cast(b_, zero_point, DType::kInt32), total));
    };
    if (has_batch_zeros()) {
      subtract(right_.zero_point, totals(matrices_.left, has_row_zeros() ? kAbsent : left_.zero_point, -1));
    }
    if (has_row_zeros()) subtract(left_.zero_point, totals(matrices_.right, right_.zero_point, -2));
    if (bias == kAbsent || takes_bias) return y;
    expect_broadcasts_to(b_, bias, "the bias", y);
    return binary(b_, kAdd, y, bias);
  }

  ValueId finish(ValueId y) { return squeeze(b_, y, matrices_.added); }

  Builder& b_;
  Matrices matrices_;
  Parameters left_;
  Parameters right_;
  MatMul matmul_;  // Transposed only where left has one zero point.
};

ValueId matmul_integer(NodeReader& n) {
  const Factor left = read_factor(n, 0, kNoScale, 2);
  return MatrixProduct(n.builder(), left, read_factor(n, 1, kNoScale, 3)).integers();
}

ValueId quantized_matmul(NodeReader& n) {
  const Factor left = read_factor(n, 0, 1, 2);
  MatrixProduct product(n.builder(), left, read_factor(n, 3, 4, 5));
  return product.quantized(result_parameters(n, 6));
}

// alpha * (A * B + C), as floats if the output has no scale.
ValueId quantized_gemm(NodeReader& n) {
  Builder& b = n.builder();
  Factor left = read_factor(n, 0, 1, 2);
  const Factor right = read_factor(n, 3, 4, 5);
  expect_per_tensor(b, left.parameters);
  expect_rank(b, left.integers, "the first factor", 2, 2);
  expect_rank(b, right.integers, "the second factor", 2, 2);
  if (n.flag("transA")) left.integers = transpose(b, left.integers, {1, 0});
  MatrixProduct product(b, left, right, n.flag("transB"));
  product.multiply_scale(n.real("alpha", 1));
  const ValueId bias = read_bias(n, 6);
  return n.optional_input(7) == kAbsent ? product.floats(bias) : product.quantized(result_parameters(n, 7), bias);
}

ValueId product_with_float_bias(NodeReader& n, const Factor& left, const Factor& right, size_t bias_index) {
  Builder& b = n.builder();
  const ValueId y = MatrixProduct(b, left, right).floats();
  const ValueId bias = n.nonempty_input(bias_index);
  if (bias == kAbsent) return y;
  expect_broadcasts_to(b, bias, "the bias", y);
  return binary(b, kAdd, y, bias);
}

ValueId matmul_integer_to_float(NodeReader& n) {
  const Factor left = read_factor(n, 0, 2, 4);
  return product_with_float_bias(n, left, read_factor(n, 1, 3, 5), 6);
}

ValueId dynamic_quantize_matmul(NodeReader& n) {
  const auto [integers, parameters] = quantize_dynamically(n.builder(), n.input(0));
  return product_with_float_bias(n, {integers, parameters}, read_factor(n, 1, 2, 3), 4);
}

constexpr Rule kRules[] = {
    {"ConvInteger", 10, conv_integer},
    {"DynamicQuantizeMatMul", 1, dynamic_quantize_matmul, kMicrosoft},
    {"MatMulInteger", 10, matmul_integer},
    {"MatMulIntegerToFloat", 1, matmul_integer_to_float, kMicrosoft},
    {"QGemm", 1, quantized_gemm, kMicrosoft},
    {"QLinearConv", 10, [](NodeReader& n) { return quantized_conv(n, false); }},
    {"QLinearConv", 1, [](NodeReader& n) { return quantized_conv(n, n.flag("channels_last")); }, kMicrosoft},
    {"QLinearMatMul", 10, quantized_matmul},
};

}  // namespace

std::span<const Rule> integer_product_rules() { return kRules; }

}  // namespace halfpixel::onnx
