#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/graph.hpp"

namespace halfpixel {

struct RankGuesses;

// Makes a Graph, checking each node against its shape rule and folding those whose operands are all constant.
// Its errors do not name the node: the caller knows what the file calls it.
class Builder {
 public:
  // In a specialised graph the shapes are final, so ShapeOf folds too.
  explicit Builder(bool specialized = false) { graph_.specialized = specialized; }

  // For a rewrite of `source`: folds on the same terms.
  void continue_from(const Graph& source);
  // Makes room for about so many.
  void reserve(size_t nodes, size_t values);
  // See Graph::sizes.
  void vary_sizes(std::shared_ptr<SizeProgram> sizes) { graph_.sizes = std::move(sizes); }
  // See Graph::has_open_sizes.
  void leave_sizes_open() { graph_.has_open_sizes = true; }
  // See Graph::keeps_dequantize.
  void keep_dequantize() { graph_.keeps_dequantize = true; }
  // The format lets no caller change a dimension that the file fixes, so formulas may rely on any that is known.
  void fix_dimensions() { has_fixed_dimensions_ = true; }
  bool has_fixed_dimensions() const { return has_fixed_dimensions_; }
  // An importer's builder needs these, which must outlive it.
  void guess_ranks_by(RankGuesses& guesses) { rank_guesses_ = &guesses; }
  RankGuesses& rank_guesses() const { return *rank_guesses_; }
  // A builder for the graph of an If or a Loop, on the same terms, and that graph once it is complete.
  Builder nested() const;
  Graph adopt(Builder nested, ValueIds outputs);

  ValueId input(const TensorType& type);
  ValueId constant(Tensor tensor);
  ValueId ints(const Shape& values);
  // These take dims, among which sizes may vary: an input of that shape, and an int64 list of them.
  ValueId input_of_dims(DType dtype, const Shape& dims);
  ValueId list_of_dims(const Shape& dims);
  // What a slot holds, with no producer: a value that follows from the sizes, which may turn out to be a constant.
  ValueId from_sizes(Slot slot);
  ValueId scalar(DType dtype, double value);

  // Names the nodes added from now on.
  void set_name(std::string_view name) { name_ = name; }
  const std::string& name() const { return name_; }
  // For an operator with one output.
  ValueId add(const Op& op, ValueIds inputs) { return add_node(op, std::move(inputs)).front(); }
  // The same, with the operator's handle and the list made here rather than at each of the many calls.
  template <Operator T>
  [[gnu::noinline]] ValueId add(T op, std::initializer_list<ValueId> inputs) {
    return add(Op(std::move(op)), ValueIds(inputs));
  }
  ValueIds add_node(const Op& op, ValueIds inputs);
  // Adds a node of another graph without applying its shape rule again. That is only for operands of the same types,
  // and the same constants; with any others it returns null. The result lasts until the next change.
  const Node* repeat(const Graph& source, const Node& node, ValueIds& inputs);

  // These return copies, which stay valid as the graph grows.
  DType dtype(ValueId id) const { return graph_.dtype(id); }
  Shape shape(ValueId id) const { return graph_.shape(id); }
  Shape dims(ValueId id) const { return graph_.dims(id); }
  size_t rank(ValueId id) const { return graph_.shape(id).size(); }
  // False unless the value is a constant.
  Tensor value(ValueId id) const { return id == kAbsent ? Tensor() : graph_.values[id].constant; }
  // What has been built so far. References into it last until the next change.
  const Graph& graph() const { return graph_; }

  // Drops every node and constant that the outputs do not need.
  Graph finish(ValueIds outputs) &&;

 private:
  ValueId add_value(Value value);
  Value value_in(Slot slot) const;
  Slot slot_for(ValueId id, bool with_elements);
  ValueIds add_varying(const Op& op, ValueIds inputs);
  bool can_fold(const Op& op) const;
  bool folds(const Op& op, const ValueIds& inputs) const;
  std::vector<Tensor> fold(const Op& op, const Operands& in, const std::vector<TensorType>& types);

  Graph graph_;
  // Lists of sizes are most of an exported transformer's values, and few of them differ. So each is added once.
  std::unordered_map<size_t, ValueId> lists_by_hash_;
  std::unordered_map<Slot, ValueId> sized_values_;
  std::unordered_map<ValueId, Slot> constants_slots_;
  std::string name_;
  RankGuesses* rank_guesses_ = nullptr;
  bool has_fixed_dimensions_ = false;
  bool is_rewrite_ = false;  // Then its constants have been counted already.
};

}  // namespace halfpixel
