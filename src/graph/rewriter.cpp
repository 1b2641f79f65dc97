#include "graph/rewriter.hpp"

#include "halfpixel/error.hpp"

namespace halfpixel {

Rewriter::Rewriter(const Graph& source, bool specialized, Extent extent) : source_(source), builder_(specialized) {
  builder_.continue_from(source);
  if (extent == Extent::kPart) return;
  builder_.reserve(source.nodes.size(), source.values.size());
  new_ids_.resize(source.values.size(), kAbsent);
}

Rewriter::Rewriter(const Graph& source) : Rewriter(source, source.specialized) {
  for (const ValueId id : source.inputs) bind(id, builder_.input_of_dims(source.dtype(id), source.dims(id)));
}

ValueId& Rewriter::new_id(ValueId old) {
  return new_ids_.empty() ? new_ids_of_part_.try_emplace(old, kAbsent).first->second : new_ids_[old];
}

ValueId Rewriter::operator[](ValueId old) {
  if (old == kAbsent) return kAbsent;
  ValueId& id = new_id(old);
  if (id != kAbsent) return id;
  const Value& value = source_.values[old];
  id = source_.follows_from_sizes(old) ? builder_.from_sizes(value.slot) : builder_.constant(value.constant);
  return id;
}

ValueIds Rewriter::operator[](const ValueIds& old) {
  ValueIds ids = old;
  for (ValueId& id : ids) id = (*this)[id];
  return ids;
}

void Rewriter::copy(const Node& node) {
  ValueIds inputs = (*this)[node.inputs];
  builder_.set_name(node.name);
  const Node* repeated = builder_.repeat(source_, node, inputs);
  if (repeated == nullptr) return replace(node, node.op, std::move(inputs));
  for (size_t i = 0; i < node.outputs.size(); ++i) bind(node.outputs[i], repeated->outputs[i]);
}

void Rewriter::replace(const Node& node, const Op& op, ValueIds inputs) {
  builder_.set_name(node.name);
  try {
    const ValueIds outputs = builder_.add_node(op, std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) bind(node.outputs[i], outputs[i]);
  } catch (const Error& error) {
    throw error.within(describe_node(node.name, op.name()));
  }
}

Graph Rewriter::finish() && {
  ValueIds outputs = (*this)[source_.outputs];
  return std::move(builder_).finish(std::move(outputs));
}

}  // namespace halfpixel
