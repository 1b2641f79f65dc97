#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace halfpixel {

// Some nodes of a graph, as a graph of their own.
struct Subgraph {
  Graph graph;
  // The whole graph's values that it takes and gives.
  ValueIds inputs;
  ValueIds outputs;
};

// `nodes` are ascending indices. Whatever they read or `outputs` names, and they do not make, is an input unless it is
// a constant.
Subgraph extract_subgraph(const Graph& graph, std::span<const int32_t> nodes, ValueIds outputs);

// What these nodes make that another node reads, or that is an output of the graph.
ValueIds values_leaving(const Graph& graph, const Uses& uses, std::span<const int32_t> nodes);

}  // namespace halfpixel
