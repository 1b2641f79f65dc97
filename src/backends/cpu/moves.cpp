#include "backends/cpu/moves.hpp"

#include <algorithm>

#include "core/deferred.hpp"
#include "graph/patterns.hpp"
#include "graph/rewriter.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/indexed.hpp"
#include "ops/overlap_add.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"

namespace halfpixel::cpu {
namespace {

// Whether the result of a node that only moves elements may hold those of this operand.
bool is_moved(const Node& node, size_t operand) {
  const Op& op = node.op;
  const bool replaces = (op.is<ScatterND>() && op.as<ScatterND>()->update == ScatterUpdate::kReplace) ||
                        (op.is<ScatterElements>() && op.as<ScatterElements>()->update == ScatterUpdate::kReplace);
  if (replaces) return operand != 1;
  if (op.is<Concat>()) return true;
  return operand == 0 && (is_strided_read(op) || op.is<Reshape, Gather, GatherElements, GatherND>());
}

// Whether every element of a value was widened from this type. It looks at no more than `budget` nodes.
bool was_widened(const Graph& graph, ValueId id, DType narrow, int& budget) {
  const Node* node = graph.producer(id);
  if (node == nullptr || --budget < 0) return false;
  if (node->op.is<Cast>()) return graph.dtype(node->inputs[0]) == narrow;
  for (size_t i = 0; i < node->inputs.size(); ++i) {
    if (is_moved(*node, i) && !was_widened(graph, node->inputs[i], narrow, budget)) return false;
  }
  return is_moved(*node, 0);
}

bool narrows_what_was_widened(const Graph& graph, const Node& node) {
  if (!node.op.is<Cast>() || graph.dtype(node.inputs[0]) != DType::kFloat32) return false;
  const DType narrow = graph.dtype(node.outputs[0]);
  int budget = 16;
  return is_half(narrow) && was_widened(graph, node.inputs[0], narrow, budget);
}

// The same moves, of the narrow values. The wide ones remain only if something else reads them.
ValueId move_narrow(const Graph& graph, ValueId wide, Rewriter& rewriter) {
  const Node& node = *graph.producer(wide);
  ValueIds inputs = rewriter[node.inputs];
  if (node.op.is<Cast>()) return inputs[0];
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_moved(node, i)) inputs[i] = move_narrow(graph, node.inputs[i], rewriter);
  }
  rewriter.builder().set_name(node.name);
  return rewriter.builder().add(node.op, inputs);
}

// Col2Im is imported so, since every backend and every opset has a transposed convolution.
bool is_overlap_add(const Graph& graph, const Node& node) {
  if (!node.op.is<ConvTranspose>() || node.input(2) != kAbsent) return false;
  const Node* transpose = made_by<Transpose>(graph, node.inputs[0]);
  const Tensor* weights = graph.constant(node.inputs[1]);
  if (transpose == nullptr || weights == nullptr || weights->dtype() != DType::kFloat32) return false;
  const Shape& shape = weights->shape();
  const int64_t taps = shape.back();
  if (shape[0] != 1 || spatial(shape).element_count() != taps ||
      transpose->op.as<Transpose>()->permutation != to_channels_last(shape.size())) {
    return false;
  }
  const Tensor lent = Deferred::lend(*weights);
  for (int64_t i = 0; const float weight : lent.values<float>()) {
    if (weight != (i++ % (taps + 1) == 0 ? 1.0F : 0.0F)) return false;
  }
  return true;
}

}  // namespace

Graph simplify_moves(Graph graph) {
  const auto changes = [&](const Node& node) {
    return narrows_what_was_widened(graph, node) || is_overlap_add(graph, node);
  };
  if (std::ranges::none_of(graph.nodes, changes)) return graph;
  Rewriter rewriter(graph);
  for (const Node& node : graph.nodes) {
    if (!changes(node)) {
      rewriter.copy(node);
    } else if (node.op.is<Cast>()) {
      rewriter.bind(node.outputs[0], move_narrow(graph, node.inputs[0], rewriter));
    } else {
      ValueIds inputs = rewriter[node.inputs];
      inputs[0] = rewriter[graph.producer(node.inputs[0])->inputs[0]];
      rewriter.replace(node, OverlapAdd{*node.op.as<ConvTranspose>()}, inputs);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel::cpu
