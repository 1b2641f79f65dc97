#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "core/deferred.hpp"
#include "core/elements.hpp"
#include "core/limits.hpp"
#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "ops/axes.hpp"
#include "ops/binary.hpp"
#include "ops/conv.hpp"
#include "ops/integer_products.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "passes/passes.hpp"

namespace halfpixel {
namespace {

// What a convolution or an average takes over from its neighbours.
struct Folding {
  std::optional<Op> padded_op;  // Reads the input of the Pad before it.
  // For each output channel, the nodes after it come to scale * y + shift.
  std::vector<const Node*> followers;
  std::vector<double> scale;
  std::vector<double> shift;
};

// What makes a node's image. A channels-first input is transposed only where a window first needs it, after any Pad.
struct Source {
  const Node* node;
  Shape permutation;
};

Source source_of(const Graph& graph, const Node& node) {
  const Node* before = graph.producer(node.inputs[0]);
  const auto* reordering = before != nullptr ? before->op.as<Transpose>() : nullptr;
  if (reordering == nullptr) return {before, all_axes(graph.shape(node.inputs[0]).size())};
  return {graph.producer(before->inputs[0]), reordering->permutation};
}

// The window that also does the work of the Pad before the node, if that only adds `zero` around the image.
std::optional<Window> absorb_pad(const Graph& graph, const Node& node, Window window, double zero = 0) {
  const auto [before, permutation] = source_of(graph, node);
  const auto* pad = before != nullptr ? before->op.as<Pad>() : nullptr;
  if (pad == nullptr || pad->mode != Pad::Mode::kConstant) return std::nullopt;
  if (window.padding != Window::Padding::kExplicit || window.rounding != Window::Rounding::kFloor) return std::nullopt;
  const GraphOperands in(graph, before->inputs);
  if (!in->known(1) || !in->known(2) || !in->known(3)) return std::nullopt;
  if ((in->has(2) ? read_real(*graph.constant(before->inputs[2]), 0) : 0) != zero) return std::nullopt;
  const auto widen = [](Shape& pads, const Shape& amounts) {
    Shape sums = spatial(amounts);
    for (size_t axis = 0; axis < pads.size(); ++axis) sums[axis] += pads[axis];
    pads = sums;
    return amounts[0] == 0 && amounts.back() == 0 && std::ranges::min(amounts) >= 0 &&
           std::ranges::max(sums) <= kMaxExtent;
  };
  const Pad::Amounts amounts = Pad::amounts(in);
  if (!widen(window.pads_begin, permute(amounts.begin, permutation))) return std::nullopt;
  if (!widen(window.pads_end, permute(amounts.end, permutation))) return std::nullopt;
  return window;
}

std::optional<Op> absorb_pad(const Graph& graph, const Node& node) {
  if (const auto* conv = node.op.as<Conv>()) {
    if (const auto window = absorb_pad(graph, node, conv->window)) return Conv{*window, conv->groups};
  }
  if (const auto* integer = node.op.as<IntegerConv>()) {
    const ValueId zero = node.input(kInputZeroOperand);
    if (zero != kAbsent && graph.constant(zero) == nullptr) return std::nullopt;
    const auto window =
        absorb_pad(graph, node, integer->conv.window, zero == kAbsent ? 0 : read_real(*graph.constant(zero), 0));
    if (window) return IntegerConv{{*window, integer->conv.groups}, integer->rescale};
  }
  // Zeros can win a maximum, which a window's own padding cannot, so only an average qualifies.
  const auto* pool = node.op.as<Pool>();
  if (pool == nullptr || pool->kind != Pool::Kind::kAverage) return std::nullopt;
  const auto is_unpadded = [](const Shape& pads) { return pads.empty() || std::ranges::max(pads) == 0; };
  const bool counts_every_cell = pool->divisor == Pool::Divisor::kInsidePadding ||
                                 (is_unpadded(pool->window.pads_begin) && is_unpadded(pool->window.pads_end));
  const auto window = counts_every_cell ? absorb_pad(graph, node, pool->window) : std::nullopt;
  if (!window) return std::nullopt;
  return Pool{pool->kind, pool->kernel, *window, Pool::Divisor::kInsidePadding};
}

// Adds `node` to the folding if it is arithmetic between `y` and one finite constant a channel.
bool absorb_follower(const Graph& graph, const Node& node, ValueId y, Folding& folding) {
  using enum Binary::Kind;
  const auto* binary = node.op.as<Binary>();
  if (binary == nullptr) return false;
  const bool y_is_first = node.inputs[0] == y;
  const bool scales = binary->kind == kMul || (binary->kind == kDiv && y_is_first);
  if (!scales && binary->kind != kAdd && !(binary->kind == kSub && y_is_first)) return false;
  const Tensor* constant = graph.constant(node.inputs[y_is_first ? 1 : 0]);
  if (constant == nullptr || constant->shape().size() > graph.shape(y).size()) return false;
  const std::span<const float> values = constant->values<float>();
  const auto channels = static_cast<size_t>(graph.shape(y).back());
  if (values.size() != 1 && (values.size() != channels || constant->shape().back() != graph.shape(y).back()))
    return false;
  const auto is_safe = [&](float value) { return std::isfinite(binary->kind == kDiv ? 1 / value : value); };
  if (!std::ranges::all_of(values, is_safe)) return false;

  folding.scale.resize(channels, 1);
  folding.shift.resize(channels, 0);
  for (size_t c = 0; c < channels; ++c) {
    const double value = values[values.size() == 1 ? 0 : c];
    const double factor = !scales ? 1 : binary->kind == kMul ? value : 1 / value;
    folding.scale[c] *= factor;
    folding.shift[c] = scales ? folding.shift[c] * factor : folding.shift[c] + (binary->kind == kAdd ? value : -value);
  }
  folding.followers.push_back(&node);
  return true;
}

Folding find_folding(const Graph& graph, const Uses& uses, const Node& node) {
  Folding folding;
  folding.padded_op = absorb_pad(graph, node);
  if (!node.op.is<Conv, ConvTranspose>() || graph.constant(node.inputs[1]) == nullptr) return folding;
  if (node.input(2) != kAbsent && graph.constant(node.inputs[2]) == nullptr) return folding;
  for (ValueId y = node.outputs[0]; const Node* next = uses.only_reader(y); y = next->outputs[0]) {
    if (!absorb_follower(graph, *next, y, folding)) break;
  }
  return folding;
}

// (weights, a factor for each output channel)
Tensor scale_channels(std::span<const Tensor> in) {
  const Tensor& weights = in[0];
  const std::span<const double> scale = in[1].values<double>();
  Tensor scaled = Tensor::uninitialized(DType::kFloat32, weights.shape());
  const size_t per_channel = weights.size() / scale.size();
  const float* from = weights.values<float>().data();
  float* to = scaled.values<float>().data();
  for (const double factor : scale) {
    to =
        std::transform(from, from + per_channel, to, [&](float weight) { return static_cast<float>(weight * factor); });
    from += per_channel;
  }
  return scaled;
}

// In a specialised graph the scale may come from an input's size: see Builder::fold.
Tensor scaled_weights(const Graph& graph, ValueId id, const std::vector<double>& scale) {
  const Tensor& weights = *graph.constant(id);
  if (std::ranges::all_of(scale, [](double factor) { return factor == 1; })) return weights;
  const std::vector<Tensor> operands = {weights, Tensor::from({std::ssize(scale)}, scale)};
  if (graph.specialized) return scale_channels(operands);
  return Deferred::computed(type_of(weights), "scale channels", operands, scale_channels);
}

Tensor shifted_bias(const Tensor* bias, const Folding& folding) {
  std::vector<float> shifted(folding.shift.size());
  for (size_t c = 0; c < shifted.size(); ++c) {
    shifted[c] =
        static_cast<float>((bias != nullptr ? bias->values<float>()[c] : 0) * folding.scale[c] + folding.shift[c]);
  }
  return Tensor::from({static_cast<int64_t>(shifted.size())}, shifted);
}

void apply(const Graph& graph, const Node& node, const Folding& folding, Rewriter& rewriter) {
  ValueIds inputs = rewriter[node.inputs];
  if (folding.padded_op) {
    const Source source = source_of(graph, node);
    rewriter.builder().set_name(source.node->name);
    inputs[0] = transpose(rewriter.builder(), rewriter[source.node->inputs[0]], source.permutation);
  }
  if (!folding.followers.empty()) {
    inputs.resize(std::max<size_t>(inputs.size(), 3));
    inputs[1] = rewriter.builder().constant(scaled_weights(graph, node.inputs[1], folding.scale));
    inputs[2] = rewriter.builder().constant(shifted_bias(graph.constant(node.input(2)), folding));
  }
  rewriter.replace(node, folding.padded_op.value_or(node.op), std::move(inputs));
  for (const Node* follower : folding.followers) rewriter.bind(follower->outputs[0], rewriter[node.outputs[0]]);
}

}  // namespace

Graph fold_into_convolutions(Graph graph) {
  const Uses uses(graph);
  std::map<const Node*, Folding> foldings;
  std::set<const Node*> absorbed;
  for (const Node& node : graph.nodes) {
    Folding folding = find_folding(graph, uses, node);
    absorbed.insert(folding.followers.begin(), folding.followers.end());
    if (folding.padded_op || !folding.followers.empty()) foldings.emplace(&node, std::move(folding));
  }
  if (foldings.empty()) return graph;
  Rewriter rewriter(graph);
  for (const Node& node : graph.nodes) {
    if (const auto folding = foldings.find(&node); folding != foldings.end()) {
      apply(graph, node, folding->second, rewriter);
    } else if (!absorbed.contains(&node)) {
      rewriter.copy(node);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel
