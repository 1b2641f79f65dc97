#include "graph/lineage.hpp"

#include <algorithm>

#include "graph/control_flow.hpp"
#include "ops/attention.hpp"
#include "ops/fused.hpp"
#include "ops/normalize.hpp"
#include "ops/products.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"

namespace halfpixel {

void Lineage::add(const Graph& graph) {
  if (nodes_.empty()) nodes_.reserve(graph.nodes.size());
  std::vector<decltype(nodes_)::value_type*> entries;  // By node.
  entries.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    auto& [name, own] = *entries.emplace_back(&*nodes_.try_emplace(node.name).first);
    own.multiplies |= ProductView(node.op).is_product();
    for (const ValueId id : node.inputs) {
      if (id == kAbsent || graph.producer(id) == nullptr) continue;
      auto& [earlier_name, earlier] = *entries[graph.values[id].producer];
      if (&earlier == &own) continue;
      own.producers.push_back(&earlier_name);
      earlier.readers.push_back(&name);
    }
    if (const auto* loop = node.op.as<Loop>()) add(*loop->body);
    if (const auto* choice = node.op.as<If>()) {
      add(*choice->when_true);
      add(*choice->when_false);
    }
  }
  std::vector<bool> feeds_product(graph.values.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const bool reaches = std::ranges::any_of(node.outputs, [&](ValueId id) -> bool { return feeds_product[id]; });
    const bool multiplies = entries[i]->second.multiplies && ProductView(node.op).is_product();
    entries[i]->second.reaches_product |= multiplies && reaches;
    for (const ValueId id : node.inputs) {
      if (id != kAbsent && (reaches || multiplies || is_control_flow(node.op))) feeds_product[id] = true;
    }
  }
}

// Finds the nearest nodes that are present. No product is fused into another, so the search never passes one.
void Lineage::follow(const std::string& name, Links FileNode::* links, const NodeNames& present,
                     NodeNames& found) const {
  std::vector<const std::string*> pending = nodes_.at(name).*links;
  std::set<const std::string*> seen;
  while (!pending.empty()) {
    const std::string* next = pending.back();
    pending.pop_back();
    if (!seen.insert(next).second) continue;
    const FileNode& node = nodes_.at(*next);
    if (present.contains(*next)) {
      found.insert(*next);
    } else if (!node.multiplies) {
      pending.insert(pending.end(), (node.*links).begin(), (node.*links).end());
    }
  }
}

// A node that has gone is in the epilogue or the weights of an earlier one, or is a part of a later attention or
// normalisation.
NodeNames Lineage::heirs(std::span<const std::string> names, const Graph& graph) const {
  if (names.empty()) return {};
  NodeNames present;
  NodeNames composite;
  for (const Node& node : graph.nodes) {
    if (!node.op.is<Reshape, Transpose>()) present.insert(node.name);
    if (head_of(node.op).is<Attention, Normalize>()) composite.insert(node.name);
  }
  NodeNames found(names.begin(), names.end());
  for (const std::string& name : names) {
    if (present.contains(name) || !has(name)) continue;
    NodeNames later;
    follow(name, &FileNode::readers, present, later);
    std::erase_if(later, [&](const std::string& reader) { return !composite.contains(reader); });
    found.merge(later);
    if (!nodes_.at(name).multiplies) follow(name, &FileNode::producers, present, found);
  }
  return found;
}

}  // namespace halfpixel
