#include "backends/cpu/planes.hpp"

#include "backends/cpu/steps/reductions/flat_pool.hpp"
#include "graph/compose.hpp"
#include "graph/patterns.hpp"
#include "graph/sizes.hpp"
#include "ops/axes.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "ops/resize.hpp"

namespace halfpixel::cpu {
namespace {

// The node whose result this one puts channels first, as its operand was.
const Node* between_transposes(const Graph& graph, const Node& node) {
  const Node* layer = node.op.is<Transpose>() ? graph.producer(node.inputs[0]) : nullptr;
  const Node* before = made_by<Transpose>(graph, operand(layer));
  if (before == nullptr || !layer->op.is<Pool, Conv>() || graph.dtype(node.inputs[0]) != DType::kFloat32)
    return nullptr;
  const Shape& x = typical_shape(graph, layer->inputs[0]);
  const bool is_undone = before->op.as<Transpose>()->permutation == to_channels_last(x.size()) &&
                         node.op.as<Transpose>()->permutation == to_channels_first(x.size());
  return is_undone && !contains(x, 0) ? layer : nullptr;
}

// A pool with a stride does twice the work there, which for many short lines is more than the transposes cost.
bool pool_suits_planes(const Pool& pool, const Shape& x) {
  constexpr int64_t kManyChannels = 16;
  ConvShape shape = window_shape(pool.window, x, pool.kernel);
  if (shape.is_line && shape.across.stride > 1 && shape.channels >= kManyChannels) return false;
  shape.channels = 1;
  return suits_flat_pool(shape);
}

// The planes are then packed in each run, which pays only where there are few products for each pixel.
bool conv_suits_planes(const Conv& conv, const Shape& x, const Shape& weights) {
  constexpr int64_t kMostDepth = 32;
  constexpr int64_t kLeastPixels = 256;
  const bool is_shallow = weights.is_static() && weights.back() > 1 && weights.back() <= kMostDepth;
  return is_shallow && spatial(x).element_count() >= kLeastPixels &&
         window_shape(conv.window, x, spatial(weights)).is_pointwise();
}

// The resize whose result this node puts channels first, if its input is far smaller, as a segmenter's logits are.
const Node* enlargement_before(const Graph& graph, const Node& node) {
  constexpr int64_t kLeastGrowth = 4;
  const Node* resize = node.op.is<Transpose>() ? made_by<Resize>(graph, node.inputs[0]) : nullptr;
  if (resize == nullptr || graph.dtype(node.inputs[0]) != DType::kFloat32) return nullptr;
  const Shape& x = typical_shape(graph, resize->inputs[0]);
  const bool suits = x.size() == 4 && node.op.as<Transpose>()->permutation == to_channels_first(x.size()) &&
                     typical_shape(graph, node.inputs[0]).element_count() / kLeastGrowth >= x.element_count();
  return suits ? resize : nullptr;
}

ValueId resize_planes(Rewriter& rewriter, const Node& resize, const Node& reordering) {
  const Shape& permutation = reordering.op.as<Transpose>()->permutation;
  ValueIds inputs = rewriter[resize.inputs];
  inputs[0] = transpose(rewriter.builder(), inputs[0], permutation);
  Resize op = *resize.op.as<Resize>();
  op.axes = permute(inverse(permutation), normalize_axes(op.axes, permutation.size()));
  rewriter.builder().set_name(resize.name);
  return rewriter.builder().add(op, inputs);
}

// Each plane is an image of one channel.
ValueId pool_planes(Builder& builder, const Op& pool, ValueId planes, Shape dims) {
  dims[0] = -1;
  dims.back() = 1;
  return builder.add(pool, {reshape(builder, planes, dims)});
}

// Each group's weights times its planes, as a matrix with a column for each pixel.
ValueId multiply_planes(Builder& builder, int64_t groups, ValueId planes, ValueId weights, ValueId bias) {
  const int64_t depth = builder.shape(weights).back();
  const ValueId matrices = reshape(builder, planes, {builder.dims(planes)[0], groups, depth, -1});
  const ValueId y = builder.add(MatMul{}, {reshape(builder, weights, {groups, -1, depth}), matrices});
  return bias == kAbsent ? y : binary(builder, Binary::Kind::kAdd, y, reshape(builder, bias, {groups, -1, 1}));
}

}  // namespace

bool can_stay_in_planes(const Graph& graph, const Node& node) {
  if (enlargement_before(graph, node) != nullptr) return true;
  const Node* layer = between_transposes(graph, node);
  if (layer == nullptr) return false;
  const Shape& x = typical_shape(graph, layer->inputs[0]);
  if (const auto* pool = layer->op.as<Pool>()) return pool_suits_planes(*pool, x);
  return conv_suits_planes(*layer->op.as<Conv>(), x, graph.shape(layer->inputs[1]));
}

ValueId add_on_planes(Rewriter& rewriter, const Graph& graph, const Node& node) {
  Builder& builder = rewriter.builder();
  const Node& layer = *graph.producer(node.inputs[0]);
  if (layer.op.is<Resize>()) return resize_planes(rewriter, layer, node);
  const ValueId planes = rewriter[graph.producer(layer.inputs[0])->inputs[0]];
  builder.set_name(layer.name);
  const auto* conv = layer.op.as<Conv>();
  const ValueId y = conv != nullptr ? multiply_planes(builder, conv->groups, planes, rewriter[layer.inputs[1]],
                                                      rewriter[layer.input(2)])
                                    : pool_planes(builder, layer.op, planes, graph.dims(layer.inputs[0]));
  return reshape(builder, y, graph.dims(node.outputs[0]));
}

}  // namespace halfpixel::cpu
