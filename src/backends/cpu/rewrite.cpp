#include "backends/cpu/rewrite.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "backends/cpu/formulas.hpp"
#include "backends/cpu/phases.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "graph/compose.hpp"
#include "graph/patterns.hpp"
#include "graph/rewriter.hpp"
#include "graph/sizes.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/integer_products.hpp"
#include "ops/lookup.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/unary.hpp"

namespace halfpixel::cpu {
namespace {

// Any of the four convolutions, whose operands are numbered alike.
struct Convolution {
  Conv conv;
  bool is_integer = false;
  std::optional<Rescale> rescale = std::nullopt;

  static std::optional<Convolution> of(const Op& op) {
    if (const auto* plain = op.as<Conv>()) return Convolution{*plain};
    if (const auto* plain = op.as<IntegerConv>()) return Convolution{plain->conv, true, plain->rescale};
    if (const auto* transposed = op.as<ConvTranspose>()) return Convolution{{{}, transposed->groups}};
    if (const auto* transposed = op.as<IntegerConvTranspose>())
      return Convolution{{{}, transposed->conv.groups}, true, transposed->rescale};
    return std::nullopt;
  }
  bool has_multiplier(const Shape& weights) const {
    return conv.groups > 1 && weights.back() == 1 && weights[0] > conv.groups;
  }
  Op op() const { return is_integer ? Op(IntegerConv{conv, rescale}) : Op(conv); }
};

// 0 up to `count`, with each block of `block` numbers repeated `times` times.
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

WindowAxis transposed_axis(const Op& op, const Operands& in, size_t index) {
  const auto* integer = op.as<IntegerConvTranspose>();
  return integer != nullptr ? integer->axis(in, index) : op.as<ConvTranspose>()->axis(in, index);
}

// An axis of a transposed convolution, for a typical input. Its phases, their padding and what is cut from each end are
// the same for any other.
WindowAxis typical_axis(const Graph& graph, const Node& node, size_t index) {
  const auto measure = [op = node.op, index](const Operands& in) {
    const WindowAxis axis = transposed_axis(op, in, index);
    return Shape{axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.output - axis.input * axis.stride};
  };
  const std::optional<Shape> facts = assume(graph, "", node.inputs, measure);
  if (!facts) throw unsupported("its padding depends on the sizes");
  WindowAxis axis = {.kernel = (*facts)[0], .stride = (*facts)[1], .dilation = (*facts)[2], .pad_begin = (*facts)[3]};
  axis.input = typical_shape(graph, node.inputs[0])[index + 1];
  axis.output = axis.input * axis.stride + (*facts)[4];
  return axis;
}

// With a stride or a dilation far beyond the kernel's size, the phases would be almost all zeros.
bool has_dense_phases(const Graph& graph, const Node& node) {
  for (size_t index = 0; index + 2 < graph.shape(node.inputs[0]).size(); ++index) {
    const WindowAxis axis = typical_axis(graph, node, index);
    if (std::max(axis.stride, axis.span()) > 16 * axis.kernel) return false;
  }
  return true;
}

// x * factor + one number. The product's step can add only what has an entry for each channel.
bool shifts_a_product(const Graph& graph, const Node& node) {
  if (made_by(graph, node.outputs[0], Binary::Kind::kAdd) == nullptr ||
      made_by(graph, node.inputs[0], Binary::Kind::kMul) == nullptr)
    return false;
  constexpr int64_t kLeastChannels = 8;  // Fewer are kept dense, and run faster as they are.
  const Shape& shape = graph.dims(node.outputs[0]);
  return number(graph, node.inputs[1]).has_value() && shape.size() == 4 && shape.back() >= kLeastChannels &&
         shape.slice(0, 3) != Shape{1, 1, 1} && shape == graph.dims(node.inputs[0]);
}

bool needs_rewriting(const Graph& graph, const Node& node) {
  if (has_formula(graph, node) || shifts_a_product(graph, node)) return true;
  if (!node.op.is<Pool, Conv, ConvTranspose, IntegerConv, IntegerConvTranspose>()) return false;
  const Shape& x = graph.shape(node.inputs[0]);
  if (x.size() > 4 || contains(x, 0) || contains(graph.shape(node.outputs[0]), 0)) return false;
  if (node.op.is<Pool>()) return x.size() == 3;
  const GraphOperands in(graph, node.inputs);
  if (!in->known(1) || !in->known(kWeightZeroOperand)) return false;
  if (node.op.is<ConvTranspose, IntegerConvTranspose>()) return has_dense_phases(graph, node);
  return x.size() == 3 || Convolution::of(node.op)->has_multiplier(in->shape(1));
}

class KernelRewriter {
 public:
  KernelRewriter(const Graph& graph, WeightCache& weights)
      : graph_(graph), uses_(graph), weights_(weights), rewriter_(graph) {}

