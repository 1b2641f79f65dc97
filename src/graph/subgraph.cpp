#include "graph/subgraph.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "graph/rewriter.hpp"

namespace halfpixel {

Subgraph extract_subgraph(const Graph& graph, std::span<const int32_t> nodes, ValueIds outputs) {
  Subgraph part;
  Rewriter rewriter(graph, graph.specialized, Rewriter::Extent::kPart);
  std::set<ValueId> taken;
  const auto take_inputs = [&](const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (id == kAbsent || graph.constant(id) != nullptr || graph.follows_from_sizes(id)) continue;
      if (std::ranges::binary_search(nodes, graph.values[id].producer) || !taken.insert(id).second) continue;
      part.inputs.push_back(id);
      rewriter.bind(id, rewriter.builder().input_of_dims(graph.dtype(id), graph.dims(id)));
    }
  };
  for (const int32_t index : nodes) {
    take_inputs(graph.nodes[index].inputs);
    rewriter.copy(graph.nodes[index]);
  }
  take_inputs(outputs);
  ValueIds results = rewriter[outputs];
  part.graph = std::move(rewriter.builder()).finish(std::move(results));
  part.outputs = std::move(outputs);
  return part;
}

ValueIds values_leaving(const Graph& graph, const Uses& uses, std::span<const int32_t> nodes) {
  std::map<ValueId, int32_t> reads_within;
  for (const int32_t index : nodes) {
    for (const ValueId id : graph.nodes[index].inputs) ++reads_within[id];
  }
  ValueIds leaving;
  for (const int32_t index : nodes) {
    for (const ValueId id : graph.nodes[index].outputs) {
      if (uses.count(id) > reads_within[id]) leaving.push_back(id);
    }
  }
  return leaving;
}

}  // namespace halfpixel
