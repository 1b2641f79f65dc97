#include <algorithm>
#include <optional>

#include "core/elements.hpp"
#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "ops/axes.hpp"
#include "ops/generate.hpp"
#include "ops/pad.hpp"
#include "ops/quantize.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"
#include "passes/quantized.hpp"

namespace halfpixel {
namespace {

constexpr size_t kPadValue = 2;

bool fills(const Node& node) { return node.op.is<Pad>() && node.op.as<Pad>()->mode == Pad::Mode::kConstant; }

// It looks for each Dequantize in the new graph, where one that has moved can move again.
class DequantizeSinker {
 public:
  explicit DequantizeSinker(const Graph& source)
      : source_(source), rewriter_(source), builder_(rewriter_.builder()), graph_(builder_.graph()) {}

  Graph run() && {
    for (const Node& node : source_.nodes) {
      if (!sink(node)) rewriter_.copy(node);
    }
    return std::move(rewriter_).finish();
  }

 private:
  bool sink(const Node& node) {
    ValueIds inputs = rewriter_[node.inputs];
    const Node* found = inputs.empty() ? nullptr : dequantize_of(graph_, inputs[0]);
    if (found == nullptr) return false;
    const Node conversion = *found;
    if (node.op.is<ShapeOf>()) {
      rewriter_.replace(node, node.op, {conversion.inputs[0]});
      return true;
    }
    const std::optional<Quantization> quantization = per_tensor(graph_, conversion);
    if (graph_.constant(conversion.inputs[0]) != nullptr && sink_weights(node, conversion, inputs)) return true;
    if (!quantization || !is_byte(quantization->dtype) || !to_integers(node, *quantization, inputs)) return false;
    rewriter_.replace(node, node.op, inputs);
    convert_outputs(node, conversion);
    return true;
  }

  // Replaces the operands that the node moves, if they are all quantised alike.
  bool to_integers(const Node& node, const Quantization& quantization, ValueIds& inputs) {
    const size_t count = moved_operands(node);
    for (size_t i = 0; i < count; ++i) {
      const Node* conversion = dequantize_of(graph_, inputs[i]);
      if (conversion == nullptr || per_tensor(graph_, *conversion) != quantization) return false;
      inputs[i] = conversion->inputs[0];
    }
    if (!node.op.is<Pad>()) return count > 0;
    inputs.resize(std::max(inputs.size(), kPadValue + 1), kAbsent);
    if (fills(node) && inputs[kPadValue] != kAbsent) {
      const Tensor* value = graph_.constant(inputs[kPadValue]);
      if (value == nullptr || read_real(*value, 0) != 0) return false;
    }
    inputs[kPadValue] = builder_.scalar(quantization.dtype, quantization.zero_point);
    return true;
  }

  // Weights of any type, and with parameters for each channel, pass the nodes that put them in another layout.
  bool sink_weights(const Node& node, Node conversion, ValueIds inputs) {
    if (!node.op.is<Transpose>() && node.op.pattern() != AccessPattern::kReshape) return false;
    if (inputs.size() > 1 && graph_.constant(inputs[1]) == nullptr) return false;
    inputs[0] = conversion.inputs[0];
    const Shape from = builder_.shape(inputs[0]);
    if (from.element_count() == 0) return false;
    rewriter_.replace(node, node.op, inputs);
    if (!per_tensor(graph_, conversion)) {
      const size_t axis = normalize_axis(conversion.op.as<Dequantize>()->axis, from.size());
      if (const auto* reordering = node.op.as<Transpose>()) {
        conversion.op = Dequantize{inverse(reordering->permutation)[axis]};
      } else if (!follow_reshape(around_axis(from, axis), builder_.shape(rewriter_[node.outputs[0]]), conversion)) {
        return false;
      }
    }
    convert_outputs(node, conversion);
    return true;
  }

  // The axis must stay whole. If it merges with those before it, the parameters repeat.
  bool follow_reshape(const AroundAxis& from, const Shape& to, Node& conversion) {
    for (size_t axis = 0; axis < to.size(); ++axis) {
      if (product(to, axis + 1, to.size()) != from.inner || to[axis] % from.length != 0) continue;
      conversion.op = Dequantize{static_cast<int64_t>(axis)};
      for (ValueId& id : std::span(conversion.inputs).subspan(1)) {
        if (builder_.value(id).size() > 1) id = builder_.add(Tile{}, {id, builder_.ints({to[axis] / from.length})});
      }
      return true;
    }
    return false;
  }

  void convert_outputs(const Node& node, Node conversion) {
    builder_.set_name(conversion.name);
    for (const ValueId output : node.outputs) {
      conversion.inputs[0] = rewriter_[output];
      rewriter_.bind(output, builder_.add(conversion.op, conversion.inputs));
    }
  }