  Graph run() && {
    for (const Node& node : graph_.nodes) {
      builder().set_name(node.name);
      if (needs_rewriting(graph_, node)) {
        rewrite(node);
      } else if (!absorbed_.contains(&node)) {
        rewriter_.copy(node);
      }
    }
    return std::move(rewriter_).finish();
  }

 private:
  Builder& builder() { return rewriter_.builder(); }

  void rewrite(const Node& node) {
    std::vector<ValueId> in = rewriter_[node.inputs];
    ValueId result = node.outputs[0];
    if (has_formula(graph_, node)) return rewriter_.bind(result, add_formula(builder(), graph_, node, in));
    if (shifts_a_product(graph_, node)) {
      const ValueId shifts = builder().add(Expand{}, {in[1], builder().ints({graph_.shape(result).back()})});
      return rewriter_.bind(result, builder().add(node.op, {in[0], shifts}));
    }
    // A line is an image one row high.
    const bool is_line = builder().rank(in[0]) == 3;
    for (size_t i = 0; is_line && i < std::min<size_t>(in.size(), 2); ++i) {
      const Shape shape = builder().dims(in[i]);
      in[i] = reshape(builder(), in[i], {shape[0], 1, shape[1], shape[2]});
    }
    ValueId y = kAbsent;
    if (const auto* pool = node.op.as<Pool>()) {
      y = builder().add(Pool{pool->kind, with_height(pool->kernel, 1), with_height(pool->window), pool->divisor}, in);
    } else if (node.op.is<Conv, IntegerConv>()) {
      Convolution convolution = *Convolution::of(node.op);
      if (is_line) convolution.conv.window = with_height(convolution.conv.window);
      y = convolve(convolution, in);
    } else {
      y = convolve_by_phases(node, in, result);
    }
    rewriter_.bind(result, is_line ? reshape(builder(), y, graph_.dims(result)) : y);
  }

  // With a multiplier, each input channel is repeated so that each output channel has its own.
  ValueId convolve(Convolution convolution, std::vector<ValueId> in) {
    if (const Shape weights = builder().shape(in[1]); convolution.has_multiplier(weights)) {
      const int64_t channels = std::exchange(convolution.conv.groups, weights[0]);
      in[0] =
          builder().add(Gather{3}, {in[0], builder().constant(repeated_indices(channels, 1, weights[0] / channels))});
    }
    return builder().add(convolution.op(), in);
  }

  // Gives each phase its own copy of whatever there is one of for each output channel.
  void repeat_for_phases(const Tensor& channels, Convolution& convolution, std::vector<ValueId>& in) {
    for (const size_t i : {kBiasOperand, kWeightZeroOperand}) {
      if (in[i] == kAbsent || (i == kWeightZeroOperand && builder().shape(in[i]).element_count() == 1)) continue;
      in[i] = builder().add(Gather{0}, {in[i], builder().constant(channels)});
    }
    if (!convolution.rescale || convolution.rescale->weight_scales.size() == 1) return;
    const std::vector<float> scales = std::exchange(convolution.rescale->weight_scales, {});
    for (const int64_t channel : channels.values<int64_t>())
      convolution.rescale->weight_scales.push_back(scales[channel]);
  }

  // One ordinary convolution, for a run of phases on each axis, and then the activation, if there is one.
  ValueId convolve_run(Convolution convolution, std::vector<ValueId> in, const Phases& down, const Phases& across,
                       const PhaseRun& rows, const PhaseRun& columns, const Node* activation) {
    const int64_t groups = convolution.conv.groups;
    const int64_t outputs = builder().shape(in[1])[0];
    in[1] = builder().constant(phase_weights(builder().value(in[1]), builder().value(in[kWeightZeroOperand]), groups,
                                             down, across, rows, columns, weights_));
    repeat_for_phases(repeated_indices(outputs, outputs / groups, rows.phases.size() * columns.phases.size()),
                      convolution, in);
    // A run that lacks the outer taps needs less padding. Where that is less than none, it makes too many outputs.
    const Shape before = {down.pad_begin() - rows.first_tap, across.pad_begin() - columns.first_tap};
    const Shape after = {down.pad_end() - (down.kernel() - 1 - rows.last_tap()),
                         across.pad_end() - (across.kernel() - 1 - columns.last_tap())};
    const auto positive = [](int64_t cells) { return std::max<int64_t>(cells, 0); };
    convolution.conv.window = {.dilations = {rows.dilation, columns.dilation},
                               .pads_begin = {positive(before[0]), positive(before[1])},
                               .pads_end = {positive(after[0]), positive(after[1])}};
    const ValueId y = activate(convolve(convolution, in), activation);
    return crop(crop(y, 1, positive(-before[0]), positive(-after[0])), 2, positive(-before[1]), positive(-after[1]));
  }

