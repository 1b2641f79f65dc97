#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/conv.hpp"
#include "support/random_graph.hpp"

namespace halfpixel::test {

using Pass = std::function<Graph(Graph)>;
using Names = std::vector<std::string>;

inline const Window kSameSize{.padding = Window::Padding::kSameUpper};

// Finishes the graph and returns what the pass makes of it. Fails the test unless the reference backend gives the same
// answer for both.
Graph checked(const Pass& pass, RandomGraph& g, const std::vector<ValueId>& outputs, double tolerance = 1e-5);
// Calls body(g) for each seed, until the test fails.
void for_each_seed(int seeds, const std::function<void(RandomGraph&)>& body, bool specialized = true);

Graph specialized_for(const Graph& graph, const std::vector<Tensor>& inputs);

// The operators' names, in order.
Names operators(const Graph& graph);
int64_t count(const Graph& graph, std::string_view op);

// A channels-last layer on a channels-first value, between transposes, as an importer adds it.
ValueId channels_first_layer(RandomGraph& g, ValueId x, const std::function<ValueId(ValueId)>& layer);

}  // namespace halfpixel::test
