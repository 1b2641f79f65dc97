#include <algorithm>

#include "graph/patterns.hpp"
#include "graph/rewriter.hpp"
#include "graph/sizes.hpp"
#include "ops/normalize.hpp"
#include "ops/reduce.hpp"
#include "passes/passes.hpp"

namespace halfpixel {
namespace {

using enum Binary::Kind;
using enum Unary::Kind;

// With fewer channels, kernels that run across the pixels are faster.
constexpr int64_t kMinChannels = 8;

// What `id` is the mean of, over the last axis.
ValueId averaged(const Graph& graph, ValueId id) {
  const Node* node = made_by<Reduce>(graph, id);
  if (node == nullptr || node->op.as<Reduce>()->kind != Reduce::Kind::kMean || !node->op.as<Reduce>()->keep_dims)
    return kAbsent;
  if (graph.constant(node->inputs[1]) == nullptr) return kAbsent;
  const Shape axes = GraphOperands(graph, node->inputs)->ints(1);
  return axes == Shape{-1} || axes == Shape{std::ssize(graph.shape(id)) - 1} ? node->inputs[0] : kAbsent;
}

// What `id` is one over the square root of.
ValueId inverse_rooted(const Graph& graph, ValueId id) {
  if (const Node* root = made_by(graph, id, kRsqrt)) return root->inputs[0];
  const Node* quotient = made_by(graph, id, kDiv);
  const bool is_inverse = quotient != nullptr && number(graph, quotient->inputs[0]) == 1;
  return operand(made_by(graph, is_inverse ? quotient->inputs[1] : operand(made_by(graph, id, kReciprocal)), kSqrt));
}

// What `id` is, less its own mean.
ValueId centred(const Graph& graph, ValueId id) {
  const Node* difference = made_by(graph, id, kSub);
  return difference != nullptr && averaged(graph, difference->inputs[1]) == difference->inputs[0]
             ? difference->inputs[0]
             : kAbsent;
}

struct Match {
  Normalize op;
  ValueId x;
};

// `y` over the square root of `under_root`.
std::optional<Match> match_quotient(const Graph& graph, ValueId y, ValueId under_root) {
  const Node* sum = made_by(graph, under_root, kAdd);
  for (size_t i = 0; sum != nullptr && i < 2; ++i) {
    const std::optional<float> epsilon = number(graph, sum->inputs[i]);
    const Node* square = made_by(graph, averaged(graph, sum->inputs[1 - i]), kMul);
    if (!epsilon || square == nullptr || square->inputs[0] != square->inputs[1]) continue;
    if (const ValueId x = centred(graph, y); x != kAbsent && x == centred(graph, square->inputs[0]))
      return Match{{true, *epsilon}, x};
    if (square->inputs[0] == y) return Match{{false, *epsilon}, y};
  }
  return std::nullopt;
}

std::optional<Match> match(const Graph& graph, const Node& node) {
  const ValueId y = node.outputs[0];
  std::optional<Match> found;
  if (made_by(graph, y, kDiv) != nullptr) {
    found = match_quotient(graph, node.inputs[0], operand(made_by(graph, node.inputs[1], kSqrt)));
  }
  for (size_t i = 0; !found && made_by(graph, y, kMul) != nullptr && i < 2; ++i) {
    found = match_quotient(graph, node.inputs[i], inverse_rooted(graph, node.inputs[1 - i]));
  }
  const Shape& shape = typical_shape(graph, y);
  const bool suits = found && graph.dtype(y) == DType::kFloat32 && graph.dims(found->x) == graph.dims(y) &&
                     !shape.empty() && shape.back() >= kMinChannels && graph.constant(found->x) == nullptr;
  return suits ? found : std::nullopt;
}

// If y's only reader combines it so with a constant for each channel, y moves on to that reader's result.
ValueId take_parameter(const Graph& graph, const Uses& uses, Binary::Kind kind, ValueId& y) {
  const Node* next = uses.only_reader(y);
  const ValueId other = channel_constant(graph, next, y, kind);
  if (other != kAbsent) y = next->outputs[0];
  return other;
}

}  // namespace

Graph recognize_normalizations(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return match(graph, node).has_value(); })) return graph;
  const Uses uses(graph);
  Rewriter rewriter(graph);
  std::vector<bool> is_made(graph.values.size());
  for (const Node& node : graph.nodes) {
    ValueId y = node.outputs[0];
    if (is_made[y]) continue;
    rewriter.copy(node);
    const std::optional<Match> found = match(graph, node);
    if (!found) continue;
    ValueIds inputs = {found->x};
    for (const Binary::Kind kind : {kMul, kAdd}) {
      inputs.push_back(take_parameter(graph, uses, kind, y));
      is_made[y] = true;
    }
    rewriter.bind(y, rewriter.builder().add(found->op, rewriter[inputs]));
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel
