#pragma once

#include "backends/cpu/lowering.hpp"

namespace halfpixel::cpu {

// The nodes of wide_products.hpp and dynamic_range.hpp, an ArgMaxPool, and a MatMul or a Pool of neither float32 nor
// bytes. False for any other.
bool lower_wide(Lowering& lowering, const Node& node);

bool lower_bytes_by_range(Lowering& lowering, const Node& node);
bool lower_arg_pool(Lowering& lowering, const Node& node);

}  // namespace halfpixel::cpu
