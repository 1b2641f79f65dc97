#include <algorithm>
#include <optional>
#include <ranges>
#include <unordered_set>

#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "graph/sizes.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/generate.hpp"
#include "ops/matmul.hpp"
#include "ops/pad.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_mean.hpp"
#include "ops/rearrange.hpp"
#include "ops/reduce.hpp"
#include "ops/reshape.hpp"
#include "ops/resize.hpp"
#include "ops/slice.hpp"
#include "passes/passes.hpp"
#include "passes/reshape_layout.hpp"

namespace halfpixel {
namespace {

constexpr const char* kLayoutSuffix = "/layout";

bool is_identity(const Shape& layout) { return std::ranges::is_sorted(layout); }

// The layout of what is left when these axes are removed.
Shape without_axes(const Shape& layout, const Shape& axes) {
  const Shape removed = permute(layout, axes);
  Shape rest;
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    if (contains(axes, axis)) continue;
    rest.push_back(layout[axis] - std::ranges::count_if(removed, [&](int64_t place) { return place < layout[axis]; }));
  }
  return rest;
}

// The values that go on to be a matrix product's rows, with only elementwise nodes on the way.
std::vector<bool> rows_of_products(const Graph& graph) {
  std::vector<bool> are_rows(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.op.is<MatMul>()) are_rows[node.inputs[0]] = true;
    if (!are_rows[node.outputs[0]]) continue;
    if (node.op.pattern() == AccessPattern::kElementwise) are_rows[node.inputs[0]] = true;
    if (node.op.pattern() != AccessPattern::kBroadcast) continue;
    for (const ValueId id : node.inputs) are_rows[id] = true;
  }
  return are_rows;
}

// No transpose is copied. Instead each old value has a layout: its axis i is axis layout[i] of its new value. An
// operator with no layout of its own works on the new value with its axes renumbered, and a transpose is made only
// where some operator or output needs another order.
class Sinker {
 public:
  explicit Sinker(const Graph& source)
      : source_(source), rewriter_(source), builder_(rewriter_.builder()), placements_(source.values.size()) {}

  Graph run() && {
    for (const Node& node : source_.nodes) {
      const auto is_plain = [&](ValueId id) { return id == kAbsent || !placements_[id].layout; };
      if (!node.op.is<Transpose>() && std::ranges::all_of(node.inputs, is_plain)) {
        rewriter_.copy(node);
        continue;
      }
      builder_.set_name(node.name);
      if (!sink(node)) rewriter_.replace(node, node.op, in_plain_order(node.inputs));
    }
    ValueIds outputs = in_plain_order(source_.outputs);
    return std::move(builder_).finish(std::move(outputs));
  }

 private:
  struct Placement {
    std::optional<Shape> layout;
    std::vector<std::pair<Shape, ValueId>> copies;  // In other layouts.
  };

  Shape layout_of(ValueId old) const { return placements_[old].layout.value_or(all_axes(source_.shape(old).size())); }

  bool has_plain_form(ValueId old) const {
    const auto is_plain = [](const auto& copy) { return is_identity(copy.first); };
    return is_identity(layout_of(old)) || std::ranges::any_of(placements_[old].copies, is_plain);
  }

  void place(ValueId old, ValueId id, const Shape& layout) {
    rewriter_.bind(old, id);
    placements_[old].layout = layout;
  }

  // A transpose that moves only axes of length 1 moves no data.
  ValueId reorder(ValueId id, const Shape& permutation) {
    if (!source_.specialized || is_identity(permutation)) return transpose(builder_, id, permutation);
    const Shape shape = builder_.dims(id);
    Shape moved;
    std::ranges::copy_if(permutation, std::back_inserter(moved), [&](int64_t axis) { return shape[axis] != 1; });
    return is_identity(moved) ? reshape(builder_, id, permute(shape, permutation))
                              : transpose(builder_, id, permutation);
  }

  // A transpose of the file's keeps its name. One that a layout calls for is named after its neighbour, but not alike.
  std::string name_for_copy(const Node& producer) {
    if (computing_names_.empty()) {
      for (const Node& node : source_.nodes) {
        if (!node.op.is<Transpose, Reshape>()) computing_names_.insert(node.name);
      }
    }
    const bool is_taken = !producer.op.is<Transpose>() || computing_names_.contains(producer.name);
    return is_taken && !producer.name.ends_with(kLayoutSuffix) ? producer.name + kLayoutSuffix : producer.name;
  }

