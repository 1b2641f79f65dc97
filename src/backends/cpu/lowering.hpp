#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "backend/weight_cache.hpp"
#include "backends/cpu/channel_map.hpp"
#include "backends/cpu/float_format.hpp"
#include "backends/cpu/shared_lowering.hpp"
#include "backends/cpu/step.hpp"
#include "graph/graph.hpp"
#include "kernels/machine.hpp"

namespace halfpixel::cpu {

// A tensor's shape as a Buffer sees it. With fewer than four axes, each pixel is a row.
struct Extents {
  int64_t rows;
  int64_t width;
  int64_t channels;

  int64_t pixels() const { return rows * width; }
};
Extents extents_of(const Shape& shape);

// Turns a graph into a Program. The functions of steps/steps.hpp each lower one kind of node through it.
class Lowering {
 public:
  Lowering(const Graph& source, const Machine& target, WeightCache& cache, SharedLowering& shared);

  Program run() &&;

  // A port on a value that is ready. It may first add a step that copies the value into a form that suits the access.
  Port read(ValueId id, Access access, FloatFormat format = {});
  // A port on the first channels of a value, all the others being zeros. It avoids making those zeros.
  Port read_without_zeros(ValueId id, FloatFormat format);
  // Whether the value is one of the graph's inputs, whole, under any shape.
  bool is_callers_whole(ValueId id);
  Port write(ValueId id, Access access, FloatFormat format = {});
  // The same for an 8-bit value in the form that the kernels for bytes take, or for any other as it is. Both are dense.
  Port read_unsigned(ValueId id, Access access = kDense);
  Port write_unsigned(ValueId id);
  Port temporary(const TensorType& type, Access access, FloatFormat format = {});
  void bind(ValueId id, const Port& port);
  // Records how a port from write() or temporary() is also used.
  Port use(Port port, Access access);

  // Adds a step that computes `node`, with whatever was fused into it.
  void emit(std::unique_ptr<Step> step, const Node& node, std::string_view kernel);

  // Whether the caller lets the node compute in 16-bit floats.
  bool may_round(const Node& node) const { return shared_.rounding.admits(node); }
  bool is_last_product(const Node& node) const { return shared_.rounding.is_last_product(node); }

  // Whether the value goes on to a divisor, a logarithm or the like, which tells a faint number from zero.
  bool is_magnified(ValueId id) const { return shared_.subnormals_show[id]; }

  // The format that a step should use if it can, and the one that the value's maker should.
  FloatFormat format_for(const Node& node) const;
  FloatFormat format_of(ValueId id) const;

  // What make() gives, kept for the next input size. It may depend on the node's constants, and on no size that
  // varies. A node has one such thing of each type.
  template <class Make>
  auto once(const Node& node, const Make& make) {
    return shared_.once(index_of(node), make);
  }

  const Graph& graph;
  const Machine& machine;
  const ByteKernels bytes;
  WeightCache& weights;

 private:
  // A value is in a port, or known as a map, or both. One of int8 or float32 may be in a port of either form, or
  // both.
  struct Place {
    std::optional<Port> port;
    std::optional<Port> unsigned_port;
    std::optional<Port> half_port;
    std::optional<ChannelMap> map;

    bool is_in_memory() const { return port || half_port; }
  };

  size_t index_of(const Node& node) const { return &node - graph.nodes.data(); }
  void lower(const Node& node);
  void catch_up(ValueId id);
  bool lower_lazily(const Node& node);
  std::optional<ChannelMap> map_of(ValueId id) const;
  Port add_buffer(const TensorType& type, Buffer::Home home, FloatFormat format = {});
  Port locate(ValueId id);
  Port locate_half(ValueId id);
  Port materialize(ValueId id, FloatFormat format);
  Port add_constant(ValueId id, FloatFormat format);
  Port reshaped(Port port, const Shape& shape);
  bool is_whole(const Port& port) const;
  Port copied(ValueId id, const Port& from, Buffer::Home home);
  Port converted(ValueId id, const Port& from);
  Port flipped(ValueId id, const Port& from);
  void emit_conversion(std::unique_ptr<Step> step, ValueId id);
  void place_outputs();

  SharedLowering& shared_;
  Program program_;
  std::vector<Place> places_;
  std::vector<bool> is_lowered_;
};

}  // namespace halfpixel::cpu
