// What every gather and scatter comes to: a nest of loops, in which each row of indices names a cell of x.
//
// The loops go through the dense tensor in order, which is a gather's result or a scatter's updates. The place in x,
// the scattered tensor, is the loops' own offset plus each index times its axis's stride.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/steps/movement/tiles.hpp"
#include "graph/graph.hpp"

namespace halfpixel::cpu {

struct Addressing {
  // The axes of x that a row of indices names.
  Shape lengths;
  Shape strides;
  // The node's own or, where those are only repeats of others, the others.
  ValueId indices = kAbsent;

  // The first axis is the cell, the last is the line, and the one before that has rows that share the line's indices.
  // A line's indices follow each other.
  TileAxes axes;
  std::vector<int32_t> line_places;  // The loops' offset for each cell of a whole line.
};

// The most cells in a line.
inline constexpr int64_t kMaxIndexedLine = 256;

Addressing addressing_of(const Graph& graph, const Node& node);

}  // namespace halfpixel::cpu
