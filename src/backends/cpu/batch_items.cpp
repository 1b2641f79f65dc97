#include "backends/cpu/batch_items.hpp"

#include <algorithm>

#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "graph/sizes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/integer_products.hpp"
#include "ops/pad.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_mean.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/resize.hpp"
#include "ops/slice.hpp"

namespace halfpixel::cpu {
namespace {

bool broadcasts_within_items(const Operands& in, size_t rank) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.known(i) ? with_rank(in.shape(i), rank)[0] != 1 : in.rank(i) != rank) return false;
  }
  return true;
}

// For a node whose only operand that is not constant is the first.
bool reads_within_items(const Op& op, const Operands& in) {
  const size_t rank = in.rank(0);
  const auto is_inner = [&](int64_t axis) { return normalize_axis(axis, rank) != 0; };
  switch (op.pattern()) {
    case AccessPattern::kElementwise:
    case AccessPattern::kWithinItems:
    case AccessPattern::kReshape: return true;
    case AccessPattern::kAlongRows: return rank > 1;
    case AccessPattern::kAlongAxis: return is_inner(op.axis());
    case AccessPattern::kBroadcast:
    case AccessPattern::kOpaque: break;
  }
  if (op.is<MatMul, IntegerMatMul>()) return in.rank(1) <= rank && batch_axes(in.shape(1)).element_count() == 1;
  if (op.is<Reduce, QuantizedMean>()) return std::ranges::all_of(in.ints(1), is_inner);
  if (op.is<Pad>()) return Pad::amounts(in).begin[0] == 0;
  if (op.is<Slice>()) return read_of(op, in).strides[0] == dense_strides(in.shape(0))[0];
  if (const auto* transpose = op.as<Transpose>()) return transpose->permutation[0] == 0;
  if (const auto* gather = op.as<Gather>()) return is_inner(gather->axis);
  if (const auto* quantize = op.as<Quantize>()) return in[1].size() == 1 || is_inner(quantize->axis);
  if (const auto* dequantize = op.as<Dequantize>()) return in[1].size() == 1 || is_inner(dequantize->axis);
  if (const auto* resize = op.as<Resize>()) {
    const std::vector<ResizeTable> tables = resize_tables(*resize, in);
    return resize->transform != Resize::Transform::kRegion && (tables.empty() || tables[0].axis != 0);
  }
  return false;
}

bool stays_within_items(const Op& op, const Operands& in, size_t result_rank) {
  if (op.pattern() == AccessPattern::kBroadcast) return broadcasts_within_items(in, result_rank);
  // Concat takes any operands but constants, and the others only their first.
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.known(i) == (i == 0 || op.is<Concat>())) return false;
  }
  return op.is<Concat>() || reads_within_items(op, in);
}

// Only a reshape may change the length of the first axis, so each item keeps a run of elements to itself.
bool keeps_items_apart(const Graph& graph, const Node& node) {
  const Shape& result = graph.dims(node.outputs[0]);
  const auto keeps_length = [&](ValueId id) { return is_known(graph, id) || graph.dims(id)[0] == result[0]; };
  if (!node.op.is<Reshape>() && !std::ranges::all_of(node.inputs, keeps_length)) return false;
  const auto measure = [op = node.op, rank = result.size()](const Operands& in) {
    return Shape{stays_within_items(op, in, rank) ? 1 : 0};
  };
  return assume(graph, "", node.inputs, measure) == Shape{1};
}

// Nothing unless the items divide the first axis. If their number varies, they must be all of it.
std::optional<Shape> of_one_item(Shape dims, int64_t items) {
  if (dims.empty() || contains(dims, 0)) return std::nullopt;
  if (varies(items) || varies(dims[0]) ? dims[0] != items : dims[0] % items != 0) return std::nullopt;
  dims[0] /= items;
  return dims;
}

// `result` is one item's.
void copy_for_one_item(const Graph& graph, const Node& node, const Shape& result, Rewriter& rewriter) {
  std::vector<ValueId> in = rewriter[node.inputs];
  if (node.op.is<Reshape>()) in[1] = rewriter.builder().list_of_dims(result);
  if (const auto* resize = node.op.as<Resize>(); resize != nullptr && node.input(2) != kAbsent) {
    // The batch keeps its length, so of the sizes only that one changes.
    const Shape axes = normalize_axes(resize->axes, result.size());
    Shape divisors;
    for (const int64_t axis : axes) divisors.push_back(axis == 0 ? graph.dims(graph.inputs[0])[0] : 1);
    Builder& builder = rewriter.builder();
    in[2] = binary(builder, Binary::Kind::kDiv, cast(builder, in[2], DType::kInt64), builder.list_of_dims(divisors));
  }
  rewriter.replace(node, node.op, in);
}

}  // namespace

std::optional<Graph> graph_of_one_item(const Graph& graph) {
  if (graph.inputs.empty() || graph.dims(graph.inputs[0]).empty()) return std::nullopt;
  const int64_t items = graph.dims(graph.inputs[0])[0];
  if (items == 0 || items == 1) return std::nullopt;
  const auto item_dims = [&](ValueId id) {
    return is_known(graph, id) ? std::nullopt : of_one_item(graph.dims(id), items);
  };
  const auto is_batch = [&](ValueId id) { return item_dims(id).has_value(); };
  const auto splits = [&](const Node& node) {
    return node.outputs.size() == 1 && is_batch(node.outputs[0]) && keeps_items_apart(graph, node);
  };
  if (!std::ranges::all_of(graph.inputs, is_batch) || !std::ranges::all_of(graph.outputs, is_batch) ||
      !std::ranges::all_of(graph.nodes, splits)) {
    return std::nullopt;
  }
  Rewriter rewriter(graph, /*specialized=*/true);
  for (const ValueId id : graph.inputs)
    rewriter.bind(id, rewriter.builder().input_of_dims(graph.dtype(id), item_dims(id).value_or(Shape())));
  for (const Node& node : graph.nodes) {
    const Shape result = item_dims(node.outputs[0]).value_or(Shape());
    copy_for_one_item(graph, node, result, rewriter);
    if (rewriter.builder().dims(rewriter[node.outputs[0]]) != result) return std::nullopt;
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel::cpu
