#include "support/random_integers.hpp"

#include <cmath>

#include "core/elements.hpp"

namespace halfpixel::test {

DType byte_type(RandomGraph& g) { return g.pick({DType::kInt8, DType::kUint8}); }

Tensor integers(RandomGraph& g, DType dtype, const Shape& shape, Bounds bounds) {
  Tensor tensor(dtype, shape);
  const bool is_extreme = g.one_in(6);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    write_integer(tensor, i, is_extreme ? g.pick({bounds.low, bounds.high}) : g.between(bounds.low, bounds.high));
  }
  return tensor;
}

ValueId constant_bytes(RandomGraph& g, DType dtype, const Shape& shape) {
  return g.constant(integers(g, dtype, shape, bounds_of(dtype)));
}

ValueId input_bytes(RandomGraph& g, DType dtype, const Shape& shape) {
  return g.input(type_of(g.inputs.emplace_back(integers(g, dtype, shape, bounds_of(dtype)))));
}

float random_scale(RandomGraph& g, int low, int high) {
  const float scale = std::ldexp(1.0F, static_cast<int>(g.between(low, high - 1)));
  return g.one_in(4) ? scale : scale * g.floats({}, 1, 2).values<float>()[0];
}

Quantization random_quantization(RandomGraph& g, DType dtype) {
  const Bounds bounds = bounds_of(dtype);
  return {dtype, random_scale(g, -6, -2),
          static_cast<int32_t>(g.one_in(3) ? bounds.low : g.between(bounds.low, bounds.high))};
}

Bounds random_bounds(RandomGraph& g, const Quantization& output) {
  Bounds bounds = bounds_of(output.dtype);
  if (g.one_in(2)) bounds.low = output.zero_point;
  if (g.one_in(4)) bounds.high = static_cast<int32_t>(g.between(output.zero_point, bounds.high));
  return bounds;
}

}  // namespace halfpixel::test
