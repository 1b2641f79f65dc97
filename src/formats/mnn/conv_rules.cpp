// Convolutions of floats, and the layers that are matrix products.
#include "formats/common/tensorflow.hpp"
#include "formats/mnn/convolution.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/matmul.hpp"
#include "ops/rearrange.hpp"
#include "ops/recurrent.hpp"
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

Results convolution_3d(NodeReader& node) {
  Builder& builder = node.builder();
  const auto& options = node.options<schema::Conv3DOptions>();
  if (options.window() == nullptr) throw damaged(invalid("has no window"));
  const schema::Conv3DWindow& given = *options.window();
  Conv op{{to_shape(given.strides()), to_shape(given.dilations())}, given.groups()};
  if (given.padding() == schema::Padding::SAME) op.window.padding = Window::Padding::kSameUpper;
  if (given.padding() == schema::Padding::EXPLICIT) {
    const Shape pads = to_shape(given.pads());
    op.window.pads_begin = pads.size() == 6 ? pads.slice(0, 3) : pads;
    op.window.pads_end = pads.size() == 6 ? pads.slice(3, 6) : pads;
  }
  Shape shape = {given.output_channels(), -1};
  shape.append(to_shape(given.kernel()));
  const ValueId weights = constant_of_shape(node, node.file().stored(options.weights()).list(DType::kFloat32), shape);
  const ValueId y =
      node.add(op, {node.to_image(node.input(0), 3), conv_weights(builder, weights), node.floats(options.bias())});
  return {node.from_image(clamped(builder, y, given.relu(), given.relu6()))};
}

// [N, C, H, W] -> [C * taps, N * windows]. Each channel is an image of its own, and each tap a filter of a single 1.
Results unfold(NodeReader& node) {
  constexpr int64_t kMaxTaps = 1024;
  Builder& b = node.builder();
  const schema::ConvWindow& given = conv_window(node);
  const Shape kernel = {given.kernel_y(), given.kernel_x()};
  const ValueId x = node.input(0);
  expect_rank(b, x, "the input", 4, 4);
  check_window({}, b.shape(x), kernel);
  const int64_t taps = kernel.element_count();
  if (taps > kMaxTaps) throw over_limit("its kernel has {} cells, and the limit is {}", taps, kMaxTaps);
  node.file().count_expanded(taps * taps);
  Tensor filters(DType::kFloat32, {taps, kernel[0], kernel[1], 1});
  for (int64_t tap = 0; tap < taps; ++tap) filters.values<float>()[tap * taps + tap] = 1;
  const auto reshaped = [&](ValueId y, ValueIds sizes) {
    return node.add(Reshape{}, {y, node.add(Concat{0}, std::move(sizes))});
  };
  const ValueId planes = reshaped(x, {b.ints({-1}), dimension(b, x, 2), dimension(b, x, 3), b.ints({1})});
  const ValueId cells = node.add(Conv{read_window(given)}, {planes, b.constant(filters)});
  const ValueId by_image = reshaped(cells, {dimension(b, x, 0), dimension(b, x, 1), b.ints({-1, taps})});
  const ValueId rows = binary(b, kMul, dimension(b, x, 1), b.ints({taps}));
  node.set_output_layout(schema::Layout::NCHW);
  return {reshaped(transpose(b, by_image, {1, 3, 0, 2}), {rows, b.ints({-1})})};
}

// ONNX's, with its two biases added: (x [T, N, I], weights [D, 4H, I], state weights [D, 4H, H], bias [D, 4H], optional
// h and c [D, N, H]) -> (each step's h [T, D, N, H], the last h, the last c)
Results lstm(NodeReader& node) {
  Builder& b = node.builder();
  if (node.input_count() < 4 || node.output_count() == 1) throw unsupported("Caffe's form is not supported");
  expect_rank(b, node.input(0), "the input", 3, 3);
  expect_rank(b, node.input(2), "the state's weights", 3, 3);
  const int64_t directions = b.shape(node.input(2))[0];
  const int64_t hidden = b.shape(node.input(2))[2];
  if (directions < 1 || directions > 2 || hidden < 1) throw invalid("has weights of shape {}", b.shape(node.input(2)));
  std::array<ValueIds, 3> parts;
  for (int64_t d = 0; d < directions; ++d) {
    const auto own = [&](size_t i) { return squeeze(b, slice_axis(b, node.input(i), 0, d, d + 1), {0}); };
    // From the order (input, output, forget, cell) to Recurrent's, as columns.
    const auto gates = [&](size_t i) {
      const ValueId ordered = node.add(Gather{0}, {reshape(b, own(i), {4, hidden, -1}), b.ints({0, 2, 3, 1})});
      return transpose(b, reshape(b, ordered, {4 * hidden, -1}), {1, 0});
    };
    const ValueId sizes = node.add(Concat{0}, {dimension(b, node.input(0), 1), b.ints({hidden})});
    const auto state = [&](size_t i) {
      return node.add(Expand{}, {i < node.input_count() ? own(i) : b.scalar(DType::kFloat32, 0), sizes});
    };
    const ValueIds results = b.add_node(
        Recurrent{Recurrent::Cell::kLstm, d == 1},
        {node.add(MatMul{}, {node.input(0), gates(1)}), gates(2), reshape(b, gates(3), {-1}), state(4), state(5)});
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  return {tensorflow::pack(b, parts[0], 1), tensorflow::pack(b, parts[1], 0), tensorflow::pack(b, parts[2], 0)};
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
  // The product of two lists is a list of one.
  return {squeeze(builder, y, added.size() == 2 ? Shape{0} : added)};
}

constexpr Rule kRules[] = {
    {OpType::BatchMatMul, {2, 3}, matrix_product<schema::BatchMatMulOptions>},
    {OpType::Convolution, {1, 3}, convolution},
    {OpType::Convolution3D, {1}, convolution_3d},
    {OpType::ConvolutionDepthwise, {1, 3}, convolution},
    {OpType::Deconvolution, {1, 4}, deconvolution},
    {OpType::DeconvolutionDepthwise, {1, 4}, deconvolution},
    {OpType::Im2Col, {1}, unfold},
    {OpType::LSTM, {1, 6}, lstm},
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
