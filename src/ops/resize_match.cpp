#include "ops/resize_match.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/elements.hpp"
#include "core/text.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

constexpr float kWeightTolerance = 2e-6F;

bool same_table(const ResizeTable& a, const ResizeTable& b) {
  if (a.axis != b.axis || a.input != b.input || a.output != b.output || a.has_fill() || b.has_fill()) return false;
  if (a.indices == b.indices && a.weights == b.weights) return true;
  for (int64_t x = 0; x < a.output; ++x) {
    std::map<int32_t, float> excess;
    for (int64_t i = x * a.taps; i < (x + 1) * a.taps; ++i) excess[a.indices[i]] += a.weights[i];
    for (int64_t i = x * b.taps; i < (x + 1) * b.taps; ++i) excess[b.indices[i]] -= b.weights[i];
    if (std::ranges::any_of(excess, [](const auto& cell) { return std::abs(cell.second) > kWeightTolerance; })) {
      return false;
    }
  }
  return true;
}

template <class Enum>
std::string setting(std::string_view name, Enum value, std::initializer_list<std::string_view> words) {
  return text("{} {}", name, word_for(value, words));
}

}  // namespace

bool same_sampling(std::span<const ResizeTable> a, std::span<const ResizeTable> b) {
  return std::ranges::equal(a, b, same_table);
}

std::vector<ResizeTable> tables_between(const Resize& op, const TensorType& from, const Shape& to) {
  const Tensor sizes = list_tensor(permute(to, normalize_axes(op.axes, to.size())));
  const TensorType sizes_type = type_of(sizes);
  const Operand operands[] = {{&from}, {}, {&sizes_type, &sizes}};
  return resize_tables(op, Operands(operands));
}

std::vector<std::string> describe_settings(const Resize& op) {
  std::vector<std::string> settings = {
      setting("filter", op.filter, {"nearest", "linear", "cubic"}),
      setting("transform", op.transform,
              {"asymmetric", "half_pixel", "centre", "half_pixel_symmetric", "align_corners", "region"}),
      setting("step", op.step,
              {"from the scale", "from the sizes", "between corners", "from the scale, despite the sizes"}),
      setting("arithmetic", op.arithmetic, {"exact", "float32", "float32 with an offset", "fixed point", "rounded"})};
  if (op.filter == Resize::Filter::kNearest) {
    settings.push_back(setting(
        "rounding", op.tie,
        {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil", "floor unless shrinking", "floor(x + 0.499)"}));
    return settings;
  }
  settings.push_back(setting("antialias", op.antialias, {"off", "on"}));
  settings.push_back(setting("edge", op.edge, {"clamp", "exclude_outside", "truncate"}));
  if (op.filter == Resize::Filter::kCubic) settings.push_back(text("cubic_coeff_a {}", op.cubic_a));
  return settings;
}

}  // namespace halfpixel
