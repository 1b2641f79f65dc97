// The sums of integer weights, with which an input's zero point is taken out of a product.
#pragma once

#include <span>

#include "backends/cpu/steps/products/conv.hpp"

namespace halfpixel::cpu {

// The sum of each output's centred weights, and then the least and the greatest of them all.
Tensor survey(const Tensor& resident, const ProductLayer& layer);

// to = bias - zero_point * weight_sums. It wraps, as the kernels' sums do.
void cancel_zero_point(std::span<const int32_t> bias, int32_t zero_point, const int32_t* weight_sums, int32_t* to);

}  // namespace halfpixel::cpu
