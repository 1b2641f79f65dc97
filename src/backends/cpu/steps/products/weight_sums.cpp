#include "backends/cpu/steps/products/weight_sums.hpp"

#include <algorithm>

namespace halfpixel::cpu {

Tensor survey(const Tensor& resident, const ProductLayer& layer) {
  const int64_t outputs = layer.shape.outputs;
  const int64_t depth = layer.shape.depth();
  const uint8_t flip = layer.flip();
  const auto* weights = reinterpret_cast<const uint8_t*>(resident.data());
  Tensor result(DType::kInt32, {outputs + 2});
  int32_t* numbers = result.values<int32_t>().data();
  // A few outputs at a time, so that the compiler can vectorise along whichever axis is consecutive.
  constexpr int64_t kMost = 1024;
  for (int64_t first = 0; first < outputs; first += kMost) {
    const int64_t count = std::min(kMost, outputs - first);
    uint32_t sums[kMost] = {};  // They wrap, as the kernels' do.
    uint8_t least[kMost];
    uint8_t most[kMost] = {};
    std::ranges::fill(least, UINT8_MAX);
    const auto take = [flip](uint8_t stored, uint32_t& sum, uint8_t& low, uint8_t& high) {
      const uint8_t weight = stored ^ flip;
      sum += weight;
      low = std::min(low, weight);
      high = std::max(high, weight);
    };
    for (int64_t k = 0; layer.outputs_vary_fastest && k < depth; ++k) {
      const uint8_t* row = weights + k * outputs + first;
      for (int64_t n = 0; n < count; ++n) take(row[n], sums[n], least[n], most[n]);
    }
    for (int64_t n = 0; !layer.outputs_vary_fastest && n < count; ++n) {
      const uint8_t* row = weights + (first + n) * depth;
      uint32_t sum = 0;
      uint8_t low = UINT8_MAX;
      uint8_t high = 0;
      for (int64_t k = 0; k < depth; ++k) take(row[k], sum, low, high);
      sums[n] = sum;
      least[n] = low;
      most[n] = high;
    }
    for (int64_t n = 0; n < count; ++n) {
      const int32_t zero_point = layer.zero_points[first + n];
      numbers[first + n] = static_cast<int32_t>(sums[n] - depth * zero_point);
      numbers[outputs] = std::min(numbers[outputs], least[n] - zero_point);
      numbers[outputs + 1] = std::max(numbers[outputs + 1], most[n] - zero_point);
    }
  }
  return result;
}

void cancel_zero_point(std::span<const int32_t> bias, int32_t zero_point, const int32_t* weight_sums, int32_t* to) {
  const auto factor = static_cast<uint32_t>(zero_point);
  for (size_t i = 0; i < bias.size(); ++i)
    to[i] = static_cast<int32_t>(static_cast<uint32_t>(bias[i]) - factor * static_cast<uint32_t>(weight_sums[i]));
}

}  // namespace halfpixel::cpu