  const Graph& source_;
  Rewriter rewriter_;
  Builder& builder_;
  const Graph& graph_;  // The new one.
};

// A node moves onto integers if all that reads its elements would quantise them alike.
class QuantizeHoister {
 public:
  explicit QuantizeHoister(const Graph& source) : source_(source), rewriter_(source), values_(source.values.size()) {}

  Graph run() && {
    find_what_follows_integers();
    find_what_readers_want();
    for (const Node& node : source_.nodes) rewrite(node);
    return std::move(rewriter_).finish();
  }

 private:
  struct State {
    bool follows_integers = false;  // Elsewhere nothing would fuse, and hoisting over a Slice only makes more work.
    const Node* wanted = nullptr;   // A Quantize that its readers come to.
    bool is_needed_otherwise = false;
    std::vector<std::pair<const Node*, ValueId>> quantized;  // In the new graph.
  };

  bool is_movable(const Node& node) const {
    return node.op.is<Quantize>() && is_byte(source_.dtype(node.outputs[0])) && per_tensor(source_, node);
  }
  bool are_alike(const Node& a, const Node& b) const {
    return per_tensor(source_, a) == per_tensor(source_, b) && a.op.as<Quantize>()->tie == b.op.as<Quantize>()->tie;
  }
  const Node* sole_form(ValueId id) const { return values_[id].is_needed_otherwise ? nullptr : values_[id].wanted; }
  // The Quantize that moves above this node, if one does.
  const Node* hoisted_over(const Node& node) const {
    const bool can_move = node.outputs.size() == 1 && values_[node.outputs[0]].follows_integers;
    return can_move && moved_operands(node) > 0 ? sole_form(node.outputs[0]) : nullptr;
  }

  void find_what_follows_integers() {
    for (const Node& node : source_.nodes) {
      const bool follows = node.op.is<Dequantize>() || std::ranges::any_of(node.inputs, [&](ValueId id) {
                             return id != kAbsent && values_[id].follows_integers;
                           });
      for (const ValueId id : node.outputs) values_[id].follows_integers = follows;
    }
  }

  void find_what_readers_want() {
    for (const ValueId id : source_.outputs) values_[id].is_needed_otherwise = true;
    for (auto node = source_.nodes.rbegin(); node != source_.nodes.rend(); ++node) {
      if (node->op.is<ShapeOf>()) continue;
      const Node* form = is_movable(*node) ? &*node : hoisted_over(*node);
      const size_t count = form == nullptr ? 0 : std::max<size_t>(moved_operands(*node), 1);
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->inputs[i] == kAbsent) continue;
        State& value = values_[node->inputs[i]];
        if (i < count && (value.wanted == nullptr || are_alike(*value.wanted, *form))) {
          value.wanted = form;
        } else {
          value.is_needed_otherwise = true;
        }
      }
    }
  }

  ValueId convert(ValueId floats, const Node& form) {
    ValueIds inputs = {floats, rewriter_[form.input(1)], rewriter_[form.input(2)]};
    rewriter_.builder().set_name(form.name);
    return rewriter_.builder().add(form.op, std::move(inputs));
  }

  ValueId integers(ValueId old, const Node& form) {
    for (const auto& [made_by, id] : values_[old].quantized) {
      if (are_alike(*made_by, form)) return id;
    }
    return values_[old].quantized.emplace_back(&form, convert(rewriter_[old], form)).second;
  }

  void rewrite(const Node& node) {
    if (is_movable(node)) return rewriter_.bind(node.outputs[0], integers(node.inputs[0], node));
    if (const Node* form = node.op.is<ShapeOf>() ? sole_form(node.inputs[0]) : nullptr) {
      return rewriter_.replace(node, node.op, {integers(node.inputs[0], *form)});
    }
    const Node* form = hoisted_over(node);
    if (form == nullptr) return rewriter_.copy(node);
    ValueIds inputs = node.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = i < moved_operands(node) ? integers(inputs[i], *form) : rewriter_[inputs[i]];
    }
    if (node.op.is<Pad>()) {
      inputs.resize(std::max(inputs.size(), kPadValue + 1), kAbsent);
      ValueId& value = inputs[kPadValue];
      value = convert(value != kAbsent ? value : rewriter_.builder().scalar(DType::kFloat32, 0), *form);
    }
    rewriter_.replace(node, node.op, std::move(inputs));
    values_[node.outputs[0]].quantized.emplace_back(form, rewriter_[node.outputs[0]]);
  }

  const Graph& source_;
  Rewriter rewriter_;
  std::vector<State> values_;
};

}  // namespace

Graph sink_dequantize(const Graph& graph) { return DequantizeSinker(graph).run(); }

Graph hoist_quantize(const Graph& graph) { return QuantizeHoister(graph).run(); }

}  // namespace halfpixel
