#include "backends/cpu/steps/products/conv.hpp"

#include <algorithm>

#include "backends/cpu/steps/products/line_weights.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "ops/products.hpp"
#include "ops/rearrange.hpp"

namespace halfpixel::cpu {
namespace {

// A batch that varies counts as one. Networks halve their maps as they double their channels, so a side that varies is
// taken from those, as for a photo of about 768 pixels. A line is taken to be as long as makes its layer a few
// tens of millions of products for each tap.
[[gnu::cold]] ConvShape at_nominal_size(ConvShape shape, const Shape& common, bool is_conv) {
  const int64_t most = std::max(shape.channels, shape.outputs);
  const int64_t side = shape.is_line ? std::clamp<int64_t>((1 << 25) / most / most, 32, 4096)
                                     : std::clamp<int64_t>(12288 / most, 24, 128);
  const auto size = [&](size_t axis) {
    return common[axis] != kUnknown ? common[axis] : axis == 0 && common.size() > 2 ? 1 : side;
  };
  // The inputs move with the outputs, so that a layer stays pointwise or not.
  const auto resize = [](WindowAxis& axis, int64_t output) {
    axis.input += output - std::exchange(axis.output, output);
  };
  if (is_conv && common.size() > 3 && !shape.is_line) {
    shape.images = size(0);
    if (common.size() == 5) resize(shape.deep, size(1));
    resize(shape.down, size(common.size() - 3));
    resize(shape.across, size(common.size() - 2));
    return shape;
  }
  int64_t pixels = 1;
  for (size_t axis = 0; axis + 1 < common.size(); ++axis) pixels *= size(axis);
  shape.images = 1;
  resize(shape.down, shape.is_line ? 1 : pixels);
  resize(shape.across, shape.is_line ? pixels : 1);
  return shape;
}

ConvShape as_matrix(const Graph& graph, const Node& node) {
  const Extents out = extents_of(graph.shape(node.outputs[0]));
  return {.down = {out.rows, out.rows},
          .across = {out.width, out.width},
          .channels = graph.shape(node.inputs[0]).back(),
          .outputs = out.channels};
}

// Some formats have no convolution of one axis, and hold a sound as an image that is one pixel high or wide, whatever
// its length.
void find_line(ConvShape& shape, const Shape& common) {
  const auto is_single = [&](const WindowAxis& axis, size_t index) { return common[index] == 1 && is_pointwise(axis); };
  if (common.size() != 4 || shape.taps() == 1) return;
  if (is_single(shape.across, 2) && !is_single(shape.down, 1)) {
    std::swap(shape.down, shape.across);
    shape.is_line = true;
  } else {
    shape.is_line = is_single(shape.down, 1);
  }
}

PackedGemm pack_floats(Lowering& lowering, const Node& node, const ConvShape& shape) {
  const ProductLayer layer = describe_float_layer(lowering, node, shape);
  return {lowering, layer, choose_float_kernel(lowering.machine, layer)};
}

}  // namespace

std::optional<ConvShape> product_shape(const Graph& graph, const Node& node) {
  if (!has_plain_bias(graph, node)) return std::nullopt;
  const Conv* conv = ProductView(head_of(node.op)).conv;
  if (conv == nullptr) return has_constant_weights(node) ? std::optional(as_matrix(graph, node)) : std::nullopt;
  const Shape& weights = graph.shape(node.inputs[1]);
  ConvShape shape = window_shape(conv->window, graph.shape(node.inputs[0]), spatial(weights));
  shape.outputs = weights[0];
  shape.groups = conv->groups;
  if (const Fused* fused = as_fused(node.op)) find_line(shape, fused->common_shape);
  if (shape.is_line && shape.is_pointwise() && !shape.is_depthwise()) {
    std::swap(shape.down, shape.across);
    shape.is_line = false;
  }
  return shape.can_be_staged() ? std::optional(shape) : std::nullopt;
}

ValueId planar_source(const Graph& graph, const ConvShape& shape, ValueId x) {
  constexpr int64_t kMaxPlanes = 8;
  const Node* producer = graph.producer(x);
  const auto* transpose = producer != nullptr && !shape.is_line ? producer->op.as<Transpose>() : nullptr;
  const bool is_planar = transpose != nullptr && transpose->permutation == to_channels_last(graph.shape(x).size());
  return is_planar && shape.taps() > 1 && shape.channels <= kMaxPlanes && shape.groups == 1 ? producer->inputs[0]
                                                                                            : kAbsent;
}

bool ProductLayer::has_one_zero_point() const {
  return std::ranges::adjacent_find(zero_points, std::not_equal_to()) == zero_points.end();
}

std::string ProductLayer::cache_key() const {
  std::string bytes = key_part({shape.groups, outputs_vary_fastest, is_planar, flip(), parts});
  for (const int32_t zero_point : zero_points) {
    bytes.push_back(static_cast<char>(zero_point));
  }
  if (!zero_points.empty() && has_one_zero_point()) bytes.resize(bytes.size() + 1 - zero_points.size());
  return bytes;
}

[[gnu::cold]] ProductLayer describe_layer(const Graph& graph, const Node& node, const ConvShape& shape) {
  if (!has_constant_weights(node)) {
    const Tensor* bias = graph.constant(node.input(kBiasOperand));
    return {.shape = shape, .weights = {}, .bias = bias != nullptr && is_float(bias->dtype()) ? *bias : Tensor()};
  }
  const Fused& fused = *as_fused(node.op);
  const MatMul* matmul = ProductView(fused.head).matmul;
  ProductLayer layer{.shape = at_nominal_size(shape, fused.common_shape, matmul == nullptr),
                     .weights = *graph.constant(node.inputs[1]),
                     .outputs_vary_fastest = matmul != nullptr && !matmul->transpose_b,
                     .is_planar = planar_source(graph, shape, node.inputs[0]) != kAbsent};
  const Tensor* bias = graph.constant(node.input(matmul != nullptr ? size_t{Fused::kBias} : kBiasOperand));
  if (bias != nullptr && fused.head_result == DType::kFloat32) layer.bias = *bias;
  return layer;
}

// It gives coordinates and scores, with no later layer to average its errors.
bool is_small_head(const Lowering& lowering, const Node& node, const ProductLayer& layer) {
  constexpr int64_t kFewOutputs = 32;
  constexpr double kFewMultiplyAdds = 8 << 20;
  // Fetching a weight takes about as long as using it for 16 pixels.
  const double work = static_cast<double>(std::max<int64_t>(layer.shape.output_pixels(), 16)) *
                      static_cast<double>(layer.weights.size());
  return (layer.shape.outputs <= kFewOutputs || work <= kFewMultiplyAdds) && lowering.is_last_product(node);
}

// A first layer reads pixels, whose differences are too small beside them for bfloat16.
ProductLayer describe_float_layer(Lowering& lowering, const Node& node, const ConvShape& shape) {
  constexpr int64_t kMostImageChannels = 4;
  ProductLayer layer = describe_layer(lowering.graph, node, shape);
  if (!layer.weights) return layer;
  const bool is_first = layer.is_planar || shape.channels <= kMostImageChannels;
  layer.may_round = lowering.may_round(node) && !is_first && !is_small_head(lowering, node, layer);
  layer.format = product_format(lowering, node, shape);
  layer.reads_halves = !layer.is_planar && lowering.format_of(node.inputs[0]).is_half();
  if (layer.bias && layer.format.is_half()) layer.bias = layer.format.convert(layer.bias.reshaped({shape.outputs}));
  return layer;
}

const GemmKernel& choose_float_kernel(const Machine& machine, const ProductLayer& layer) {
  // The second row converts its input while it stages it.
  if (layer.format.is_half()) return *machine.half_kernels->gemm[layer.reads_halves ? 0 : 1];
  // Plain float32 has a loop of its own for this, which a row of several lanes for each output cannot match.
  const WindowAxis& across = layer.shape.across;
  const bool shares_inputs = layer.is_planar && across.kernel == 3 && across.stride == 2 && across.dilation == 1;
  const auto depth_for = [&](const GemmKernel& row) {
    if (shares_inputs && row.takes_one_panel && layer.shape.outputs > row.lanes) return GemmDepth{};
    const GemmDepth depth = GemmLines(layer.shape, row, layer.is_planar).depth;
    if (!row.rounds) return row.weight_bits == 32 ? depth : GemmDepth{};
    // A word that read on, against weights of zero, would turn a neighbour's infinity into NaN.
    const bool suits = row.scale_inputs != nullptr ? layer.shape.is_pointwise() && layer.shape.groups == 1
                                                   : depth.run % row.group == 0;
    return layer.may_round && suits ? depth : GemmDepth{};
  };
  return choose_kernel(machine, {DType::kFloat32, layer.shape.group_outputs(), layer.shape.output_pixels(), depth_for});
}

bool lower_float_product(Lowering& lowering, const Node& node) {
  const std::optional<ConvShape> shape = product_shape(lowering.graph, node);
  if (!shape) return false;
  if (shape->is_depthwise()) {
    lowering.emit(make_depthwise_conv(lowering, node, *shape), node, "depthwise");
  } else if (!lower_winograd(lowering, node, *shape) && !lower_line_winograd(lowering, node, *shape) &&
             !lower_image_conv(lowering, node, *shape)) {
    const auto pack = [&] { return pack_floats(lowering, node, *shape); };
    lower_gemm(lowering, node, *shape, once_unless_fed(lowering, node, pack), nullptr);
  }
  return true;
}

}  // namespace halfpixel::cpu
