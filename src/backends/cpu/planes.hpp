// A layer that the passes have left between two transposes, because its neighbours have their channels first. Most
// pools, and shallow pointwise convolutions, can work on the planes as they lie, and then neither transpose is needed.
// A resize that enlarges can too, and then only its small input is transposed.
#pragma once

#include "graph/rewriter.hpp"

namespace halfpixel::cpu {

// Both take the transpose after the layer. Nothing else should read the layer.
bool can_stay_in_planes(const Graph& graph, const Node& node);
ValueId add_on_planes(Rewriter& rewriter, const Graph& graph, const Node& node);

}  // namespace halfpixel::cpu
