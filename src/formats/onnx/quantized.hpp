// Reading the scales and zero points that ONNX passes beside a quantised tensor.
#pragma once

#include <string_view>

#include "formats/onnx/node_reader.hpp"

namespace halfpixel::onnx {

// A parameter with one element has rank 0, whatever its shape in the file.
struct Parameters {
  std::string_view tensor;  // The name of what they describe.
  ValueId scale = kAbsent;
  ValueId zero_point = kAbsent;
};

// For an operator that has no scale.
inline constexpr size_t kNoScale = SIZE_MAX;

// Each of these throws Error with the tensor's name.
//
// Those of input `x`, at these inputs. A constant scale must be positive and finite. The zero point may be left out.
Parameters input_parameters(NodeReader& n, size_t x, size_t scale, size_t zero_point);
// The same for the node's output, whose zero point follows its scale.
Parameters output_parameters(NodeReader& n, size_t scale);
// There is one of each.
void expect_per_tensor(const Builder& b, const Parameters& parameters);
// Each is one value, or a list of this length.
void expect_per_channel(const Builder& b, const Parameters& parameters, int64_t channels);

// The type that the zero point gives a result, if there is one.
DType quantized_type(const Builder& b, const Parameters& parameters, DType otherwise);
ValueId quantize(Builder& b, ValueId x, DType to, const Parameters& parameters, int64_t axis = 0);

struct DynamicallyQuantized {
  ValueId integers;
  Parameters parameters;
};
// As uint8 that span the range of x, widened to hold 0.
DynamicallyQuantized quantize_dynamically(Builder& b, ValueId x);

}  // namespace halfpixel::onnx
