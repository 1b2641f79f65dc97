// From a static graph to layers.
#pragma once

#include <map>
#include <string_view>

#include "graph/graph.hpp"
#include "micro/c_text.hpp"
#include "micro/program.hpp"
#include "micro/row_layout.hpp"
#include "micro/storage.hpp"
#include "micro/target.hpp"
#include "ops/quantization.hpp"
#include "ops/window.hpp"

namespace halfpixel::micro {

// Throws Error, listing every node that has no kernel.
Program lower(const Graph& graph, const Signature& signature, const Target& target);

// What hp_byte() and hp_element() take.
constexpr int32_t sign_of(DType dtype) {
  if (dtype == DType::kInt16) return 32768;
  return dtype == DType::kInt8 ? 128 : 0;
}

// Stands for a multiplier of 0 in hp_scale_down(). It too takes every number to 0.
inline constexpr HpMultiplier kVanishingMultiplier = {1 << 30, -32};

// Makes the layers of one node, which mostly has one. Whatever has no kernel throws an Error that says why.
class LayerBuilder {
 public:
  using Needs = std::function<Interval(int64_t row)>;

  LayerBuilder(const Graph& source, size_t index, const Target& chosen, Storage& storage, Program& program);

  const Graph& graph;
  const Node& node;
  const Target& target;
  const GraphOperands in;
  const TensorType& out;

  // Null if it is absent. It must not be computed.
  const Tensor* constant(size_t operand, std::string_view what) const;
  // Stores the elements in flash, and returns their name.
  std::string array(std::string_view role, Tensor elements);
  template <class T>
  std::string array(std::string_view role, const std::vector<T>& elements) {
    return array(role, Tensor::from({std::ssize(elements)}, elements));
  }

  // HpPackedTable, for 65,536 integers.
  Fields packed_table(const Tensor& table);

  const Storage& storage() const { return storage_; }
  const Place& place(ValueId id) const { return storage_.place(id); }
  int64_t written_row_bytes(size_t operand) const { return storage_.written_row_bytes(node.inputs[operand]); }

  // Adds an operand of so many rows. `needs` gives those that a row of the output reads.
  Input& read(size_t operand, int64_t rows, Needs needs);
  Input& read(const Place& from, const TensorType& type, int64_t rows, Needs needs);
  // Each row of the output reads the same row of the operand.
  Input& read_in_step(size_t operand, int64_t rows);
  Input& read_bytes(size_t operand, Needs needs);
  void may_read_past_the_end(int64_t bytes);
  // For a layer that has a slower kernel with less scratch space: whether to take it.
  bool wants_lean_form();

  // A layer writes the node's first output, unless one of these comes before its call().
  void write_output(size_t output);
  void write_temporary(const TensorType& type);
  // Makes the layer cumulative, with so many bytes, which begin with the output.
  void accumulate(int64_t bytes);

  // If each (operand, output) is a variable and its next value that no other node reads, leaves it to the kernel to
  // update them where they lie, and returns true.
  bool update_in_place(std::initializer_list<std::pair<size_t, size_t>> variables);

  // Ends a layer, and returns where its result is.
  Place call(std::string kernel, std::string parameters, const Fields& fields, int64_t rows, int64_t scratch_bytes = 0);
  // Copies another output of the node from a cumulative layer's result, if anything reads it.
  void unpack(size_t output, const Place& from, int64_t start);

 private:
  size_t index_;
  Storage& storage_;
  Program& program_;
  Layer layer_;
  ValueId written_;
  TensorType written_type_;
};

// A window over [images, down, across, channels].
struct Slide {
  Slide(const Window& window, const Shape& input, const Shape& kernel);
  // So many pixels, a row each.
  explicit Slide(int64_t pixels) : images(pixels) {}

  int64_t rows() const { return images * down.output; }
  int64_t taps() const { return down.kernel * across.kernel; }
  void check() const;  // Throws Error if it reaches too far.
  Fields fields() const;
  Input& read(LayerBuilder& layer) const;

  int64_t images;
  WindowAxis down;
  WindowAxis across;
};

// Each returns false if the node is of another family.
bool lower_product(LayerBuilder& layer);
bool lower_elementwise(LayerBuilder& layer);
bool lower_reduction(LayerBuilder& layer);
bool lower_movement(LayerBuilder& layer);
bool lower_interpolation(LayerBuilder& layer);
bool lower_recurrent(LayerBuilder& layer);
bool lower_detection(LayerBuilder& layer);

// Whether the node only turns a detector's scores into floats, which suppression can read from the bytes instead.
bool is_left_to_suppression(const Graph& graph, const Storage& storage, const Node& node);
// Whether the node is the product of an LSTM's input, which that kernel can compute a few sums at a time.
bool is_left_to_lstm(const Graph& graph, const Storage& storage, const Node& node);

}  // namespace halfpixel::micro
