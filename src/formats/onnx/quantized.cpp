#include "formats/onnx/quantized.hpp"

#include "core/elements.hpp"
#include "formats/onnx/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/quantization.hpp"
#include "ops/quantize.hpp"

namespace halfpixel::onnx {
namespace {

Error of_tensor(const Error& error, std::string_view tensor) { return error.within(text("tensor {}", quote(tensor))); }

ValueId scalar_if_single(Builder& b, ValueId id) {
  return id != kAbsent && b.rank(id) > 0 && b.shape(id).element_count() == 1 ? reshape(b, id, {}) : id;
}

void check_scales(const Builder& b, ValueId scale) {
  if (b.dtype(scale) != DType::kFloat32) {
    throw b.dtype(scale) == DType::kInt32 ? unsupported("int32 scales are not supported")
                                          : invalid("its scale must be a float, got {}", b.dtype(scale));
  }
  if (const Tensor values = b.value(scale)) {
    for (const float value : values.values<float>()) check_scale(value);
  }
}

void note_scale(NodeReader& n, const Parameters& parameters) {
  const Tensor scale = n.builder().value(parameters.scale);
  const Tensor zero_point = n.builder().value(parameters.zero_point);
  if (scale.size() != 1 || (parameters.zero_point != kAbsent && zero_point.size() != 1)) {
    return n.note({parameters.tensor});
  }
  n.note({parameters.tensor, scale.values<float>()[0],
          zero_point ? static_cast<int32_t>(read_integer(zero_point, 0)) : 0});
}

Parameters read_parameters(NodeReader& n, std::string_view tensor, size_t scale, size_t zero_point) {
  Builder& b = n.builder();
  Parameters parameters{tensor, kAbsent, scalar_if_single(b, n.optional_input(zero_point))};
  if (scale == kNoScale) return parameters;
  parameters.scale = scalar_if_single(b, n.input(scale));
  try {
    check_scales(b, parameters.scale);
  } catch (const Error& error) {
    throw of_tensor(error, tensor).remedy(text("check {}, or quantise the model again", quote(n.input_name(scale))));
  }
  note_scale(n, parameters);
  return parameters;
}

}  // namespace

Parameters output_parameters(NodeReader& n, size_t scale) {
  return read_parameters(n, n.output_name(), scale, scale + 1);
}

Parameters input_parameters(NodeReader& n, size_t x, size_t scale, size_t zero_point) {
  const DType dtype = n.builder().dtype(n.input(x));
  const Parameters parameters = read_parameters(n, n.input_name(x), scale, zero_point);
  if (const DType given = quantized_type(n.builder(), parameters, dtype); given != dtype) {
    throw of_tensor(invalid("is {}, but its zero point is {}", dtype, given), parameters.tensor);
  }
  return parameters;
}

void expect_per_tensor(const Builder& b, const Parameters& parameters) { expect_per_channel(b, parameters, 1); }

void expect_per_channel(const Builder& b, const Parameters& parameters, int64_t channels) {
  for (const ValueId id : {parameters.scale, parameters.zero_point}) {
    if (id == kAbsent || b.rank(id) == 0 || (b.rank(id) == 1 && compatible(b.shape(id)[0], channels))) continue;
    const std::string others = channels == 1          ? ""
                               : channels == kUnknown ? ", or a list of them"
                                                      : text(", or one for each of {} channels", channels);
    const std::string_view what = id == parameters.scale ? "scale" : "zero point";
    throw of_tensor(invalid("needs one {}{}, got shape {}", what, others, b.shape(id)), parameters.tensor)
        .remedy("quantise the model again");
  }
}

DType quantized_type(const Builder& b, const Parameters& parameters, DType otherwise) {
  return parameters.zero_point == kAbsent ? otherwise : b.dtype(parameters.zero_point);
}

ValueId quantize(Builder& b, ValueId x, DType to, const Parameters& parameters, int64_t axis) {
  return b.add(Quantize{to, Quantize::Tie::kEven, axis}, {x, parameters.scale, parameters.zero_point});
}

// The definition divides by zero when x is all zeros. The scale is then 1, as in ONNX Runtime.
DynamicallyQuantized quantize_dynamically(Builder& b, ValueId x) {
  using enum Binary::Kind;
  if (b.dtype(x) != DType::kFloat32) throw invalid("takes floats, got {}", b.dtype(x));
  const Shape axes = all_axes(b.rank(x));
  const ValueId low = binary_scalar(b, kMin, reduce(b, Reduce::Kind::kMin, x, axes, /*keep_dims=*/false), 0);
  const ValueId high = binary_scalar(b, kMax, reduce(b, Reduce::Kind::kMax, x, axes, /*keep_dims=*/false), 0);
  const ValueId step = binary_scalar(b, kDiv, binary(b, kSub, high, low), 255);
  Parameters parameters;
  parameters.scale = b.add(Select{}, {binary_scalar(b, kEqual, step, 0), b.scalar(DType::kFloat32, 1), step});
  parameters.zero_point = quantize(b, unary(b, Unary::Kind::kNeg, low), DType::kUint8, parameters);
  return {quantize(b, x, DType::kUint8, parameters), parameters};
}

}  // namespace halfpixel::onnx
