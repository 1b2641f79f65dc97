#include "backends/cpu/batch_items.hpp"

#include <algorithm>

#include "graph/rewriter.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/integer_products.hpp"
#include "ops/lookup.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_binary.hpp"
#include "ops/quantized_mean.hpp"
#include "ops/quantized_rows.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/resize.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"
#include "ops/unary.hpp"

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
  if (op.is<Conv, ConvTranspose, IntegerConv, IntegerConvTranspose, Pool, Unary, Cast, Lookup, Reshape, DepthToSpace,
            SpaceToDepth>())
    return true;
  if (op.is<QuantizedSoftmax, QuantizedLogSoftmax, QuantizedL2Normalize>()) return rank > 1;
  if (op.is<MatMul, IntegerMatMul>()) return in.rank(1) <= rank && batch_axes(in.shape(1)).element_count() == 1;
  if (op.is<Reduce, QuantizedMean>()) return std::ranges::all_of(in.ints(1), is_inner);
  if (op.is<Pad>()) return Pad::amounts(in).begin[0] == 0;
  if (op.is<Slice>()) return read_of(op, in).strides[0] == dense_strides(in.shape(0))[0];
  if (const auto* transpose = op.as<Transpose>()) return transpose->permutation[0] == 0;
  if (const auto* softmax = op.as<Softmax>()) return is_inner(softmax->axis);
  if (const auto* gather = op.as<Gather>()) return is_inner(gather->axis);
  if (const auto* reduce = op.as<ArgReduce>()) return is_inner(reduce->axis);
  if (const auto* quantize = op.as<Quantize>()) return in[1].size() == 1 || is_inner(quantize->axis);
  if (const auto* dequantize = op.as<Dequantize>()) return in[1].size() == 1 || is_inner(dequantize->axis);
  if (const auto* resize = op.as<Resize>()) {
    const std::vector<ResizeTable> tables = resize_tables(*resize, in);
    return resize->transform != Resize::Transform::kRegion && (tables.empty() || tables[0].axis != 0);
  }
  return false;
}

// Only a reshape may change the length of the first axis, so each item keeps a run of elements to itself.
bool keeps_items_apart(const Graph& graph, const Node& node) {
  const auto keeps_length = [&](ValueId id) {
    return id == kAbsent || graph.constant(id) != nullptr || graph.shape(id)[0] == graph.shape(node.outputs[0])[0];
  };
  if (!node.op.is<Reshape>() && !std::ranges::all_of(node.inputs, keeps_length)) return false;
  const GraphOperands in(graph, node.inputs);
  if (node.op.is<Binary, QuantizedBinary, Select>())
    return broadcasts_within_items(in, graph.shape(node.outputs[0]).size());
  // Concat takes any operands but constants, and the others only their first.
  for (size_t i = 0; i < in->size(); ++i) {
    if (in->known(i) == (i == 0 || node.op.is<Concat>())) return false;
  }
  return node.op.is<Concat>() || reads_within_items(node.op, in);
}

Shape of_one_item(Shape shape, int64_t items) {
  shape[0] /= items;
  return shape;
}

void copy_for_one_item(const Graph& graph, const Node& node, int64_t items, Rewriter& rewriter) {
  std::vector<ValueId> in = rewriter[node.inputs];
  if (node.op.is<Reshape>()) in[1] = rewriter.builder().ints(of_one_item(graph.shape(node.outputs[0]), items));
  if (const auto* resize = node.op.as<Resize>(); resize != nullptr && node.input(2) != kAbsent) {
    Shape sizes = GraphOperands(graph, node.inputs)->ints(2);
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (normalize_axis(resize->axes[i], graph.shape(node.inputs[0]).size()) == 0) sizes[i] /= items;
    }
    in[2] = rewriter.builder().ints(sizes);
  }
  rewriter.replace(node, node.op, std::move(in));
}

}  // namespace

int64_t item_count(const Graph& graph) {
  return graph.inputs.empty() || graph.shape(graph.inputs[0]).empty() ? 1 : graph.shape(graph.inputs[0])[0];
}

std::optional<Graph> graph_of_one_item(const Graph& graph) {
  const int64_t items = item_count(graph);
  const auto is_batch = [&](ValueId id) {
    const Shape& shape = graph.shape(id);
    return graph.constant(id) == nullptr && !shape.empty() && shape[0] % items == 0 && shape.element_count() > 0;
  };
  const auto splits = [&](const Node& node) {
    return node.outputs.size() == 1 && is_batch(node.outputs[0]) && keeps_items_apart(graph, node);
  };
  if (items < 2 || !std::ranges::all_of(graph.inputs, is_batch) || !std::ranges::all_of(graph.outputs, is_batch) ||
      !std::ranges::all_of(graph.nodes, splits)) {
    return std::nullopt;
  }
  Rewriter rewriter(graph, /*specialized=*/true);
  for (const ValueId id : graph.inputs)
    rewriter.bind(id, rewriter.builder().input({graph.dtype(id), of_one_item(graph.shape(id), items)}));
  for (const Node& node : graph.nodes) {
    copy_for_one_item(graph, node, items, rewriter);
    const ValueId result = node.outputs[0];
    if (rewriter.builder().shape(rewriter[result]) != of_one_item(graph.shape(result), items)) return std::nullopt;
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel::cpu
