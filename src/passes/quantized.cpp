#include "passes/quantized.hpp"

#include <algorithm>
#include <utility>

#include "core/elements.hpp"
#include "graph/rewriter.hpp"
#include "ops/block_matmul.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"
#include "ops/generate.hpp"
#include "ops/indexed.hpp"
#include "ops/matmul.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/quantize.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/resize.hpp"
#include "ops/slice.hpp"
#include "passes/language.hpp"
#include "passes/passes.hpp"

namespace halfpixel {
namespace {

// A window of nothing but padding has a maximum that is no element.
bool every_window_has_a_cell(const Pool& pool) {
  const auto is_short = [&](const Shape& pads) {
    return pads.empty() || std::ranges::equal(pads, pool.kernel, std::less());
  };
  return pool.window.rounding != Window::Rounding::kCeilKeepingLast && is_short(pool.window.pads_begin) &&
         is_short(pool.window.pads_end) &&
         std::ranges::all_of(pool.window.dilations, [](int64_t dilation) { return dilation == 1; });
}

}  // namespace

size_t moved_operands(const Node& node) {
  const Op& op = node.op;
  if (op.is<Concat>()) return node.inputs.size();
  if (const auto* pool = op.as<Pool>()) return pool->kind == Pool::Kind::kMax && every_window_has_a_cell(*pool) ? 1 : 0;
  if (const auto* resize = op.as<Resize>()) {
    return resize->filter == Resize::Filter::kNearest && resize->transform != Resize::Transform::kRegion ? 1 : 0;
  }
  const bool moves =
      op.pattern() == AccessPattern::kReshape ||
      op.is<Transpose, Slice, Split, Pad, Expand, Tile, Gather, GatherElements, GatherND, DepthToSpace, SpaceToDepth>();
  return moves ? 1 : 0;
}

bool has_constant_parameters(const Graph& graph, const Node& conversion) {
  return graph.constant(conversion.input(1)) != nullptr &&
         (conversion.input(2) == kAbsent || graph.constant(conversion.input(2)) != nullptr);
}

std::optional<Quantization> per_tensor(const Graph& graph, const Node& conversion) {
  if (!has_constant_parameters(graph, conversion)) return std::nullopt;
  const Tensor& scale = *graph.constant(conversion.input(1));
  const Tensor* zero_point = graph.constant(conversion.input(2));
  if (scale.size() != 1 || (zero_point != nullptr && zero_point->size() != 1)) return std::nullopt;
  return Quantization{graph.dtype(conversion.op.is<Quantize>() ? conversion.outputs[0] : conversion.inputs[0]),
                      scale.values<float>()[0],
                      zero_point != nullptr ? static_cast<int32_t>(read_integer(*zero_point, 0)) : 0};
}

const Node* dequantize_of(const Graph& graph, ValueId id) {
  const Node* node = id == kAbsent ? nullptr : graph.producer(id);
  return node != nullptr && node->op.is<Dequantize>() && has_constant_parameters(graph, *node) ? node : nullptr;
}

Graph fuse_quantized(Graph graph) {
  // A model that quantises as it runs has many nodes, and none that these steps change. So each asks first.
  const auto has = [&](const auto& is_such) { return std::ranges::any_of(graph.nodes, is_such); };
  const auto reads_integers = [&](const Node& node) { return dequantize_of(graph, node.input(0)) != nullptr; };
  const auto moves_integers = [&](const Node& node) { return reads_integers(node) && moved_operands(node) > 0; };
  const auto measures_integers = [&](const Node& node) { return reads_integers(node) && node.op.is<ShapeOf>(); };
  const auto multiplies_integers = [&](const Node& node) {
    return reads_integers(node) && node.op.is<Conv, ConvTranspose, MatMul>();
  };
  const auto quantizes = [&](const Node& node) {
    return node.op.is<Quantize>() && has_constant_parameters(graph, node);
  };
  const auto dequantizes = [](const Node& node) { return node.op.is<Dequantize>(); };
  const auto dequantizes_constant = [&](const Node& node) {
    return node.op.is<Dequantize, BlockDequantize>() && graph.constant(node.inputs[0]) != nullptr;
  };

  graph = fuse_blocks(std::move(graph));
  // A ShapeOf matters only where it would keep a Dequantize from being fused.
  const bool fuses = has(quantizes) || has(multiplies_integers);
  if (has(moves_integers) || (fuses && has(measures_integers))) graph = sink_dequantize(graph);
  if (has(dequantizes) && has(quantizes)) {
    graph = fuse_arithmetic(tabulate_elementwise(hoist_quantize(graph)));
  } else if (has(multiplies_integers)) {
    graph = fuse_arithmetic(graph);
  }
  const bool kept_constants = std::exchange(graph.keeps_dequantize, false);
  if (!kept_constants || !has(dequantizes_constant)) return graph;
  Rewriter rewriter(graph);
  for (const Node& node : graph.nodes) rewriter.copy(node);
  return std::move(rewriter).finish();
}

}  // namespace halfpixel
