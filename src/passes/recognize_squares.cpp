// An instance or group normalisation takes a variance over many pixels. As one node, that reads its tensor once and
// writes none; and the subtraction, left with one reader, can then join the elementwise work after it.
#include <algorithm>

#include "graph/patterns.hpp"
#include "graph/rewriter.hpp"
#include "ops/axes.hpp"
#include "ops/reduce_squares.hpp"
#include "passes/passes.hpp"

namespace halfpixel {
namespace {

// The operands of the ReduceSquares that a node comes to, or none.
ValueIds match(const Graph& graph, const Node& node) {
  const auto* reduce = node.op.as<Reduce>();
  if (reduce == nullptr || (reduce->kind != Reduce::Kind::kSum && reduce->kind != Reduce::Kind::kMean)) return {};
  const Node* square = made_by(graph, node.inputs[0], Binary::Kind::kMul);
  if (square == nullptr || square->inputs[0] != square->inputs[1] || graph.constant(node.inputs[1]) == nullptr)
    return {};
  const ValueId x = square->inputs[0];
  const Shape axes = normalize_axes(GraphOperands(graph, node.inputs)->ints(1), graph.shape(x).size());
  if (graph.dtype(x) != DType::kFloat32 || axes.empty()) return {};
  const auto [first, last] = std::ranges::minmax(axes);
  if (last - first + 1 != std::ssize(axes)) return {};
  Shape kept = graph.dims(x);
  for (const int64_t axis : axes) kept[axis] = 1;
  const Node* difference = made_by(graph, x, Binary::Kind::kSub);
  if (difference != nullptr && graph.dims(difference->inputs[0]) == graph.dims(x) &&
      graph.dims(difference->inputs[1]) == kept)
    return {difference->inputs[0], node.inputs[1], difference->inputs[1]};
  return {x, node.inputs[1]};
}

}  // namespace

Graph recognize_squares(Graph graph) {
  if (std::ranges::all_of(graph.nodes, [&](const Node& node) { return match(graph, node).empty(); })) return graph;
  Rewriter rewriter(graph);
  for (const Node& node : graph.nodes) {
    const ValueIds operands = match(graph, node);
    if (operands.empty()) {
      rewriter.copy(node);
    } else {
      rewriter.replace(node, ReduceSquares{*node.op.as<Reduce>()}, rewriter[operands]);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel
