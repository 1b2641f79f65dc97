#include "graph/sizes.hpp"

#include <algorithm>

namespace halfpixel {

std::optional<Shape> assume(const Graph& graph, const std::string& name, const ValueIds& ids, const Measure& measure) {
  if (!graph.has_varying(ids)) return measure(GraphOperands(graph, ids));
  Slots slots;
  for (const ValueId id : ids) slots.push_back(graph.slot_for(id, /*with_elements=*/true));
  return graph.sizes->assume(name, slots, measure);
}

bool is_known(const Graph& graph, ValueId id) {
  return id == kAbsent || graph.constant(id) != nullptr || graph.follows_from_sizes(id);
}

const Shape& typical_shape(const Graph& graph, ValueId id) {
  const Slot slot = graph.values[id].slot;
  return slot == kNoSlot ? graph.shape(id) : graph.sizes->example(slot).type.shape;
}

void bind_sizes(Graph& graph, const SlotValues& values) {
  for (Value& value : graph.values) {
    if (value.slot == kNoSlot) continue;
    value.type.shape = values[value.slot].type.shape;
    if (graph.sizes->has_value(value.slot)) value.constant = values[value.slot].value;
  }
}

}  // namespace halfpixel