  // The new value for `old` in the given layout, which may have more axes: those go in front, as in broadcasting.
  ValueId in_layout(ValueId old, const Shape& wanted) {
    const Shape present = layout_of(old);
    if (present == wanted) return rewriter_[old];
    for (const auto& [layout, id] : placements_[old].copies) {
      if (layout == wanted) return id;
    }
    if (const Node* producer = source_.producer(old)) builder_.set_name(name_for_copy(*producer));
    Shape extended = all_axes(wanted.size() - present.size());
    const ValueId widened = unsqueeze(builder_, rewriter_[old], extended);
    const auto added = static_cast<int64_t>(extended.size());
    for (const int64_t axis : present) extended.push_back(axis + added);
    const ValueId id = reorder(widened, permute(extended, inverse(wanted)));
    return placements_[old].copies.emplace_back(wanted, id).second;
  }

  ValueIds in_plain_order(ValueIds ids) {
    for (ValueId& id : ids) {
      if (id != kAbsent) id = in_layout(id, all_axes(source_.shape(id).size()));
    }
    return ids;
  }

  bool sink(const Node& node) {
    const Op& op = node.op;
    if (op.pattern() == AccessPattern::kBroadcast || op.is<Concat>()) return sink_through_many(node);
    if (node.inputs.empty()) return false;
    const Shape layout = layout_of(node.inputs[0]);
    if (const auto* reordering = op.as<Transpose>()) {
      place(node.outputs[0], rewriter_[node.inputs[0]], permute(layout, reordering->permutation));
      return true;
    }
    if (is_identity(layout)) return false;
    if (op.pattern() == AccessPattern::kElementwise) return emit(node, op, layout);
    if (const auto* quantize = op.as<Quantize>()) return emit_conversion(node, *quantize, layout);
    if (const auto* dequantize = op.as<Dequantize>()) return emit_conversion(node, *dequantize, layout);
    if (op.is<Reshape>()) return sink_through_reshape(node, layout);
    if (op.is<ShapeOf>()) {
      const ValueId dims = builder_.add(op, {rewriter_[node.inputs[0]]});
      rewriter_.bind(node.outputs[0], builder_.add(Gather{0}, {dims, builder_.ints(layout)}));
      return true;
    }
    return sink_through_axes(node, layout);
  }

  // Adds `op` on the first input as it lies. Its other operands stay, but for one that is replaced by a list.
  bool emit(const Node& node, const Op& op, const Shape& result_layout, size_t list_operand = 0,
            const Shape& list = {}) {
    ValueIds inputs = node.inputs;
    inputs[0] = kAbsent;
    inputs = in_plain_order(std::move(inputs));
    inputs[0] = rewriter_[node.inputs[0]];
    if (list_operand > 0) {
      inputs.resize(std::max(inputs.size(), list_operand + 1), kAbsent);
      inputs[list_operand] = builder_.ints(list);
    }
    rewriter_.replace(node, op, std::move(inputs));
    for (const ValueId output : node.outputs) placements_[output].layout = result_layout;
    return true;
  }

  template <class T>
  bool emit_on_axis(const Node& node, T op, const Shape& layout, const Shape& result_layout) {
    op.axis = layout[normalize_axis(op.axis, layout.size())];
    return emit(node, op, result_layout);
  }

  // The axis means nothing, and may be out of range, unless a parameter is a list.
  template <class T>
  bool emit_conversion(const Node& node, const T& op, const Shape& layout) {
    const auto is_list = [&](ValueId id) { return id != kAbsent && source_.shape(id).element_count() != 1; };
    if (!is_list(node.input(1)) && !is_list(node.input(2))) return emit(node, op, layout);
    return emit_on_axis(node, op, layout, layout);
  }

