#pragma once

#include <memory>

#include "backends/cpu/lowering.hpp"
#include "backends/cpu/steps/products/conv_shape.hpp"
#include "ops/pool.hpp"

namespace halfpixel::cpu {

bool suits_flat_pool(const ConvShape& shape);
std::unique_ptr<Step> make_flat_pool(Lowering& lowering, const Node& node, const ConvShape& shape);

}  // namespace halfpixel::cpu
