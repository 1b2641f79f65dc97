#include "backends/cpu/rewrite.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/text.hpp"
#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "ops/axes.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"
#include "ops/pool.hpp"
#include "ops/unary.hpp"

namespace halfpixel::cpu {
namespace {

// A transposed convolution on one axis. With output + pad_begin = q * stride + phase, tap k reaches the outputs of
// phase k * dilation % stride, from input q - k * dilation / stride. So each phase is an ordinary convolution.
struct Phases {
  WindowAxis axis;

  int64_t kernel() const { return (axis.span() - 1) / axis.stride + 1; }
  int64_t phase(int64_t k) const { return k * axis.dilation % axis.stride; }
  int64_t tap(int64_t k) const { return kernel() - 1 - k * axis.dilation / axis.stride; }
  int64_t end() const { return axis.pad_begin + axis.output; }
  // The convolution computes these values of q. It may make more than are needed, but never pads by less than 0.
  Interval computed() const {
    return {std::min(axis.pad_begin / axis.stride, kernel() - 1), std::max(ceil_div(end(), axis.stride), axis.input)};
  }
};

// Output channels in the order group, phase down, phase across, channel of the group.
Tensor phase_weights(const Tensor& weights, int64_t groups, const Phases& down, const Phases& across) {
  const Shape& shape = weights.shape();
  const int64_t per_group = shape[0] / groups;
  const Shape spread = {groups,          down.axis.stride, across.axis.stride, per_group, down.kernel(),
                        across.kernel(), shape[3]};
  Tensor result(DType::kFloat32, {product(spread, 0, 4), down.kernel(), across.kernel(), shape[3]});
  const Shape strides = dense_strides(spread);
  for_each_index(shape.slice(0, 3), [&](const Shape& at, int64_t position) {
    const Shape to = {at[0] / per_group, down.phase(at[1]), across.phase(at[2]),
                      at[0] % per_group, down.tap(at[1]),   across.tap(at[2])};
    std::copy_n(weights.values<float>().data() + position * shape[3], shape[3],
                result.values<float>().data() + dot(to, strides));
  });
  return result;
}

// [0, 0, ..., 1, 1, ...], each block of `block` numbers being repeated `times` times.
Tensor repeated_indices(int64_t count, int64_t block, int64_t times) {
  Tensor indices(DType::kInt64, {count * times});
  for (int64_t i = 0; i < count * times; ++i) write_integer(indices, i, i / (block * times) * block + i % block);
  return indices;
}

Shape with_height(const Shape& list, int64_t value) { return list.empty() ? list : Shape{value, list[0]}; }

Window with_height(const Window& window) {
  return {with_height(window.strides, 1),    with_height(window.dilations, 1), window.padding,
          with_height(window.pads_begin, 0), with_height(window.pads_end, 0),  window.rounding};
}

class KernelRewriter {
 public:
  KernelRewriter(const Graph& graph, WeightCache& weights)
      : graph_(graph), uses_(graph), weights_(weights), rewriter_(graph) {}

  static bool applies(const Graph& graph, const Node& node) {
    const Op& op = node.op;
    if (graph.dtype(node.outputs[0]) != DType::kFloat32 || graph.shape(node.outputs[0]).element_count() == 0)
      return false;
    if (const auto* arithmetic = op.as<Binary>(); arithmetic != nullptr && arithmetic->kind == Binary::Kind::kPow) {
      const Tensor* exponent = graph.constant(node.inputs[1]);
      return exponent != nullptr && exponent->size() == 1 && read_real(*exponent, 0) == 2 &&
             graph.shape(node.inputs[0]) == graph.shape(node.outputs[0]);
    }
    if (!op.is<Conv, ConvTranspose, Pool>() || graph.shape(node.inputs[0]).element_count() == 0) return false;
    const size_t rank = graph.shape(node.inputs[0]).size();
    if (op.is<Pool>()) return rank == 3;
    if (rank > 4 || graph.constant(node.inputs[1]) == nullptr) return false;
    return rank == 3 || op.is<ConvTranspose>() || has_multiplier(*op.as<Conv>(), graph.shape(node.inputs[1]));
  }

  Graph run() && {
    for (const Node& node : graph_.nodes) {
      builder().set_name(node.name);
      if (std::ranges::find(absorbed_, &node) != absorbed_.end()) continue;
      if (applies(graph_, node)) {
        rewrite(node);
      } else {
        rewriter_.copy(node);
      }
    }
    return std::move(rewriter_).finish();
  }

 private:
  static bool has_multiplier(const Conv& conv, const Shape& weights) {
    return conv.groups > 1 && weights.back() == 1 && weights[0] > conv.groups;
  }

  Builder& builder() { return rewriter_.builder(); }

