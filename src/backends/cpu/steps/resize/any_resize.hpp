#pragma once

#include "backends/cpu/lowering.hpp"

namespace halfpixel::cpu {

// For a Resize that the kernels for float32 and for bytes decline. False if this does too.
bool lower_any_resize(Lowering& lowering, const Node& node);

}  // namespace halfpixel::cpu
