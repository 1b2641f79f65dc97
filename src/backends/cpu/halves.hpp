// Which nodes compute in float16, on a processor that can.
//
// Converting costs about as much as a light layer, so tensors stay float16 from one convolution or matrix product to
// the next, through the pools, resizes, elementwise steps and shuffles between them. All else is float32:
// normalisations, softmax, attention, divisions, products of one pixel, a model's last products and whatever follows
// them, which is where boxes and coordinates are decoded.
#pragma once

#include <vector>

#include "backends/cpu/rounding.hpp"
#include "graph/graph.hpp"
#include "kernels/machine.hpp"

namespace halfpixel::cpu {

// By node, for a graph whose nodes are fused. It is a leave, not an order: a step that cannot use it reads and writes
// float32, and the lowering converts.
std::vector<bool> nodes_in_halves(const Graph& graph, const Machine& machine, const Rounding& rounding);

// Whether the node would be float16 if it lay between two products that are.
bool can_carry_halves(const Graph& graph, const Node& node);

}  // namespace halfpixel::cpu
