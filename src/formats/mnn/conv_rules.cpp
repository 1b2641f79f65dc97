// Convolutions of floats, and the layers that are matrix products.
#include <cmath>

#include "formats/common/patches.hpp"
#include "formats/mnn/convolution.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/matmul.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"

namespace halfpixel::mnn {
namespace {

using enum Binary::Kind;
using schema::OpType;

// [top, left, bottom, right]
Shape explicit_pads(const schema::ConvWindow& given) {
  const Shape pads = to_shape(given.pads());
  if (pads.empty()) return {given.pad_y(), given.pad_x(), given.pad_y(), given.pad_x()};
  if (pads.size() != 4) throw invalid("needs four pads, got {}", pads);
  return pads;
}

Window read_window(const schema::ConvWindow& given) {
  Window window = {{given.stride_y(), given.stride_x()}, {given.dilation_y(), given.dilation_x()}};
  switch (given.padding()) {
    case schema::Padding::EXPLICIT:
      window.pads_begin = explicit_pads(given).slice(0, 2);
      window.pads_end = explicit_pads(given).slice(2, 4);
      return window;
    case schema::Padding::VALID: return window;
    case schema::Padding::SAME: window.padding = Window::Padding::kSameUpper; return window;
  }
  throw invalid("unknown padding {}", static_cast<int>(given.padding()));
}

int64_t read_groups(const NodeReader& node) {
  const OpType type = node.op().type();
  const bool is_depthwise = type == OpType::ConvolutionDepthwise || type == OpType::DeconvolutionDepthwise ||
                            type == OpType::DepthwiseConvInt8;
  const schema::ConvWindow& window = conv_window(node);
  if (!is_depthwise || window.output_channels() < 1) return window.groups();
  // A depthwise one's count of groups is often unset. From TFLite, each channel may give several.
  const Shape shape = node.builder().shape(node.input(0));
  const int64_t channels = shape.size() < 2 ? kUnknown : node.is_channels_last(0) ? shape.back() : shape[1];
  return channels > 0 ? channels : window.output_channels();
}

// `shape` has one entry of -1, for whatever is left: old files do not give their input channels.
ValueId constant_of_shape(const NodeReader& node, const Tensor& list, Shape shape) {
  if (list.size() == 0) {
    throw invalid("has no weights")
        .remedy("the file may be a benchmark model: convert it again without --benchmarkModel");
  }
  int64_t* open = std::ranges::find(shape, -1);
  *open = 1;
  if (std::ranges::min(shape) < 1 || std::ssize(list) % shape.element_count() != 0) {
    throw damaged(invalid("its {} weights do not suit its kernel and its channels, {}", list.size(), shape));
  }
  *open = std::ssize(list) / shape.element_count();
  return node.builder().constant(list.reshaped(shape));
}

ValueId stored_bias(const NodeReader& node) {
  const Tensor bias = float_bias(node.file(), node.options<schema::ConvOptions>());
  return bias.size() == 0 ? kAbsent : node.builder().constant(bias);
}

ValueId computed_bias(const NodeReader& node) { return reshape(node.builder(), node.input(2), {-1}); }

ValueId clamped(Builder& builder, ValueId x, bool has_relu, bool has_relu6) {
  if (has_relu6) return builder.add(Unary{Unary::Kind::kClamp, 0, 6}, {x});
  return has_relu ? builder.add(relu(), {x}) : x;
}

Results convolution(NodeReader& node) {
  if (!is_float(node.dtype(0))) {
    throw unsupported("its input is {}, and the file does not say what that stands for", node.dtype(0))
        .remedy("convert a model whose input is float32");
  }
  const std::optional<ValueId> quantized = convolution_on_grids(node);
  return {quantized ? *quantized : float_convolution(node, node.input(0))};
}

// With "same" padding MNN cuts (kernel - stride) / 2 from the front, even if that is negative or the kernel is dilated.
void expect_usual_same_padding(const schema::ConvWindow& given, const ConvTranspose& op) {
  const Shape kernel = {given.kernel_y(), given.kernel_x()};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t stride = op.window.strides[axis];
    if (kernel[axis] - stride < -1) throw unsupported("its stride leaves gaps at the edges of its \"same\" padding");
    if (op.window.dilations[axis] != 1 && kernel[axis] != 1) throw unsupported("has dilation and \"same\" padding");
  }
}

// (x, optional weights [C, O / groups, height, width], optional bias, optional shape [N, H, W, C] of the output)
Results deconvolution(NodeReader& node) {
  Builder& builder = node.builder();
  const schema::ConvWindow& given = conv_window(node);
  ConvTranspose op{read_window(given), read_groups(node)};
  if (given.padding() == schema::Padding::SAME) {
    expect_usual_same_padding(given, op);
  } else {
    op.output_padding = to_shape(given.output_pads());
  }
  size_t count = node.input_count();
  ValueId sizes = kAbsent;
  if (given.has_output_shape()) {
    if (count == 1) throw invalid("says that it has an output shape, but has no such input");
    sizes = slice_axis(builder, node.list(--count), 0, 1, 3);
  }
  ValueId weights = node.input(1);
  if (count == 1) {
    if (op.groups < 1) throw invalid("has {} groups", op.groups);
    weights = constant_of_shape(node, float_weights(node.file(), node.options<schema::ConvOptions>()),
                                {-1, given.output_channels() / op.groups, given.kernel_y(), given.kernel_x()});
  }
  expect_rank(builder, weights, "the weights", 4, 4);
  const ValueId bias = count == 1 ? stored_bias(node) : count > 2 ? computed_bias(node) : kAbsent;
  weights = conv_transpose_weights(builder, weights, op.groups);
  return {node.from_image(activate(node, node.add(op, {node.to_image(node.input(0)), weights, bias, sizes})))};
}

const schema::Conv3DWindow& conv_window_3d(const NodeReader& node) {
  const schema::Conv3DWindow* window = node.options<schema::Conv3DOptions>().window();
  if (window == nullptr) throw damaged(invalid("has no window"));
  return *window;
}

Window read_window(const schema::Conv3DWindow& given) {
  Window window = {to_shape(given.strides()), to_shape(given.dilations())};
  if (given.padding() == schema::Padding::SAME) window.padding = Window::Padding::kSameUpper;
  if (given.padding() == schema::Padding::EXPLICIT) {
    const Shape pads = to_shape(given.pads());
    window.pads_begin = pads.size() == 6 ? pads.slice(0, 3) : pads;
    window.pads_end = pads.size() == 6 ? pads.slice(3, 6) : pads;
  }
  return window;
}

// `channels` are the weights' first two axes.
ValueId weights_3d(const NodeReader& node, Shape channels) {
  channels.append(to_shape(conv_window_3d(node).kernel()));
  const Stored stored = node.file().stored(node.options<schema::Conv3DOptions>().weights());
  return constant_of_shape(node, stored.list(DType::kFloat32), channels);
}

Results layer_3d(const NodeReader& node, const Op& op, ValueId weights) {
  const schema::Conv3DWindow& given = conv_window_3d(node);
  const ValueId bias = node.floats(node.options<schema::Conv3DOptions>().bias());
  const ValueId y = node.add(op, {node.to_image(node.input(0), 3), weights, bias});
  return {node.from_image(clamped(node.builder(), y, given.relu(), given.relu6()))};
}

Results convolution_3d(NodeReader& node) {
  const schema::Conv3DWindow& given = conv_window_3d(node);
  const ValueId weights = conv_weights(node.builder(), weights_3d(node, {given.output_channels(), -1}));
  return layer_3d(node, Conv{read_window(given), given.groups()}, weights);
}

Results deconvolution_3d(NodeReader& node) {
  const schema::Conv3DWindow& given = conv_window_3d(node);
  const int64_t groups = given.groups();
  if (groups < 1) throw invalid("has {} groups", groups);
  const ValueId weights = weights_3d(node, {-1, given.output_channels() / groups});
  const ConvTranspose op = {read_window(given), groups, to_shape(given.output_pads())};
  return layer_3d(node, op, conv_transpose_weights(node.builder(), weights, groups));
}

// [N, C, H, W] -> [C * taps, N * windows]
Results unfold(NodeReader& node) {
  const schema::ConvWindow& given = conv_window(node);
  const Var cells = patches(node.var(0), {given.kernel_y(), given.kernel_x()}, read_window(given));
  node.set_output_layout(schema::Layout::NCHW);
  return {cells.permuted({1, 4, 0, 2, 3}).reshaped({cells.size(1) * cells.size(4), cells.ints({-1})}).id};
}

// (columns [N, C * taps, windows], with or without N, the image's sizes)
Results fold(NodeReader& node) {
  const schema::ConvWindow& given = conv_window(node);
  const Var columns = node.rank(0) == 2 ? node.var(0).unsqueezed({0}) : node.var(0);
  const Var image = columns.other(node.list(1)).reshaped({2});
  return {add_patches(columns, image, columns.ints({given.kernel_y(), given.kernel_x()}), read_window(given)).id};
}

// TensorFlow's greyscale dilation: the greatest of each window plus the weights [C, height, width]. Padding never wins.
Results dilation(NodeReader& node) {
  const schema::ConvWindow& given = conv_window(node);
  const Shape kernel = {given.kernel_y(), given.kernel_x()};
  const Var x = node.var(0).other(channels_first(node.builder(), node.to_image(node.input(0))));
  const Var cells = patches(x, kernel, read_window(given));
  const Var inside = patches(x.number(1).expanded({x.ints({1, 1}), x.sizes(2)}), kernel, read_window(given));
  const Tensor stored = float_weights(node.file(), node.options<schema::ConvOptions>());
  const Var sums = cells + x.other(constant_of_shape(node, stored, {-1, 1, 1, kernel.element_count()}));
  const Var greatest = where(0 < inside, sums, x.number(-HUGE_VAL)).reduced(Reduce::Kind::kMax, {4}, false);
  return {node.from_image(greatest.moved(1, 3).id)};
}

// (a, b, optional bias)
template <class Options>
Results matrix_product(NodeReader& node) {
  Builder& builder = node.builder();
  const auto& options = node.options<Options>();
  auto [a, b, added] = as_matrices(builder, node.input(0), node.input(1));
  if (options.transpose_a() && node.rank(0) > 1) {
    Shape swapped = all_axes(node.rank(0));
    std::swap(swapped.back(), swapped[swapped.size() - 2]);
    a = transpose(builder, a, swapped);
  }
  ValueId y = node.add(MatMul{options.transpose_b() && node.rank(1) > 1}, {a, b});
  if (node.input(2) != kAbsent) y = binary(builder, kAdd, y, computed_bias(node));
  return {squeeze(builder, y, added)};
}

constexpr Rule kRules[] = {
    {OpType::BatchMatMul, {2, 3}, matrix_product<schema::BatchMatMulOptions>},
    {OpType::Col2Im, {2}, fold},
    {OpType::ConvTranspose3D, {1}, deconvolution_3d},
    {OpType::Convolution, {1, 3}, convolution},
    {OpType::Convolution3D, {1}, convolution_3d},
    {OpType::ConvolutionDepthwise, {1, 3}, convolution},
    {OpType::Deconvolution, {1, 4}, deconvolution},
    {OpType::DeconvolutionDepthwise, {1, 4}, deconvolution},
    {OpType::Dilation2D, {1}, dilation},
    {OpType::Im2Col, {1}, unfold},
    {OpType::MatMul, {2, 3}, matrix_product<schema::MatMulOptions>},
};

}  // namespace

