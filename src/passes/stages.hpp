#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace halfpixel {

// A part of a graph whose shapes follow from the shapes of its inputs and the values of some of them.
struct Stage {
  Graph graph;
  // The whole graph's values that it takes and gives. The last stage gives the whole graph's outputs.
  ValueIds inputs;
  ValueIds outputs;
  std::vector<bool> decides_shapes;  // For each input, whether a shape depends on its value.

  // The If or Loop that is the stage's one node, or null. The last stage is never such a one.
  const Node* control_flow() const;
};

// One stage, unless there is control flow or a shape depends on data: then what computes that data must run before the
// rest can be compiled.
std::vector<Stage> split_stages(Graph graph);

}  // namespace halfpixel
