// When a language model decodes, the length of its past changes with every token, and yet only its attention sees that.
// So where most nodes have the same shapes for every size, those are set apart and lowered once. What is left
// is the same in each layer, so it is bound for one layer and run for them all.
#pragma once

#include <functional>
#include <memory>

#include "backend/host.hpp"

namespace halfpixel {

// Calls `prepare` on the graph itself or, if that pays, on each of its parts.
std::unique_ptr<PreparedGraph> with_fixed_parts_apart(
    Graph graph, const std::function<std::unique_ptr<PreparedGraph>(Graph)>& prepare);

}  // namespace halfpixel
