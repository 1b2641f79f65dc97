#include "formats/tflite/node_reader.hpp"

#include <cmath>

#include "formats/tflite/scope.hpp"
#include "formats/tflite/tables.hpp"
#include "ops/axes.hpp"
#include "ops/quantize.hpp"
#include "ops/unary.hpp"

namespace halfpixel::tflite {

Unary clamp_of(schema::Activation activation) {
  using enum schema::Activation;
  switch (activation) {
    case NONE: return {Unary::Kind::kClamp, -INFINITY, INFINITY};
    case RELU: return relu();
    case RELU_N1_TO_1: return {Unary::Kind::kClamp, -1, 1};
    case RELU6: return {Unary::Kind::kClamp, 0, 6};
    // Most of LiteRT's kernels silently skip these two, so a file that names one has no single meaning.
    case TANH:
    case SIGN_BIT: throw unsupported("the fused activation is {}", schema::EnumNameActivation(activation));
  }
  throw invalid("unknown fused activation {}", static_cast<int>(activation));
}

NodeReader::NodeReader(const Scope& scope, const schema::Operator& op, ValueIds inputs)
    : scope_(scope), file_(scope.file()), op_(op), builder_(scope.builder()), inputs_(std::move(inputs)) {}

void NodeReader::expect_rank(size_t i, size_t expected, std::string_view role) const {
  if (rank(i) != expected) throw invalid("the {} must have rank {}, got {}", role, expected, builder_.shape(input(i)));
}

ValueId NodeReader::weights(size_t i) const {
  const ValueId id = input(i);
  return id != kAbsent && is_half(builder_.dtype(id)) ? cast(builder_, id, DType::kFloat32) : id;
}

ValueId NodeReader::list(size_t i) const {
  const DType dtype = builder_.dtype(input(i));
  if (!is_integer(dtype)) throw invalid("input {} must hold integers, got {}", i, dtype);
  const ValueId wide = cast(builder_, input(i), DType::kInt64);
  return rank(i) == 1 ? wide : reshape(builder_, wide, {-1});
}

void NodeReader::expect_outputs(int64_t count) const {
  if (std::cmp_not_equal(count, output_count())) {
    throw invalid("its options ask for {} outputs, but it has {}", count, output_count());
  }
}

// TFLite lets an axis repeat, and ignores the axes of a scalar.
ValueId NodeReader::reduced_axes() const {
  if (rank(0) == 0) return builder_.ints({});
  if (!builder_.value(input(1))) return list(1);
  Shape axes;
  for (const int64_t listed : constant_list(1, "axes")) {
    const size_t axis = normalize_axis(listed, rank(0));
    if (!contains(axes, axis)) axes.push_back(static_cast<int64_t>(axis));
  }
  return builder_.ints(axes);
}

Quantization NodeReader::quantization_of(TensorIndex index, bool may_be_int32) const {
  const DType dtype = file_.dtype(index);
  if (!is_quantized_type(dtype) && !(may_be_int32 && dtype == DType::kInt32)) {
    throw unsupported("tensor {} must be int8, uint8 or int16, got {}", quote(file_.name(index)), dtype);
  }
  const Scales stored = file_.scales(index);
  if (stored.scales.size() > 1) throw unsupported("tensor {} has a scale for each channel", quote(file_.name(index)));
  return {dtype, stored.scales[0], static_cast<int32_t>(stored.zero_points[0])};
}

Quantization NodeReader::quantization(size_t i) const {
  const Quantization declared = quantization_of(elements(op_.inputs())[i]);
  if (declared.dtype != builder_.dtype(input(i))) {
    throw invalid("input {} is declared {}, but holds {}", i, declared.dtype, builder_.dtype(input(i)));
  }
  return declared;
}

Bounds NodeReader::bounds(float low, float high) const {
  const Quantization y = output_quantization();
  const Quantize quantize = {y.dtype, Quantize::Tie::kAway};
  const auto raw = [&](float real) { return quantize.apply(real, y.scale, y.zero_point, bounds_of(y.dtype)); };
  return {raw(low), raw(high)};
}

Bounds NodeReader::bounds(schema::Activation activation) const {
  const Unary clamp = clamp_of(activation);
  return bounds(clamp.alpha, clamp.beta);
}

void NodeReader::remember(size_t i, ValueId value) const {
  const std::optional<size_t> variable = scope_.variables().of_tensor(file_, elements(op_.inputs())[i]);
  if (variable) scope_.state().at(*variable) = value;
}

ValueId NodeReader::activate(ValueId x, schema::Activation activation) const {
  if (activation == schema::Activation::NONE) return x;
  if (!is_output_quantized() || !is_quantized_type(builder_.dtype(x))) return add(clamp_of(activation), {x});
  const Bounds limits = bounds(activation);
  return tabulate(builder_, "Clamp", x, builder_.dtype(x), [&](int32_t raw) { return saturate(raw, limits); });
}

std::optional<int32_t> power_of_two(float scale) {
  const float exponent = std::log2(scale);
  if (std::abs(exponent - std::round(exponent)) >= 1e-3F) return std::nullopt;
  return static_cast<int32_t>(std::lround(exponent));
}

DType index_type(schema::ElementType type) {
  if (type == schema::ElementType::INT32) return DType::kInt32;
  if (type == schema::ElementType::INT64) return DType::kInt64;
  throw invalid("the output type must be INT32 or INT64, got type {}", static_cast<int>(type));
}

}  // namespace halfpixel::tflite
