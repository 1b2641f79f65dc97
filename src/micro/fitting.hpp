// Lowers a graph, and plans its memory.
#pragma once

#include "graph/graph.hpp"
#include "micro/planner.hpp"
#include "micro/target.hpp"

namespace halfpixel::micro {

struct Fitted {
  Program program;
  MemoryPlan plan;
};

// The slower kernels that need less scratch space are used only if `ram` demands them.
Fitted fit(const Graph& graph, const Signature& signature, const Target& target, std::optional<size_t> ram);

}  // namespace halfpixel::micro
