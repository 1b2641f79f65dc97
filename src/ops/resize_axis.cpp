#include "ops/resize_axis.hpp"

#include <algorithm>
#include <cmath>

namespace halfpixel {
namespace {

using Transform = Resize::Transform;

Fraction corner_step(const ResizeAxis& axis) {
  if (axis.output == 1) return {0, 1};
  return {static_cast<double>(axis.input - 1), static_cast<double>(axis.output - 1)};
}

double exact_coordinate(Transform transform, const ResizeAxis& axis, Fraction step, double x) {
  const auto last = static_cast<double>(axis.input - 1);
  const auto half_steps = [&](double count) { return count * step.numerator / (2 * step.denominator); };
  switch (transform) {
    case Transform::kAsymmetric:
    case Transform::kAlignCorners: return half_steps(2 * x);
    case Transform::kHalfPixel: return half_steps(2 * x + 1) - 0.5;
    case Transform::kCentre: return half_steps(2 * x + 1);
    case Transform::kSymmetric: return last / 2 + half_steps(2 * x + 1 - static_cast<double>(axis.output));
    case Transform::kRegion:
      if (axis.output == 1) return (axis.region_start + axis.region_end) * last / 2;
      return axis.region_start * last + (axis.region_end - axis.region_start) * half_steps(2 * x);
  }
  __builtin_unreachable();
}

// The transforms for which some owner's float32 formula is the definition.
float float_coordinate(Transform transform, float step, float x) {
  if (transform == Transform::kHalfPixel) return (x + 0.5F) * step - 0.5F;
  return transform == Transform::kCentre ? (x + 0.5F) * step : x * step;
}

double fixed_coordinate(Transform transform, Fraction step, double x) {
  const double units = std::floor((1024 * step.numerator + std::floor(step.denominator / 2)) / step.denominator);
  return (x * units + (transform == Transform::kHalfPixel ? std::floor(units / 2) - 512 : 0)) / 1024;
}

double coordinate(const Resize& op, const ResizeAxis& axis, int64_t x) {
  const bool uses_corners = op.transform == Transform::kAlignCorners || op.transform == Transform::kRegion ||
                            (op.step == Resize::Step::kCorners && axis.output > 1);
  Fraction step = uses_corners ? corner_step(axis) : axis.step;
  if (axis.output == 1 && op.unit_axis == Resize::UnitAxis::kOrigin) return 0;
  if (axis.output == 1 && op.unit_axis == Resize::UnitAxis::kZeroStep) step = {0, 1};
  const auto rounded_step = static_cast<float>(step.value());
  switch (op.arithmetic) {
    case Resize::Arithmetic::kExact: return exact_coordinate(op.transform, axis, step, static_cast<double>(x));
    case Resize::Arithmetic::kFixed10: return fixed_coordinate(op.transform, step, static_cast<double>(x));
    case Resize::Arithmetic::kRoundedFloat:
    case Resize::Arithmetic::kMultiply: return float_coordinate(op.transform, rounded_step, static_cast<float>(x));
    case Resize::Arithmetic::kOffset:
      return static_cast<float>(x) * rounded_step + float_coordinate(op.transform, rounded_step, 0);
  }
  __builtin_unreachable();
}

double nearest(Resize::Tie tie, double c, bool is_shrinking) {
  switch (tie) {
    case Resize::Tie::kFloor: return std::floor(c);
    case Resize::Tie::kCeil: return std::ceil(c);
    case Resize::Tie::kHalfDown: return std::ceil(c - 0.5);
    case Resize::Tie::kHalfUp: return std::floor(c + 0.5);
    case Resize::Tie::kFloorUnlessShrinking: return is_shrinking ? std::ceil(c) : std::floor(c);
    case Resize::Tie::kNearHalfDown: return std::floor(static_cast<float>(c) + 0.499F);
  }
  __builtin_unreachable();
}

// The triangle, or Keys' cubic, at distance d >= 0.
double filter_weight(const Resize& op, double d) {
  if (op.filter == Resize::Filter::kLinear) return std::max(1 - d, 0.0);
  const double a = op.cubic_a;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

void append_float_taps(double c, ResizeTable& table) {
  const auto inside = [&](double cell) { return std::clamp(cell, 0.0, static_cast<double>(table.input - 1)); };
  const auto share = static_cast<float>(c - inside(std::floor(c)));
  for (const double cell : {std::floor(c), std::ceil(c)}) table.indices.push_back(static_cast<int32_t>(inside(cell)));
  table.weights.insert(table.weights.end(), {1 - share, share});
}

}  // namespace

Fraction step_of_factor(float factor, Resize::Arithmetic arithmetic) {
  if (arithmetic == Resize::Arithmetic::kExact) {
    // The convergents p/q of the factor's continued fraction, while they are simple enough to have been meant.
    constexpr double kMaxDenominator = 4096;
    Fraction previous{1, 0};
    Fraction current{std::floor(factor), 1};
    for (double rest = factor - current.numerator; current.denominator <= kMaxDenominator;) {
      if (static_cast<float>(current.value()) == factor) return {current.denominator, current.numerator};
      const double term = std::floor(1 / rest);
      rest = 1 / rest - term;
      previous = std::exchange(
          current, {term * current.numerator + previous.numerator, term * current.denominator + previous.denominator});
    }
  }
  return {1, factor};
}

ResizeTable make_table(const Resize& op, const ResizeAxis& axis) {
  const bool is_nearest = op.filter == Resize::Filter::kNearest;
  const double stretch = op.antialias ? std::max(axis.step.value(), 1.0) : 1;
  const double reach = std::ceil((op.filter == Resize::Filter::kCubic ? 2 : 1) * stretch);
  const auto last = static_cast<double>(axis.input - 1);

  ResizeTable table;
  table.input = axis.input;
  table.output = axis.output;
  table.taps = is_nearest ? 1 : 2 * static_cast<int64_t>(reach);
  std::vector<double> weights(table.taps);
  for (int64_t x = 0; x < axis.output; ++x) {
    double c = coordinate(op, axis, x);
    const bool is_outside = op.transform == Transform::kRegion && (c < 0 || c > last);
    table.outside.push_back(is_outside);
    if (is_outside) c = 0;
    if (op.arithmetic == Resize::Arithmetic::kRoundedFloat) {
      append_float_taps(c, table);
      continue;
    }
    if (op.edge == Resize::Edge::kTruncate && c < 0) c += 1;
    const double first = is_nearest ? nearest(op.tie, c, axis.step.value() > 1) : std::floor(c) - reach + 1;
    double total = 0;
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      const double cell = first + static_cast<double>(tap);
      const bool is_dropped = op.edge == Resize::Edge::kExclude && (cell < 0 || cell > last);
      total += weights[tap] = is_nearest ? 1 : is_dropped ? 0 : filter_weight(op, std::abs(cell - c) / stretch);
      table.indices.push_back(static_cast<int32_t>(std::clamp(cell, 0.0, last)));
    }
    for (const double weight : weights) table.weights.push_back(static_cast<float>(total == 0 ? 0 : weight / total));
  }
  return table;
}

}  // namespace halfpixel
