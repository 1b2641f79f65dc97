#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/limits.hpp"
#include "core/small_vector.hpp"
#include "graph/size_program.hpp"
#include "ops/op.hpp"

namespace halfpixel {

using ValueId = int32_t;
// Stands for an optional operand that is not given.
inline constexpr ValueId kAbsent = -1;
using ValueIds = SmallVector<ValueId, 6>;

struct Value {
  TensorType type;
  Tensor constant;        // False unless the elements are known.
  int32_t producer = -1;  // An index into Graph::nodes; -1 for an input or a constant.
  // In the graph's size program, if the shape varies or the elements follow from the sizes. A value of the second kind
  // has no producer, and becomes a constant when the graph is bound.
  Slot slot = kNoSlot;
};

struct Node {
  std::string name;  // Of the file's node that it came from; several may share one.
  Op op;
  ValueIds inputs;
  ValueIds outputs;

  ValueId input(size_t i) const { return i < inputs.size() ? inputs[i] : kAbsent; }
};

// Only Builder makes one, so every node has passed its shape rule, comes after its operands, and is needed.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;
  ValueIds inputs;
  ValueIds outputs;  // May repeat a value, or name an input or a constant.
  // Every known dimension is final. Until then even a known one may change, since some formats let callers resize an
  // input, and no rewrite may depend on one.
  bool specialized = false;
  // Only a specialised graph in which sizes vary has one, which it shares with its rewrites. Those sizes are kUnknown.
  std::shared_ptr<SizeProgram> sizes = {};
  // The model may be run on other sizes than this graph has, and they will share its packed weights.
  bool has_open_sizes = false;
  // A Dequantize of constants is still a node, so that fuse_quantized finds the weights as integers.
  bool keeps_dequantize = false;
  // What is left of the limit on folded constants, in bytes. It passes from a graph to its rewrites.
  int64_t folding_allowance = limit(Limit::kFoldedBytes);

  const TensorType& type(ValueId id) const { return values[id].type; }
  const Shape& shape(ValueId id) const { return values[id].type.shape; }
  // The shape, with a negative number of its own for each size that varies. So equal numbers mean equal lengths,
  // whatever the inputs. Only for a specialised graph.
  const Shape& dims(ValueId id) const { return values[id].slot == kNoSlot ? shape(id) : sizes->dims(values[id].slot); }
  DType dtype(ValueId id) const { return values[id].type.dtype; }
  // Null if the value is absent or not a constant.
  const Tensor* constant(ValueId id) const {
    return id != kAbsent && values[id].constant ? &values[id].constant : nullptr;
  }
  const Node* producer(ValueId id) const { return values[id].producer < 0 ? nullptr : &nodes[values[id].producer]; }

  bool follows_from_sizes(ValueId id) const {
    return id != kAbsent && values[id].slot != kNoSlot && sizes->has_value(values[id].slot);
  }
  bool has_varying(const ValueIds& ids) const;
  // The slot for any value, or for its type alone.
  Slot slot_for(ValueId id, bool with_elements) const;
};

// Some of a graph's values as Operands. It lasts until the graph changes.
class GraphOperands {
 public:
  GraphOperands(const Graph& graph, const ValueIds& ids);
  GraphOperands(const GraphOperands&) = delete;
  GraphOperands& operator=(const GraphOperands&) = delete;

  operator const Operands&() const { return operands_; }  // NOLINT(google-explicit-constructor)
  const Operands* operator->() const { return &operands_; }

 private:
  OperandList list_;
  Operands operands_;
};

// Who reads each value.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  // Reads by nodes, plus appearances among the graph's outputs.
  int32_t count(ValueId id) const { return counts_[id]; }
  // The node that reads the value, if that is its one use.
  const Node* only_reader(ValueId id) const { return counts_[id] == 1 ? readers_[id] : nullptr; }

 private:
  std::vector<int32_t> counts_;
  std::vector<const Node*> readers_;
};

// As in: node "up/shuffle" (DepthToSpace)
std::string describe_node(std::string_view name, std::string_view op);
int64_t multiply_adds(const Graph& graph, const Node& node);
// One line a node.
std::string dump(const Graph& graph);

}  // namespace halfpixel
