#include "ops/quantize_by_range.hpp"

#include <algorithm>
#include <cmath>

#include "ops/axes.hpp"

namespace halfpixel {
namespace {

// std::round() without a call, for |x| < 2^31.
float round_away(float x) {
  constexpr float kJustBelowHalf = 0.49999997F;
  return static_cast<float>(static_cast<int32_t>(x + std::copysign(kJustBelowHalf, x)));
}

}  // namespace

// In this order of operands, NaN becomes the lowest step.
float QuantizeByRange::Grid::step(float x) const {
  return round_away(std::min(INT8_MAX - zero_point, std::max(lowest - zero_point, x * inverse)));
}

QuantizeByRange::Grid QuantizeByRange::fit(std::span<const float> values) const {
  float least = 0;
  float most = 0;
  for (const float value : values) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  return fit(least, most);
}

QuantizeByRange::Grid QuantizeByRange::fit(float least, float most) const {
  if (least == most) return {};
  if (symmetric) {
    const float reach = std::max(-least, most);
    return {reach / INT8_MAX, INT8_MAX / reach, 0, -INT8_MAX};
  }
  const double scale = static_cast<double>(most - least) / UINT8_MAX;
  const double below = -least / scale;
  const double above = most / scale;
  // The two differ only by rounding, which is less from the nearer end.
  const double zero_point = -INT8_MIN + below < INT8_MAX + above ? INT8_MIN + below : INT8_MAX - above;
  const auto narrow = static_cast<float>(scale);
  // An infinite range leaves it NaN.
  const double inside = std::min<double>(INT8_MAX, std::max<double>(INT8_MIN, std::round(zero_point)));
  return {narrow, 1 / narrow, static_cast<float>(inside)};
}

std::vector<TensorType> QuantizeByRange::infer(const Operands& in) const {
  in.expect_count(1);
  in.require_float32(0);
  Shape groups = in.shape(0);
  for (size_t i = normalize_axis(axis, groups.size()); i < groups.size(); ++i) groups[i] = 1;
  return {in.type(0), {DType::kFloat32, groups}};
}

void QuantizeByRange::evaluate(const Operands& in, std::span<Tensor> out) const {
  const std::span<float> scales = out[1].values<float>();
  const size_t length = in[0].size() / scales.size();
  for (size_t group = 0; group < scales.size(); ++group) {
    const std::span<const float> values = in[0].values<float>().subspan(group * length, length);
    const std::span<float> steps = out[0].values<float>().subspan(group * length, length);
    const Grid grid = fit(values);
    scales[group] = grid.scale;
    for (size_t i = 0; i < length; ++i) steps[i] = grid.step(values[i]);
  }
}

}  // namespace halfpixel
