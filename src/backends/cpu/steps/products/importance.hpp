#pragma once

#include "backends/cpu/steps/products/conv.hpp"

namespace halfpixel::cpu {

// For each input channel of a float layer of one group: the root of the sum of its squared weights.
Tensor channel_importance(WeightCache& cache, const ProductLayer& layer);

}  // namespace halfpixel::cpu
