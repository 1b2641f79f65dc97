// Elementwise operators are limited by memory, so several in a row cost little more than one if their results stay in
// the cache. This pass makes each such run a Chain, whatever its types, and even if it reads a value twice.
#pragma once

#include <functional>

#include "graph/graph.hpp"
#include "ops/chain.hpp"

namespace halfpixel {

inline constexpr size_t kMaxChainOperands = 12;
inline constexpr size_t kMaxChainLinks = 32;

// Whether the node is a Chain, or could be a part of one.
bool is_elementwise(const Node& node);
// Such a node as a chain on the same operands.
Chain as_chain(const Node& node);

// For a specialised graph. A run in which `is_better_alone` holds for every node is left as it is.
Graph fuse_chains(Graph graph, const std::function<bool(const Graph&, const Node&)>& is_better_alone);

}  // namespace halfpixel