  // Operators that name the axes on which they work.
  bool sink_through_axes(const Node& node, const Shape& layout) {
    const Op& op = node.op;
    const GraphOperands in(source_, node.inputs);
    if (op.pattern() == AccessPattern::kAlongAxis)
      return emit(node, op.along(layout[normalize_axis(op.axis(), layout.size())]), layout);
    if (const auto* gather = op.as<Gather>(); gather != nullptr && in->rank(1) <= 1) {
      const Shape dropped = normalize_axes(in->rank(1) == 0 ? Shape{gather->axis} : Shape{}, layout.size());
      return emit_on_axis(node, *gather, layout, without_axes(layout, dropped));
    }
    if (op.pattern() == AccessPattern::kAlongRows) {
      // These work on the last axis, which must still be last.
      return layout.back() + 1 == std::ssize(layout) && emit(node, op, layout);
    }
    if (const auto* resize = op.as<Resize>()) {
      Resize moved = *resize;
      moved.axes = permute(layout, normalize_axes(resize->axes, layout.size()));
      return emit(node, moved, layout);
    }
    if (op.is<Slice>() && in->known(3)) return emit(node, op, layout, 3, permute(layout, Slice::axes(in)));
    if (op.is<Pad>() && in->known(3)) return emit(node, op, layout, 3, permute(layout, Pad::axes(in)));
    if (op.is<Tile>() && in->known(1)) return emit(node, op, layout, 1, permute(in->ints(1), inverse(layout)));
    if (op.is<Reduce, QuantizedMean>() && in->known(1)) {
      const bool keeps_dims = op.is<Reduce>() ? op.as<Reduce>()->keep_dims : op.as<QuantizedMean>()->keep_dims;
      const Shape axes = normalize_axes(in->ints(1), layout.size());
      // A product needs its rows whole anyway, and a normalisation before it is one pass only if they are.
      const Shape last = {std::ssize(layout) - 1};
      if (keeps_dims && axes == last && layout.back() != last[0] && are_rows_[node.inputs[0]]) return false;
      return emit(node, op, keeps_dims ? layout : without_axes(layout, axes), 1, permute(layout, axes));
    }
    return false;
  }

  // Whether it is broadcast to another operand that a run computes, as a mask or a gate is.
  bool is_broadcast_to_another(const Node& node, ValueId id) const {
    const auto long_axes = [&](ValueId of) {
      return std::ranges::count_if(source_.shape(of), [](int64_t length) { return length != 1; });
    };
    return std::ranges::any_of(node.inputs, [&](ValueId other) {
      const bool is_computed = source_.constant(other) == nullptr && !source_.follows_from_sizes(other);
      return is_computed && long_axes(other) > long_axes(id);
    });
  }

  // The operands take the layout of the largest that has one. A mask's does not count: the larger operand may have no
  // layout only because an earlier pass has already put it in the right order. Nor is an operand transposed
  // where all of them are at hand in plain order.
  bool sink_through_many(const Node& node) {
    const size_t rank = source_.shape(node.outputs[0]).size();
    Shape layout = all_axes(rank);
    int64_t largest = -1;
    for (const ValueId id : node.inputs) {
      const Shape& shape = typical_shape(source_, id);
      const int64_t size = shape.is_static() ? shape.element_count() : INT64_MAX;
      if (size <= largest || source_.shape(id).size() != rank || is_identity(layout_of(id))) continue;
      if (!node.op.is<Concat>() && is_broadcast_to_another(node, id)) continue;
      largest = size;
      layout = layout_of(id);
    }
    const auto is_at_hand = [&](ValueId id) { return has_plain_form(id); };
    const auto has_layout = [&](ValueId id) { return source_.constant(id) != nullptr || layout_of(id) == layout; };
    if (is_identity(layout) ||
        (std::ranges::all_of(node.inputs, is_at_hand) && !std::ranges::all_of(node.inputs, has_layout)))
      return false;
    ValueIds inputs = node.inputs;
    for (ValueId& id : inputs) id = in_layout(id, layout);
    const auto* concat = node.op.as<Concat>();
    rewriter_.replace(node, concat != nullptr ? Concat{layout[normalize_axis(concat->axis, rank)]} : node.op, inputs);
    placements_[node.outputs[0]].layout = layout;
    return true;
  }

  bool sink_through_reshape(const Node& node, const Shape& layout) {
    const Shape& result = source_.dims(node.outputs[0]);
    if (!source_.specialized || contains(result, 0)) return false;
    const std::optional<ReshapeLayouts> found = reshape_layouts(source_, node, layout);
    if (!found) return false;
    const ReshapeLayouts& layouts = *found;
    // Rows that are joined, as attention's heads are, must be copied anyway, and what follows wants them as they are.
    if (layouts.input != layout && result.size() <= 3 && layout.back() + 1 == std::ssize(layout)) return false;
    const ValueId x = in_layout(node.inputs[0], layouts.input);
    builder_.set_name(node.name);
    place(node.outputs[0], reshape(builder_, x, permute(result, inverse(layouts.output))), layouts.output);
    return true;
  }

  const Graph& source_;
  Rewriter rewriter_;
  Builder& builder_;
  std::vector<Placement> placements_;
  std::vector<bool> are_rows_ = rows_of_products(source_);
  std::unordered_set<std::string_view> computing_names_;
};

}  // namespace

Graph sink_transposes(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op.is<Transpose>(); })) return graph;
  return Sinker(graph).run();
}

}  // namespace halfpixel
