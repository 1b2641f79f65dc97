// What passes and backends do with a graph in which sizes vary. size_program.hpp gives the idea. Each of these also
// takes a graph in which none does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace halfpixel {

// What `measure` gives for these values, if a pass may rely on that for every size that the graph will be used for.
// It sees their shapes, and the elements of those that are known. Equal names must stand for equal measures.
std::optional<Shape> assume(const Graph& graph, const std::string& name, const ValueIds& ids, const Measure& measure);

// Whether the elements are there once the sizes are: it is absent, constant, or follows from them.
bool is_known(const Graph& graph, ValueId id);

// The shape for the inputs that the graph is first wanted for. It is a guide to what pays, never to what is right.
const Shape& typical_shape(const Graph& graph, ValueId id);

// Fills in each shape that varies, and makes a constant of each value that follows from the sizes.
void bind_sizes(Graph& graph, const SlotValues& values);

}  // namespace halfpixel
