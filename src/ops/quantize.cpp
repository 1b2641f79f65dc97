#include "ops/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/unary.hpp"

namespace halfpixel {
namespace {

bool is_single(const Shape& shape) { return shape.element_count() == 1; }

void check_parameters(const Operands& in, DType integers, int64_t axis) {
  if (!is_quantized_type(integers) && integers != DType::kUint16 && integers != DType::kInt32) {
    throw unsupported("has no quantised form in {}", integers);
  }
  in.require_float32(1);
  in.expect_dtype(2, integers);
  for (size_t i = 1; i <= 2; ++i) {
    if (!in.has(i) || is_single(in.shape(i)) || (in.rank(i) == 1 && !in.shape(i).is_static())) continue;
    if (in.rank(i) != 1 || !compatible(in.shape(i)[0], in.shape(0)[normalize_axis(axis, in.rank(0))])) {
      throw invalid("needs one {}, or one for each index of axis {} of {}, got shape {}",
                    i == 1 ? "scale" : "zero point", axis, in.shape(0), in.shape(i));
    }
  }
}

// Calls visit(position, scale, zero_point) for each element.
template <class Visitor>
void for_each_element(const Operands& in, int64_t axis, const Visitor& visit) {
  const bool one_scale = in[1].size() == 1;
  const bool one_zero_point = !in.has(2) || in[2].size() == 1;
  const AroundAxis x = one_scale && one_zero_point ? AroundAxis{1, 1, in.shape(0).element_count()}
                                                   : around_axis(in.shape(0), normalize_axis(axis, in.rank(0)));
  Checkpoints checkpoints;
  for (int64_t row = 0; row < x.outer * x.length; ++row) {
    const float scale = in[1].values<float>()[one_scale ? 0 : row % x.length];
    const int64_t zero_point = in.has(2) ? read_integer(in[2], one_zero_point ? 0 : row % x.length) : 0;
    for (int64_t i = 0; i < x.inner; ++i) visit(row * x.inner + i, scale, zero_point);
    checkpoints.after(x.inner);
  }
}

}  // namespace

TensorType Quantize::infer(const Operands& in) const {
  in.expect_count(2, 1);
  in.require_float32(0);
  check_parameters(in, to, axis);
  return {to, in.shape(0)};
}

int32_t Quantize::apply(float x, float scale, int64_t zero_point, Bounds bounds) const {
  const float steps = x / scale;
  if (std::isnan(steps)) return bounds.low;
  const double rounded = tie == Tie::kEven ? std::nearbyint(steps) : std::round(steps);
  return static_cast<int32_t>(std::clamp<double>(rounded + static_cast<double>(zero_point), bounds.low, bounds.high));
}

void Quantize::evaluate(const Operands& in, Tensor& out) const {
  const std::span<const float> x = in[0].values<float>();
  const Bounds bounds = bounds_of(to);
  for_each_element(in, axis, [&](int64_t i, float scale, int64_t zero_point) {
    write_integer(out, i, apply(x[i], scale, zero_point, bounds));
  });
}

TensorType Dequantize::infer(const Operands& in) const {
  in.expect_count(2, 1);
  check_parameters(in, in.dtype(0), axis);
  return {DType::kFloat32, in.shape(0)};
}

void Dequantize::evaluate(const Operands& in, Tensor& out) const {
  const std::span<float> result = out.values<float>();
  // A table of positions is computed here for each new size. Floats hold bytes and their differences exactly.
  if (size_of(in.dtype(0)) == 1) {
    Cast::evaluate(in, out);
    return for_each_element(in, axis, [result](int64_t i, float scale, int64_t zero_point) {
      result[i] = (result[i] - static_cast<float>(zero_point)) * scale;
    });
  }
  for_each_element(in, axis, [&](int64_t i, float scale, int64_t zero_point) {
    result[i] = static_cast<float>(read_integer(in[0], i) - zero_point) * scale;
  });
}

}  // namespace halfpixel
