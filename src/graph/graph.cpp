#include "graph/graph.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace halfpixel {
namespace {

OperandList operand_list(const Graph& graph, const ValueIds& ids) {
  OperandList list;
  for (const ValueId id : ids) list.push_back(id == kAbsent ? Operand{} : Operand{&graph.type(id), graph.constant(id)});
  return list;
}

std::string value_list(const Graph& graph, const ValueIds& ids) {
  std::vector<std::string> parts;
  parts.reserve(ids.size());
  for (const ValueId id : ids) {
    if (id == kAbsent) {
      parts.emplace_back("_");
    } else {
      const std::string label = graph.constant(id) != nullptr ? "constant" : text("%{}", id);
      parts.push_back(text("{} {}{}", label, graph.dtype(id), graph.shape(id)));
    }
  }
  return join(parts);
}

}  // namespace

bool Graph::has_varying(const ValueIds& ids) const {
  return sizes && std::ranges::any_of(ids, [&](ValueId id) { return id != kAbsent && values[id].slot != kNoSlot; });
}

Slot Graph::slot_for(ValueId id, bool with_elements) const {
  if (id == kAbsent) return kNoSlot;
  const Value& value = values[id];
  if (value.slot == kNoSlot) return sizes->fixed({value.type, with_elements ? value.constant : Tensor()});
  return with_elements || !follows_from_sizes(id) ? value.slot : sizes->of_dims(value.type.dtype, dims(id));
}

GraphOperands::GraphOperands(const Graph& graph, const ValueIds& ids)
    : list_(operand_list(graph, ids)), operands_(list_) {}

Uses::Uses(const Graph& graph) : counts_(graph.values.size()), readers_(graph.values.size()) {
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id == kAbsent) continue;
      ++counts_[id];
      readers_[id] = &node;
    }
  }
  for (const ValueId id : graph.outputs) ++counts_[id];
}

std::string describe_node(std::string_view name, std::string_view op) { return text("node {} ({})", quote(name), op); }

int64_t multiply_adds(const Graph& graph, const Node& node) {
  return node.op.multiply_adds(GraphOperands(graph, node.inputs), graph.shape(node.outputs[0]));
}

std::string dump(const Graph& graph) {
  std::string lines = text("inputs {}\n", value_list(graph, graph.inputs));
  for (const Node& node : graph.nodes) {
    lines += text("{} = {}({})  {}\n", value_list(graph, node.outputs), node.op.name(), value_list(graph, node.inputs),
                  quote(node.name));
  }
  return lines + text("outputs {}\n", value_list(graph, graph.outputs));
}

}  // namespace halfpixel
