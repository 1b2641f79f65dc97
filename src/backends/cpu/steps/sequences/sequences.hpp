// Each of these adds the step for a node, or returns false to leave it to the reference.
#pragma once

#include "backends/cpu/lowering.hpp"

namespace halfpixel::cpu {

bool lower_recurrent(Lowering& lowering, const Node& node);
bool lower_integer_lstm(Lowering& lowering, const Node& node);
bool lower_integer_svdf(Lowering& lowering, const Node& node);
bool lower_fourier(Lowering& lowering, const Node& node);

}  // namespace halfpixel::cpu
