#include "backends/cpu/shared_lowering.hpp"

#include <algorithm>

#include "backends/cpu/halves.hpp"
#include "backends/cpu/subnormals.hpp"
#include "backends/cpu/views.hpp"

namespace halfpixel::cpu {
namespace {

std::shared_ptr<const std::vector<SharedLowering::Names>> names_of(const Graph& graph) {
  const auto names = std::make_shared<std::vector<SharedLowering::Names>>();
  names->reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) names->push_back({node.name, std::string(node.op.name())});
  return names;
}

}  // namespace

SharedLowering::SharedLowering(const Graph& graph, const Machine& machine, Rounding admitted)
    : names(names_of(graph)),
      is_put_off(nodes_behind_views(graph)),
      subnormals_show(where_subnormals_show(graph)),
      rounding(std::move(admitted)),
      in_halves(nodes_in_halves(graph, machine, rounding)),
      entries_(graph.nodes.size()) {
  const auto is_sized = [&](ValueId id) { return id != kAbsent && graph.follows_from_sizes(id); };
  for (const Node& node : graph.nodes) has_sized_operand_.push_back(std::ranges::any_of(node.inputs, is_sized));
}

std::shared_ptr<const void> SharedLowering::find(size_t node, uint64_t type) {
  const std::scoped_lock lock(mutex_);
  const auto entry = std::ranges::find(entries_[node], type, &Entry::type);
  return entry != entries_[node].end() ? entry->made : nullptr;
}

// Two threads may each have made one. They are alike, and both hold the weight cache's one copy of the weights.
std::shared_ptr<const void> SharedLowering::keep(size_t node, uint64_t type, std::shared_ptr<const void> made) {
  const std::scoped_lock lock(mutex_);
  if (!has_sized_operand_[node]) entries_[node].push_back({type, made});
  return made;
}

}  // namespace halfpixel::cpu
