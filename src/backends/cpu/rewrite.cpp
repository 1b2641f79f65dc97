#include "backends/cpu/rewrite.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "backends/cpu/phases.hpp"
#include "core/elements.hpp"
#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "ops/gather.hpp"
#include "ops/integer_products.hpp"
#include "ops/lookup.hpp"
#include "ops/pool.hpp"
#include "ops/quantized_binary.hpp"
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

// Four times a constant exponent, if that is a small whole number, and otherwise 0.
int quarters_of_power(const Graph& graph, const Node& node) {
  const auto* arithmetic = node.op.as<Binary>();
  if (arithmetic == nullptr || arithmetic->kind != Binary::Kind::kPow ||
      graph.dtype(node.outputs[0]) != DType::kFloat32)
    return 0;
  const Tensor* exponent = graph.constant(node.inputs[1]);
  if (exponent == nullptr || exponent->size() != 1 || graph.shape(node.inputs[0]) != graph.shape(node.outputs[0]))
    return 0;
  const double quarters = 4 * read_real(*exponent, 0);
  return std::abs(quarters) <= 32 && quarters == std::round(quarters) ? static_cast<int>(quarters) : 0;
}

ValueId power(Builder& builder, ValueId x, int quarters) {
  if (quarters < 0) return builder.add(Unary{Unary::Kind::kReciprocal}, {power(builder, x, -quarters)});
  const auto times = [&](ValueId a, ValueId b) { return a == kAbsent ? b : binary(builder, Binary::Kind::kMul, a, b); };
  const ValueId root = builder.add(Unary{Unary::Kind::kSqrt}, {x});
  ValueId result = kAbsent;
  if (quarters % 2 == 1) result = builder.add(Unary{Unary::Kind::kSqrt}, {root});
  if (quarters / 2 % 2 == 1) result = times(result, root);
  for (int whole = quarters / 4; whole > 0; whole /= 2, x = times(x, x)) {
    if (whole % 2 == 1) result = times(result, x);
  }
  return result;
}

// The operand of bytes that a QuantizedBinary combines with a single constant, if it does.
std::optional<size_t> only_variable(const Graph& graph, const Node& node) {
  for (size_t i = 0; i < 2 && node.op.is<QuantizedBinary>(); ++i) {
    const Tensor* other = graph.constant(node.inputs[1 - i]);
    const bool is_byte = size_of(graph.dtype(node.inputs[i])) == 1;
    if (is_byte && other != nullptr && other->size() == 1 &&
        graph.shape(node.inputs[i]) == graph.shape(node.outputs[0]))
      return i;
  }
  return std::nullopt;
}

// The builder folds the node on every value of the variable into a table.
ValueId tabulate(Builder& builder, const Op& op, std::vector<ValueId> in, size_t variable) {
  Tensor values(builder.dtype(in[variable]), {256});
  for (int64_t i = 0; i < 256; ++i) write_integer(values, i, bounds_of(values.dtype()).low + i);
  const ValueId x = std::exchange(in[variable], builder.constant(values));
  return builder.add(Lookup{std::string(op.name())}, {x, reshape(builder, builder.add(op, in), {256})});
}

