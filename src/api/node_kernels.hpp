#pragma once

#include <span>

#include "halfpixel/inspect.hpp"

namespace halfpixel {

// Gives each node the kernels of the steps that were compiled from it. A backend rewrites its graph, and keeps only
// names, so a step goes to the nodes of its name and its first operator, or else to the first node of its name.
void name_kernels(std::span<const StepProfile> steps, std::span<NodeInfo> nodes);

}  // namespace halfpixel
