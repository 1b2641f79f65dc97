// Which convolutions and matrix products float16 can hold.
#include <algorithm>
#include <cmath>

#include "backends/cpu/steps/products/conv.hpp"

namespace halfpixel::cpu {
namespace {

// It is NaN if any weight is.
Tensor largest_magnitude(const Tensor& resident) {
  uint32_t largest = 0;
  for (const float weight : resident.values<float>())
    largest = std::max(largest, std::bit_cast<uint32_t>(std::abs(weight)));
  return Tensor::from({}, std::vector{std::bit_cast<float>(largest)});
}

struct Verdict {
  bool fits;
};

// Under 2^-14 float16 has fewer bits, so the largest weight must be above that. Winograd's method makes weights
// somewhat larger.
bool has_weights_in_range(Lowering& lowering, const ProductLayer& layer) {
  const float largest = lowering.weights.derive(layer.weights, "largest", largest_magnitude).values<float>()[0];
  return largest >= 0x1p-12F && largest <= 0x1p13F && (!layer.bias || fits_in_half(layer.bias.values<float>()));
}

}  // namespace

FloatFormat product_format(Lowering& lowering, const Node& node, const ConvShape& shape) {
  // Two levels of float16 sums hold no more.
  constexpr int64_t kMostDepth = 8192;
  const FloatFormat format = lowering.format_for(node);
  if (!format.is_half() || !has_constant_weights(node) || shape.depth() > kMostDepth || shape.mixes_frames()) return {};
  if (shape.groups > 1 && !shape.is_depthwise() && !format.can_start_at(shape.group_outputs())) return {};
  const auto judge = [&] {
    const ProductLayer layer = describe_layer(lowering.graph, node, shape);
    return Verdict{!is_small_head(lowering, node, layer) && has_weights_in_range(lowering, layer)};
  };
  return lowering.once(node, judge)->fits ? format : FloatFormat();
}

}  // namespace halfpixel::cpu