  ValueId activate(ValueId y, const Node* activation) {
    return activation == nullptr ? y : builder().add(activation->op, {y, rewriter_[activation->input(1)]});
  }

  // Every phase, with channels in the order group, phase down, phase across, channel of the group.
  ValueId convolve_runs(const Convolution& convolution, const std::vector<ValueId>& in, const Phases& down,
                        const Phases& across, const Node* activation) {
    const auto runs = [&](const Phases& axis) {
      return convolution.is_integer ? std::vector{axis.all()} : axis.exact_runs();
    };
    const int64_t groups = convolution.conv.groups;
    const int64_t outputs = builder().shape(in[1])[0];
    const Shape order = {groups, down.axis.stride, across.axis.stride, outputs / groups};
    const Shape strides = dense_strides(order);
    // Where each channel is among the parts. A phase with no taps is just the bias, which is counted from the end.
    Tensor places = repeated_indices(outputs, outputs / groups, down.axis.stride * across.axis.stride);
    for (int64_t& place : places.values<int64_t>()) place -= outputs;
    std::vector<ValueId> parts;
    int64_t channels = 0;
    for (const PhaseRun& rows : runs(down)) {
      for (const PhaseRun& columns : runs(across)) {
        parts.push_back(convolve_run(convolution, in, down, across, rows, columns, activation));
        const int64_t first = rows.phases.begin * strides[1] + columns.phases.begin * strides[2];
        for_each_index({groups, rows.phases.size(), columns.phases.size(), order[3]},
                       [&](const Shape& at, int64_t /*position*/) {
                         places.values<int64_t>()[first + dot(at, strides)] = channels++;
                       });
      }
    }
    if (channels < order.element_count()) {
      const ValueId bias = in[kBiasOperand] != kAbsent ? in[kBiasOperand] : builder().scalar(DType::kFloat32, 0);
      Shape dims = builder().dims(parts[0]);
      dims.back() = outputs;
      parts.push_back(builder().add(Expand{}, {activate(bias, activation), builder().list_of_dims(dims)}));
    }
    if (parts.size() == 1) return parts[0];
    return builder().add(Gather{3}, {builder().add(Concat{3}, parts), builder().constant(places)});
  }

  // Ordinary convolutions make the phases, and a transpose interleaves them. An activation that follows moves in front
  // of the transpose, where it can fuse; `result` then becomes its output.
  ValueId convolve_by_phases(const Node& node, std::vector<ValueId> in, ValueId& result) {
    const Convolution convolution = *Convolution::of(node.op);
    const GraphOperands operands(graph_, node.inputs);
    const size_t axes = operands->rank(0) - 2;
    const Phases down{axes == 2 ? typical_axis(graph_, node, 0) : WindowAxis{}};
    const Phases across{typical_axis(graph_, node, axes - 1)};
    const int64_t groups = convolution.conv.groups;
    const int64_t outputs = operands->shape(1)[0];

    // The output's sizes, which come after the operands of an ordinary convolution, are dropped.
    in.resize(convolution.is_integer ? kWeightZeroOperand + 1 : kBiasOperand + 1, kAbsent);
    in.resize(kWeightZeroOperand + 1, kAbsent);
    const Node* next = uses_.only_reader(result);
    const bool is_activation =
        next != nullptr &&
        (next->op.is<Unary>() || (next->op.is<Lookup>() && graph_.constant(next->inputs[1]) != nullptr));
    if (is_activation) {
      absorbed_.insert(next);
      result = next->outputs[0];
    }
    ValueId y = convolve_runs(convolution, in, down, across, is_activation ? next : nullptr);
    const Shape made = builder().dims(y);
    y = reshape(builder(), y, {made[0], made[1], made[2], groups, down.axis.stride, across.axis.stride, -1});
    y = transpose(builder(), y, {0, 1, 4, 2, 5, 3, 6});
    const ValueId sizes =
        binary(builder(), Binary::Kind::kMul, builder().list_of_dims({made[0], made[1], made[2], outputs}),
               builder().ints({1, down.axis.stride, across.axis.stride, 1}));
    y = builder().add(Reshape{}, {y, sizes});
    return crop(crop(y, 1, down.surplus_before(), down.surplus_after()), 2, across.surplus_before(),
                across.surplus_after());
  }

  // Without this many cells at each end.
  ValueId crop(ValueId y, int64_t axis, int64_t before, int64_t after) {
    return before + after == 0 ? y : slice_axis(builder(), y, axis, before, after > 0 ? -after : kToEnd);
  }

  const Graph& graph_;
  Uses uses_;
  WeightCache& weights_;
  Rewriter rewriter_;
  std::set<const Node*> absorbed_;
};

}  // namespace

Graph rewrite_for_kernels(Graph graph, WeightCache& weights) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return needs_rewriting(graph, node); })) return graph;
  return KernelRewriter(graph, weights).run();
}

}  // namespace halfpixel::cpu