const schema::ConvWindow& conv_window(const NodeReader& node) {
  const schema::ConvWindow* window = node.options<schema::ConvOptions>().window();
  if (window == nullptr) throw damaged(invalid("has no window"));
  return *window;
}

Conv read_conv(const NodeReader& node) { return {read_window(conv_window(node)), read_groups(node)}; }

// Where "same" windows leave cells unread, MNN leaves half of them at the front, and TensorFlow none.
ValueId conv_input(const NodeReader& node, const Conv& op, ValueId x) {
  Builder& builder = node.builder();
  const Shape kernel = {conv_window(node).kernel_y(), conv_window(node).kernel_x()};
  ValueId image = node.to_image(x);
  check_window(op.window, builder.shape(image), kernel);
  for (const int64_t axis : {1, 2}) {
    const WindowAxis along = window_axis(op.window, axis - 1, kUnknown, kernel[axis - 1]);
    if (op.window.padding == Window::Padding::kExplicit || along.stride - along.span() < 2) continue;
    const ValueId last = binary_scalar(builder, kSub, dimension(builder, image, axis), 1);
    const ValueId from_last_window = binary(builder, kMod, last, builder.ints({along.stride}));
    const ValueId unread = binary(builder, kSub, from_last_window, builder.ints({along.span() - 1}));
    const ValueId start = binary_scalar(builder, kMax, binary_scalar(builder, kDiv, unread, 2), 0);
    image = node.add(Slice{}, {image, start, builder.ints({kToEnd}), builder.ints({axis})});
  }
  return image;
}

ValueId shaped_weights(const NodeReader& node, const Tensor& list) {
  const schema::ConvWindow& given = conv_window(node);
  const Shape shape = {given.output_channels(), -1, given.kernel_y(), given.kernel_x()};
  return conv_weights(node.builder(), constant_of_shape(node, list, shape));
}

ValueId activate(const NodeReader& node, ValueId image) {
  return clamped(node.builder(), image, conv_window(node).relu(), conv_window(node).relu6());
}

ValueId float_convolution(const NodeReader& node, ValueId x) {
  const Conv op = read_conv(node);
  ValueIds inputs = {conv_input(node, op, x)};
  if (node.input_count() == 1) {
    inputs.push_back(shaped_weights(node, float_weights(node.file(), node.options<schema::ConvOptions>())));
    inputs.push_back(stored_bias(node));
  } else {
    expect_rank(node.builder(), node.input(1), "the weights", 4, 4);
    inputs.push_back(conv_weights(node.builder(), node.input(1)));
    if (node.input(2) != kAbsent) inputs.push_back(computed_bias(node));
  }
  return node.from_image(activate(node, node.add(op, std::move(inputs))));
}

std::span<const Rule> conv_rules() { return kRules; }

}  // namespace halfpixel::mnn
