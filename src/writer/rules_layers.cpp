// Pools, samplers, reductions and recurrent cells.
#include <algorithm>

#include "ops/axes.hpp"
#include "ops/cumulative_sum.hpp"
#include "ops/grid_sample.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/recurrent.hpp"
#include "ops/resize.hpp"
#include "ops/roi_align.hpp"
#include "ops/roi_pool.hpp"
#include "ops/softmax.hpp"
#include "writer/rules.hpp"

namespace halfpixel::writer {
namespace {

std::vector<Attribute> window_attributes(const Window& window, const Shape& kernel) {
  std::vector<Attribute> attributes = {{"kernel_shape", kernel}, {"strides", window.strides}};
  if (window.padding != Window::Padding::kExplicit) {
    attributes.emplace_back("auto_pad", window.padding == Window::Padding::kSameUpper ? "SAME_UPPER" : "SAME_LOWER");
    return attributes;
  }
  Shape pads = window.pads_begin;
  pads.append(window.pads_end);
  attributes.emplace_back("pads", pads);
  return attributes;
}

Wire conv(NodeWriter& n, const Conv& op) {
  return n.add("Conv", {n.input(0), n.input(1), n.input(2)}, attributes_of(op, n.in().shape(1)));
}

Wire conv_transpose(NodeWriter& n, const ConvTranspose& op) {
  return n.add("ConvTranspose", {n.input(0), n.input(1), n.input(2)}, attributes_of(op, n.in().shape(1)));
}

Wire matmul(NodeWriter& n, const MatMul& /*op*/) { return n.add("MatMul", {n.input(0), n.input(1)}); }

Wire pool(NodeWriter& n, const Pool& op) {
  std::vector<Attribute> attributes = window_attributes(op.window, op.kernel);
  if (op.window.dilations != Shape::filled(op.kernel.size(), 1)) {
    if (op.kind == Pool::Kind::kAverage) n.require_opset(19, "an average with dilations");
    attributes.emplace_back("dilations", op.window.dilations);
  }
  if (op.window.rounding != Window::Rounding::kFloor) attributes.emplace_back("ceil_mode", 1);
  if (op.divisor == Pool::Divisor::kInsidePadding) attributes.emplace_back("count_include_pad", 1);
  const DType dtype = n.dtype();
  const DType real = is_float(dtype) ? dtype : DType::kFloat64;
  return n.cast(n.add(op.name(), {n.cast(n.input(0), dtype, real)}, attributes), real, dtype);
}

std::string_view coordinate_mode(const NodeWriter& n, const Resize& op) {
  switch (op.transform) {
    case Resize::Transform::kAsymmetric: return "asymmetric";
    case Resize::Transform::kAlignCorners: return "align_corners";
    case Resize::Transform::kRegion: return "tf_crop_and_resize";
    case Resize::Transform::kSymmetric:
      n.require_opset(19, "a symmetric resize of open size");
      return "half_pixel_symmetric";
    case Resize::Transform::kHalfPixel:
    case Resize::Transform::kCentre: break;  // Never left by prepare().
  }
  const Shape& shape = n.result().shape;
  const bool may_be_unit = shape.size() != 4 || std::min(shape[2], shape[3]) <= 1;
  return op.unit_axis == Resize::UnitAxis::kOrigin && may_be_unit ? "pytorch_half_pixel" : "half_pixel";
}

Wire resize(NodeWriter& n, const Resize& op) {
  std::vector<Attribute> attributes = {{"mode", word_for(op.filter, {"nearest", "linear", "cubic"})},
                                       {"coordinate_transformation_mode", coordinate_mode(n, op)}};
  if (op.filter == Resize::Filter::kNearest) {
    attributes.emplace_back("nearest_mode",
                            word_for(op.tie, {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"}));
  }
  if (op.filter == Resize::Filter::kCubic) attributes.emplace_back("cubic_coeff_a", op.cubic_a);
  if (op.edge == Resize::Edge::kExclude && (op.filter == Resize::Filter::kCubic || op.antialias))
    attributes.emplace_back("exclude_outside", 1);
  if (op.transform == Resize::Transform::kRegion) attributes.emplace_back("extrapolation_value", op.fill);
  if (op.antialias) {
    n.require_opset(18, "antialiasing of an open size");
    attributes.emplace_back("antialias", 1);
  }
  if (!op.axes.empty()) {
    n.require_opset(18, "a resize of open size that keeps its aspect");
    attributes.emplace_back("axes", op.axes);
    attributes.emplace_back("keep_aspect_ratio_policy", word_for(op.aspect, {"stretch", "not_larger", "not_smaller"}));
  }
  return n.add("Resize", {n.input(0), n.input(3), n.input(1), n.list(2)}, attributes);
}

Wire grid_sample(NodeWriter& n, const GridSample& op) {
  n.require_opset(n.in().rank(0) == 4 ? 16 : 20, "this GridSample");
  const std::string_view mode = n.opset() >= 20 ? word_for(op.filter, {"nearest", "linear", "cubic"})
                                                : word_for(op.filter, {"nearest", "bilinear", "bicubic"});
  return n.add("GridSample", {n.input(0), n.input(1)},
               {{"mode", mode},
                {"padding_mode", word_for(op.outside, {"zeros", "border", "reflection"})},
                {"align_corners", op.align_corners}});
}

Wire roi_align(NodeWriter& n, const RoiAlign& op) {
  std::vector<Attribute> attributes = {{"mode", word_for(op.pooling, {"avg", "max"})},
                                       {"output_height", op.height},
                                       {"output_width", op.width},
                                       {"sampling_ratio", op.samples},
                                       {"spatial_scale", op.scale}};
  if (op.half_pixel) n.require_opset(16, "RoiAlign with a shift of half a pixel");
  if (n.opset() >= 16)
    attributes.emplace_back("coordinate_transformation_mode", op.half_pixel ? "half_pixel" : "output_half_pixel");
  return n.add("RoiAlign", {n.input(0), n.input(1), n.list(2)}, attributes);
}

Wire roi_pool(NodeWriter& n, const RoiPool& op) {
  return n.add("MaxRoiPool", {n.input(0), n.input(1)},
               {{"pooled_shape", Shape{op.height, op.width}}, {"spatial_scale", op.scale}});
}

Wire softmax(NodeWriter& n, const Softmax& op) { return n.add(op.name(), {n.input(0)}, {{"axis", op.axis}}); }

Wire reduce(NodeWriter& n, const Reduce& op) {
  const DType dtype = n.dtype();
  const DType wide = computed_as(dtype);
  const Wire y = apply(n, op, n.cast(n.input(0), dtype, wide), wide);
  // The greatest of no integers is negative, which a Cast would make true.
  return dtype == DType::kBool ? n.add("Greater", {y, n.scalar(wide, 0)}) : n.cast(y, wide, dtype);
}

Wire arg_reduce(NodeWriter& n, const ArgReduce& op) {
  const DType dtype = n.dtype();
  const bool is_byte = size_of(dtype) == 1 && dtype != DType::kBool;
  const Wire x = is_byte ? n.dequantize(n.input(0), n.quantization(n.node().inputs[0]).value_or(Quantization{dtype}))
                         : n.cast(n.input(0), dtype, computed_as(dtype));
  return n.add(op.name(), {x}, {{"axis", op.axis}, {"keepdims", 1}, {"select_last_index", op.last_of_ties}});
}

Wire cumulative_sum(NodeWriter& n, const CumulativeSum& op) {
  if (op.total != CumulativeSum::Total::kSum) throw unsupported("cannot be written as ONNX");
  const DType dtype = n.dtype();
  const DType wide = computed_as(dtype);
  const Wire x = n.cast(n.input(0), dtype, wide);
  return n.cast(n.add("CumSum", {x, n.single(1)}, {{"exclusive", op.exclusive}, {"reverse", op.reverse}}), wide, dtype);
}

// ONNX's cells multiply their input by weights, and ours has had that done. So the weights here only reorder its gates.
Wire recurrent(NodeWriter& n, const Recurrent& op) {
  using enum Recurrent::Cell;
  if (!n.in().known(1) || !n.in().known(2)) throw unsupported("its weights are computed");
  const bool is_rectified = op.cell == kPlain && op.candidate.name() == "Relu";
  if (!is_rectified && !op.has_usual_functions()) throw unsupported("its activations cannot be written as ONNX");
  if (!op.is_simple() || n.in().size() > Recurrent::kPeepholes)
    throw unsupported("this form of cell cannot be written as ONNX");
  const int64_t size = n.in().shape(1)[0];
  const int64_t gates = n.in().shape(1)[1];
  const Shape order = op.cell == kLstm ? Shape{0, 3, 1, 2} : op.cell == kGru ? Shape{1, 0, 2} : Shape{0};
  Tensor reordering(DType::kFloat32, {1, gates, gates});
  Tensor weights(DType::kFloat32, {1, gates, size});
  Tensor bias(DType::kFloat32, {1, 2 * gates});
  for (int64_t row = 0; row < gates; ++row) {
    const int64_t own = order[row / size] * size + row % size;
    reordering.values<float>()[row * gates + own] = 1;
    for (int64_t i = 0; i < size; ++i)
      weights.values<float>()[row * size + i] = n.in()[1].values<float>()[i * gates + own];
    bias.values<float>()[gates + row] = n.in()[2].values<float>()[own];
  }
  Wire lengths;
  if (n.in().has(5))
    lengths = n.cast(n.add("Min", {n.list(5), n.slice(n.add("Shape", {n.input(0)}), 0, 0, 1)}), DType::kInt32);
  std::vector<Wire> inputs = {n.input(0), n.constant(reordering),      n.constant(weights), n.constant(bias),
                              lengths,    n.unsqueeze(n.input(3), {0})};
  if (op.cell == kLstm) inputs.push_back(n.unsqueeze(n.input(4), {0}));
  std::vector<Attribute> attributes = {{"hidden_size", size}, {"direction", op.reverse ? "reverse" : "forward"}};
  if (op.cell == kGru) attributes.emplace_back("linear_before_reset", 1);
  if (is_rectified) attributes.emplace_back("activations", Attribute::ListOfOne{"Relu"});
  const std::vector<Wire> results =
      n.add_with_outputs(op.cell == kLstm ? 3 : 2, word_for(op.cell, {"LSTM", "GRU", "RNN"}), inputs, attributes);
  // ONNX Runtime ends a sequence of no steps in zeros.
  const auto last_state = [&](size_t result, size_t first) {
    const Wire state = n.squeeze(results[result], {0});
    if (op.clears_empty || !n.in().has(5)) return state;
    const Wire is_empty = n.add("Less", {n.unsqueeze(lengths, {1}), n.scalar(DType::kInt32, 1)});
    return n.add("Where", {is_empty, n.input(first), state});
  };
  n.set_output(1, last_state(1, Recurrent::kHidden));
  n.set_output(2, op.cell == kLstm ? last_state(2, Recurrent::kMemory) : n.input(3));
  return n.squeeze(results[0], {1});
}

constexpr Rule kRules[] = {rule<conv>,        rule<conv_transpose>, rule<matmul>,   rule<pool>,    rule<resize>,
                           rule<grid_sample>, rule<roi_align>,      rule<roi_pool>, rule<softmax>, rule<reduce>,
                           rule<arg_reduce>,  rule<cumulative_sum>, rule<recurrent>};

}  // namespace

std::vector<Attribute> attributes_of(const Conv& op, const Shape& weights) {
  std::vector<Attribute> attributes = window_attributes(op.window, weights.slice(2, weights.size()));
  attributes.emplace_back("dilations", op.window.dilations);
  attributes.emplace_back("group", op.groups);
  return attributes;
}

std::vector<Attribute> attributes_of(const ConvTranspose& op, const Shape& weights) {
  std::vector<Attribute> attributes = attributes_of(Conv{op.window, op.groups}, weights);
  if (std::ranges::max(op.output_padding) > 0) attributes.emplace_back("output_padding", op.output_padding);
  return attributes;
}

Wire apply(NodeWriter& n, const Reduce& op, Wire x, DType dtype) {
  const std::string_view type = op.kind == Reduce::Kind::kProduct ? "ReduceProd" : op.name();
  if (n.in().list_length(1) == 0) return n.add("Identity", {x});
  if (!n.in().known(1)) {
    if (op.kind != Reduce::Kind::kSum) n.require_opset(18, "a reduction over computed axes");
    return n.add(type, {x, n.list(1)}, {{"keepdims", op.keep_dims}});
  }
  const size_t rank = n.in().rank(0);
  Shape axes = normalize_axes(n.in().ints(1), rank);
  std::ranges::sort(axes);
  if (op.kind == Reduce::Kind::kMean && dtype == DType::kFloat32 && rank == 4 && axes == Shape{2, 3}) {
    const Wire pooled = n.add("GlobalAveragePool", {x});
    return op.keep_dims ? pooled : n.add("Flatten", {pooled});
  }
  return n.reduce(type, x, axes, op.keep_dims);
}

std::span<const Rule> layer_rules() { return kRules; }

}  // namespace halfpixel::writer
