#include "backends/cpu/steps/products/importance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace halfpixel::cpu {
namespace {

// The weights are [any][channel][inner].
Tensor measure(std::span<const float> weights, int64_t channels, int64_t inner) {
  std::vector<double> sums(channels);
  const auto square = [](double weight) { return weight * weight; };
  for (size_t first = 0; first < weights.size(); first += channels * inner) {
    const float* from = &weights[first];
    for (double& sum : sums) {
      sum = std::transform_reduce(from, from + inner, sum, std::plus(), square);
      from += inner;
    }
  }
  Tensor importance = Tensor::uninitialized(DType::kFloat32, {channels});
  // Its reciprocal must be finite.
  const auto root = [](double sum) { return sum < 0x1p-250 ? 0 : static_cast<float>(std::sqrt(sum)); };
  std::ranges::transform(sums, importance.values<float>().begin(), root);
  return importance;
}

}  // namespace

Tensor channel_importance(WeightCache& cache, const ProductLayer& layer) {
  const int64_t inner = layer.outputs_vary_fastest ? layer.shape.outputs : 1;
  return cache.derive(layer.weights, "importance" + key_part({inner}), [&](const Tensor& resident) {
    return measure(resident.values<float>(), layer.shape.channels, inner);
  });
}

}  // namespace halfpixel::cpu
