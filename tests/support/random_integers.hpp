// Random quantised tensors, and their scales.
#pragma once

#include "ops/quantization.hpp"
#include "support/random_graph.hpp"

namespace halfpixel::test {

DType byte_type(RandomGraph& g);
// One tensor in six has only the extremes, which is where a 16-bit partial sum would saturate.
Tensor integers(RandomGraph& g, DType dtype, const Shape& shape, Bounds bounds);
// Over the whole range of a quantised type.
ValueId constant_bytes(RandomGraph& g, DType dtype, const Shape& shape);
ValueId input_bytes(RandomGraph& g, DType dtype, const Shape& shape);

// From 2^low to 2^high. A power of two makes ties common.
float random_scale(RandomGraph& g, int low, int high);
Quantization random_quantization(RandomGraph& g, DType dtype);
Bounds random_bounds(RandomGraph& g, const Quantization& output);

}  // namespace halfpixel::test