bool needs_rewriting(const Graph& graph, const Node& node) {
  if (quarters_of_power(graph, node) != 0 || only_variable(graph, node)) return true;
  if (!node.op.is<Pool, Conv, ConvTranspose, IntegerConv, IntegerConvTranspose>()) return false;
  const Shape& x = graph.shape(node.inputs[0]);
  if (x.size() > 4 || x.element_count() == 0 || graph.shape(node.outputs[0]).element_count() == 0) return false;
  if (node.op.is<Pool>()) return x.size() == 3;
  const GraphOperands in(graph, node.inputs);
  if (!in->known(1) || !in->known(kWeightZeroOperand)) return false;
  return x.size() == 3 || node.op.is<ConvTranspose, IntegerConvTranspose>() ||
         Convolution::of(node.op)->has_multiplier(in->shape(1));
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
    if (node.op.is<Binary>()) return rewriter_.bind(result, power(builder(), in[0], quarters_of_power(graph_, node)));
    if (const auto variable = only_variable(graph_, node))
      return rewriter_.bind(result, tabulate(builder(), node.op, in, *variable));
    // A line is an image one row high.
    const bool is_line = builder().rank(in[0]) == 3;
    for (size_t i = 0; is_line && i < std::min<size_t>(in.size(), 2); ++i) {
      const Shape shape = builder().shape(in[i]);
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
    rewriter_.bind(result, is_line ? reshape(builder(), y, graph_.shape(result)) : y);
  }

  // With a multiplier, each input channel is repeated so that each output channel has its own.
  ValueId convolve(Convolution convolution, std::vector<ValueId> in) {
    if (const Shape weights = builder().shape(in[1]); convolution.has_multiplier(weights)) {
      const int64_t channels = std::exchange(convolution.conv.groups, weights[0]);
      in[0] =
          builder().add(Gather{3}, {in[0], builder().constant(repeated_indices(channels, 1, weights[0] / channels))});
    }
    return builder().add(convolution.op(), std::move(in));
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

  // One convolution makes every phase, and a transpose interleaves them. An activation that follows moves in front of
  // the transpose, where it can fuse; `result` then becomes its output.
  ValueId convolve_by_phases(const Node& node, std::vector<ValueId> in, ValueId& result) {
    Convolution convolution = *Convolution::of(node.op);
    const GraphOperands operands(graph_, node.inputs);
    const auto axis = [&](size_t index) {
      return convolution.is_integer ? node.op.as<IntegerConvTranspose>()->axis(operands, index)
                                    : node.op.as<ConvTranspose>()->axis(operands, index);
    };
    const size_t axes = operands->rank(0) - 2;
    const Phases down{axes == 2 ? axis(0) : WindowAxis{}};
    const Phases across{axis(axes - 1)};
    const int64_t groups = convolution.conv.groups;
    const int64_t outputs = operands->shape(1)[0];

    // The output's sizes, which come after the operands of an ordinary convolution, are dropped.
    in.resize(convolution.is_integer ? kWeightZeroOperand + 1 : kBiasOperand + 1, kAbsent);
    in.resize(kWeightZeroOperand + 1, kAbsent);
    in[1] = builder().constant(
        phase_weights(builder().value(in[1]), builder().value(in[kWeightZeroOperand]), groups, down, across, weights_));
    repeat_for_phases(repeated_indices(outputs, outputs / groups, down.axis.stride * across.axis.stride), convolution,
                      in);
    convolution.conv.window = {.pads_begin = {down.pad_begin(), across.pad_begin()},
                               .pads_end = {down.pad_end(), across.pad_end()}};
    ValueId y = convolve(convolution, in);

    const Node* next = uses_.only_reader(result);
    if (next != nullptr &&
        (next->op.is<Unary>() || (next->op.is<Lookup>() && graph_.constant(next->inputs[1]) != nullptr))) {
      y = builder().add(next->op, {y, rewriter_[next->input(1)]});
      absorbed_.insert(next);
      result = next->outputs[0];
    }
    const Shape made = builder().shape(y);
    y = reshape(builder(), y, {made[0], made[1], made[2], groups, down.axis.stride, across.axis.stride, -1});
    y = transpose(builder(), y, {0, 1, 4, 2, 5, 3, 6});
    y = reshape(builder(), y, {made[0], made[1] * down.axis.stride, made[2] * across.axis.stride, outputs});
    return crop(crop(y, 1, down.wanted()), 2, across.wanted());
  }

  ValueId crop(ValueId y, int64_t axis, Interval wanted) {
    return builder().shape(y)[axis] == wanted.size() ? y : slice_axis(builder(), y, axis, wanted.begin, wanted.end);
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
