#include "backends/cpu/steps/indexing/addressing.hpp"

#include <utility>

#include "core/integers.hpp"
#include "ops/axes.hpp"
#include "ops/gather.hpp"
#include "ops/indexed.hpp"
#include "ops/rearrange.hpp"

namespace halfpixel::cpu {
namespace {

// Adds a loop inside the others, or lengthens the innermost if the two make one.
void add_loop(TileAxes& axes, int64_t extent, int64_t scattered, int64_t index) {
  if (extent == 1) return;
  for (TileAxis& axis : axes) axis.dense *= extent;
  if (!axes.empty() && axes.back().scattered == extent * scattered && axes.back().index == extent * index) {
    extent *= axes.back().extent;
    axes.pop_back();
  }
  axes.push_back({extent, scattered, 1, index});
}

// For Gather and GatherND: x is [outer, the named axes, inner], and each of `outer` has `rows` of indices.
void address_slices(const Shape& x, size_t first, size_t count, int64_t rows, bool shares_indices, Addressing& to) {
  const int64_t outer = product(x, 0, first);
  const auto row_length = static_cast<int64_t>(count);
  to.lengths = x.slice(first, first + count);
  to.strides = dense_strides(x).slice(first, first + count);
  add_loop(to.axes, outer, x.element_count() / outer, shares_indices ? 0 : rows * row_length);
  add_loop(to.axes, rows, 0, row_length);
  add_loop(to.axes, product(x, first + count, x.size()), 1, 0);
}

// PyTorch gathers rows by repeating each index for every channel. Reading through that lets the rows move whole.
ValueId before_repeats(const Graph& graph, ValueId indices) {
  const Node* producer = graph.producer(indices);
  if (producer == nullptr || !producer->op.is<Expand, Tile>()) return indices;
  const Shape& shape = graph.shape(indices);
  const Shape source = with_rank(graph.shape(producer->inputs[0]), shape.size());
  const auto broadcasts = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  return std::ranges::equal(source, shape, broadcasts) ? producer->inputs[0] : indices;
}

void address_elements(const Graph& graph, const Shape& x, int64_t given_axis, Addressing& to) {
  const size_t along = normalize_axis(given_axis, x.size());
  const Shape& extents = graph.shape(to.indices);
  Shape strides = dense_strides(x);
  to.lengths = {x[along]};
  to.strides = {std::exchange(strides[along], 0)};
  to.indices = before_repeats(graph, to.indices);
  const Shape index_strides = broadcast_strides(graph.shape(to.indices), x.size());
  for (size_t axis = 0; axis < x.size(); ++axis) add_loop(to.axes, extents[axis], strides[axis], index_strides[axis]);
}

// Puts the loops in the order that Addressing describes. A part that they lack is a loop of one turn.
void cut_into_tiles(int64_t element_bytes, Addressing& to) {
  TileAxes& axes = to.axes;
  TileAxis cell = {1, 1, 1};
  if (!axes.empty() && axes.back().scattered == 1 && axes.back().index == 0) {
    cell = axes.back();
    axes.pop_back();
  }
  cell.piece = std::min(cell.extent, 4 * kTileBytes / element_bytes);
  const int64_t cell_bytes = cell.piece * element_bytes;

  size_t first = axes.size();
  for (int64_t step = std::ssize(to.lengths); first > 0 && axes[first - 1].index == step;) step *= axes[--first].extent;
  if (first == axes.size()) axes.emplace_back();
  // A piece of a cell has gaps beside it, which the cells of a line must not.
  const int64_t most = cell.piece < cell.extent ? 1 : std::min(ceil_div(kTileBytes, cell_bytes), kMaxIndexedLine);
  to.line_places = take_line(axes, first, most);

  if (axes.size() == 1 || axes[axes.size() - 2].index != 0) axes.insert(axes.end() - 1, TileAxis{});
  axes[axes.size() - 2].piece = ceil_div(kTileBytes, std::ssize(to.line_places) * cell_bytes);
  axes.insert(axes.begin(), cell);
}

}  // namespace

Addressing addressing_of(const Graph& graph, const Node& node) {
  const Shape& x = graph.shape(node.inputs[0]);
  const Shape& indices = graph.shape(node.inputs[1]);
  Addressing result;
  result.indices = node.inputs[1];
  if (const auto* gather = node.op.as<Gather>()) {
    address_slices(x, normalize_axis(gather->axis, x.size()), 1, indices.element_count(), true, result);
  } else if (node.op.is<GatherND, ScatterND>()) {
    const auto batch = static_cast<size_t>(node.op.is<GatherND>() ? node.op.as<GatherND>()->batch_axes : 0);
    address_slices(x, batch, indices.back(), product(indices, batch, indices.size() - 1), false, result);
  } else {
    const auto* scatter = node.op.as<ScatterElements>();
    address_elements(graph, x, scatter != nullptr ? scatter->axis : node.op.as<GatherElements>()->axis, result);
  }
  cut_into_tiles(static_cast<int64_t>(size_of(graph.dtype(node.inputs[0]))), result);
  return result;
}

}  // namespace halfpixel::cpu
