// Where each value of a graph is kept.
//
// Most have a buffer, which the planner places. A variable of the model's state has a fixed place at the start of the
// arena. Its next value is written straight there if nothing needs the old one by then, and else copied at the end.
#pragma once

#include <optional>

#include "graph/graph.hpp"
#include "micro/program.hpp"

namespace halfpixel::micro {

// Throws Error if no kernel could hold it.
void check_bytes(const TensorType& type);
void check_tensor(const TensorType& type);

// Copies `bytes` from `start` on, as one row. It has yet to be given its output.
Layer copying_layer(std::string name, Input source, int64_t start, int64_t bytes);

class Storage {
 public:
  Storage(const Graph& graph, const Signature& signature, Program& program);

  // A Reshape of a computed value, or the like, which needs no layer.
  bool is_alias(const Node& node) const { return roots_[node.outputs[0]] != node.outputs[0]; }
  bool is_read(ValueId id) const { return readers_[roots_[id]] > 0; }
  bool has_one_reader(ValueId id) const { return readers_[roots_[id]] == 1; }
  // The bytes in each row of the layer that has written it, or 0.
  int64_t written_row_bytes(ValueId id) const;

  // An input that comes by rows gets its layer when it is first read, with the rows of that shape.
  void fetch(ValueId id);
  const Place& place(ValueId id) const { return places_[roots_[id]]; }
  // Appends a layer of the node with this index, and gives it room for a value, or with kAbsent for a temporary.
  Place append(Layer layer, size_t node, ValueId id);
  // Whether `before` is a variable that only one node reads, and `after` its next value, which no node reads.
  bool is_private_state(ValueId before, ValueId after) const;
  // That node makes the one into the other where it lies.
  void update_in_place(ValueId before, ValueId after) { places_[after] = place(before); }
  // After the last node: leaves the outputs in buffers, and the state ready for the next run.
  void finish();

 private:
  struct Update {
    ValueId before;
    ValueId after;
    int64_t offset;
  };

  BufferId add_buffer(int64_t bytes);
  Place push(Layer layer, std::optional<int64_t> state_offset);
  bool may_replace(const Update& update, const Layer& layer, size_t node) const;
  Place copy(ValueId id, const Place& from, std::optional<int64_t> state_offset);

  const Graph& graph_;
  Program& program_;
  std::vector<ValueId> roots_;  // Through any aliases. The next three go by these.
  std::vector<Place> places_;
  std::vector<int64_t> readers_;
  std::vector<size_t> last_read_;  // A node's index, or the number of nodes for what the graph gives.
  std::vector<Update> updates_;
  size_t inputs_;
};

}  // namespace halfpixel::micro