  void rewrite(const Node& node) {
    std::vector<ValueId> in = rewriter_[node.inputs];
    ValueId result = node.outputs[0];
    if (node.op.is<Binary>()) return rewriter_.bind(result, binary(builder(), Binary::Kind::kMul, in[0], in[0]));
    // A line is an image one row high.
    const bool is_line = builder().rank(in[0]) == 3;
    for (size_t i = 0; is_line && i < std::min<size_t>(in.size(), 2); ++i) {
      const Shape shape = builder().shape(in[i]);
      in[i] = reshape(builder(), in[i], {shape[0], 1, shape[1], shape[2]});
    }
    in.resize(3, kAbsent);
    ValueId y = kAbsent;
    if (const auto* pool = node.op.as<Pool>()) {
      y = builder().add(Pool{pool->kind, with_height(pool->kernel, 1), with_height(pool->window), pool->divisor}, in);
    } else if (const auto* conv = node.op.as<Conv>()) {
      y = convolve({is_line ? with_height(conv->window) : conv->window, conv->groups}, in[0], in[1], in[2]);
    } else {
      y = convolve_by_phases(node, in, result);
    }
    rewriter_.bind(result, is_line ? reshape(builder(), y, graph_.shape(result)) : y);
  }

  // With a multiplier, each input channel is repeated so that each output channel has its own.
  ValueId convolve(Conv conv, ValueId x, ValueId weights, ValueId bias) {
    if (const Shape shape = builder().shape(weights); has_multiplier(conv, shape)) {
      x = builder().add(Gather{3}, {x, builder().constant(repeated_indices(conv.groups, 1, shape[0] / conv.groups))});
      conv.groups = shape[0];
    }
    return builder().add(conv, {x, weights, bias});
  }

  // One convolution makes every phase, and a transpose interleaves them. An activation that follows moves in front of
  // the transpose, where it can fuse; `result` then becomes its output.
  ValueId convolve_by_phases(const Node& node, const std::vector<ValueId>& in, ValueId& result) {
    const ConvTranspose& op = *node.op.as<ConvTranspose>();
    const GraphOperands operands(graph_, node.inputs);
    const size_t axes = operands->rank(0) - 2;
    const Phases down{axes == 2 ? op.axis(operands, 0) : WindowAxis{}};
    const Phases across{op.axis(operands, axes - 1)};
    const Tensor given = builder().value(in[1]);
    const std::string form = text("phases {} {} {} {} {}", op.groups, down.axis.stride, down.axis.dilation,
                                  across.axis.stride, across.axis.dilation);
    const ValueId weights =
        builder().constant(weights_.derive(given, form, [&] { return phase_weights(given, op.groups, down, across); }));
    const int64_t outputs = given.shape()[0];
    ValueId bias = in[2];
    if (bias != kAbsent) {
      const Tensor indices = repeated_indices(outputs, outputs / op.groups, down.axis.stride * across.axis.stride);
      bias = builder().add(Gather{0}, {bias, builder().constant(indices)});
    }
    const Interval rows = down.computed();
    const Interval columns = across.computed();
    const Window window{.pads_begin = {down.kernel() - 1 - rows.begin, across.kernel() - 1 - columns.begin},
                        .pads_end = {rows.end - down.axis.input, columns.end - across.axis.input}};
    ValueId y = convolve({window, op.groups}, in[0], weights, bias);
    if (const Node* next = uses_.only_reader(result); next != nullptr && next->op.is<Unary>()) {
      y = builder().add(next->op, {y});
      result = absorbed_.emplace_back(next)->outputs[0];
    }
    const int64_t batch = operands->shape(0)[0];
    y = reshape(builder(), y,
                {batch, rows.size(), columns.size(), op.groups, down.axis.stride, across.axis.stride, -1});
    y = transpose(builder(), y, {0, 1, 4, 2, 5, 3, 6});
    y = reshape(builder(), y, {batch, rows.size() * down.axis.stride, columns.size() * across.axis.stride, outputs});
    return crop(crop(y, 1, down), 2, across);
  }

  ValueId crop(ValueId y, int64_t axis, const Phases& phases) {
    if (builder().shape(y)[axis] == phases.axis.output) return y;
    const int64_t start = phases.axis.pad_begin - phases.computed().begin * phases.axis.stride;
    return slice_axis(builder(), y, axis, start, start + phases.axis.output);
  }

  const Graph& graph_;
  Uses uses_;
  WeightCache& weights_;
  Rewriter rewriter_;
  std::vector<const Node*> absorbed_;
};

}  // namespace

Graph rewrite_for_kernels(Graph graph, WeightCache& weights) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return KernelRewriter::applies(graph, node); }))
    return graph;
  return KernelRewriter(graph, weights).run();
}

}  // namespace halfpixel::cpu
