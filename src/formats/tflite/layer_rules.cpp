// Convolution, pooling, matrix products and resizing. TFLite's layouts are Halfpixel's, except for two kinds of
// weights.
#include <algorithm>
#include <array>
#include <cstring>

#include "core/integers.hpp"
#include "formats/tflite/layers.hpp"
#include "formats/tflite/rules.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/reshape.hpp"
#include "ops/resize.hpp"
#include "ops/unary.hpp"

namespace halfpixel::tflite {
namespace {

Window window(schema::Padding padding, const Shape& strides, const Shape& dilations = {}) {
  switch (padding) {
    case schema::Padding::SAME: return {strides, dilations, Window::Padding::kSameUpper};
    case schema::Padding::VALID: return {strides, dilations, Window::Padding::kExplicit};
  }
  throw invalid("unknown padding {}", static_cast<int>(padding));
}

template <class Options>
Window dilated_window(const Options& options) {
  return window(options.padding(), {options.stride_h(), options.stride_w()},
                {options.dilation_h(), options.dilation_w()});
}

// The length of an input's last axis, to count groups by. If a resized input changes it, Conv's shape rule objects.
int64_t channels(const NodeReader& node, size_t i, int64_t if_unknown) {
  const int64_t inferred = node.builder().shape(node.input(i)).back();
  if (inferred != kUnknown) return inferred;
  const Shape stored = node.stored_input_shape(i);
  return stored.size() == node.rank(i) ? stored.back() : if_unknown;
}

Results conv(const NodeReader& node) {
  const auto& options = node.options<schema::ConvOptions>();
  node.expect_rank(0, 4, "input");
  node.expect_rank(1, 4, "weights");
  const int64_t per_group = std::max<int64_t>(channels(node, 1, 1), 1);
  const int64_t all = channels(node, 0, per_group);
  const Conv op{dilated_window(options), all > 0 && all % per_group == 0 ? all / per_group : 1};
  return {add_layer(node, {.op = op,
                           .x = node.input(0),
                           .weights = node.weights(1),
                           .bias = node.weights(2),
                           .activation = options.activation(),
                           .sum_type = options.sum_type()})};
}

// The weights are [1, H, W, O]. As in LiteRT, the shapes overrule the multiplier in the options.
Results depthwise_conv(const NodeReader& node) {
  const auto& options = node.options<schema::DepthwiseOptions>();
  node.expect_rank(0, 4, "input");
  node.expect_rank(1, 4, "weights");
  const Conv op{dilated_window(options), channels(node, 0, channels(node, 1, 1) / std::max(options.multiplier(), 1))};
  const ValueId weights = transpose(node.builder(), node.weights(1), {3, 1, 2, 0});
  return {add_layer(node, {.op = op,
                           .x = node.input(0),
                           .weights = weights,
                           .bias = node.weights(2),
                           .activation = options.activation(),
                           .channel_axis = 3,
                           .is_depthwise = true})};
}

Window window_3d(const schema::Conv3dOptions& options) {
  return window(options.padding(), {options.stride_d(), options.stride_h(), options.stride_w()},
                {options.dilation_d(), options.dilation_h(), options.dilation_w()});
}

// The weights are [D, H, W, C, O].
Results conv_3d(const NodeReader& node) {
  const auto& options = node.options<schema::Conv3dOptions>();
  node.expect_rank(1, 5, "weights");
  const ValueId weights = transpose(node.builder(), node.weights(1), {4, 0, 1, 2, 3});
  return {node.activate(node.add(Conv{window_3d(options)}, {node.input(0), weights, node.weights(2)}),
                        options.activation())};
}

// (the output's shape, weights [D, H, W, O, C], x, optional bias)
Results transpose_conv_3d(const NodeReader& node) {
  const auto& options = node.options<schema::Conv3dOptions>();
  node.expect_rank(1, 5, "weights");
  const ValueId weights = transpose(node.builder(), node.weights(1), {3, 0, 1, 2, 4});
  const ValueId sizes = slice_axis(node.builder(), node.list(0), 0, 1, 4);
  const ConvTranspose op{.window = window_3d(options), .sizes_invert_conv = true};
  return {node.activate(node.add(op, {node.input(2), weights, node.weights(3), sizes}), options.activation())};
}

// The options of MediaPipe's operators are the bytes of a C struct, which starts with the padding and the strides.
template <size_t kCount>
std::array<int32_t, kCount> struct_options(const NodeReader& node) {
  std::array<int32_t, kCount> options{};
  const std::span<const std::byte> bytes = node.custom_options();
  if (bytes.size() < sizeof(options)) throw invalid("needs {} bytes of options, got {}", sizeof(options), bytes.size());
  std::memcpy(options.data(), bytes.data(), sizeof(options));
  return options;
}

schema::Padding struct_padding(int32_t number) {
  if (number != 1 && number != 2) throw invalid("unknown padding {}", number);
  return number == 1 ? schema::Padding::SAME : schema::Padding::VALID;
}

// (the output's shape, weights, x, optional bias)
Results transpose_conv(const NodeReader& node) {
  const auto& options = node.options<schema::TransposeConvOptions>();
  node.expect_rank(2, 4, "input");
  const ConvTranspose op{.window = window(options.padding(), {options.stride_h(), options.stride_w()}),
                         .sizes_invert_conv = true};
  const ValueId sizes = slice_axis(node.builder(), node.list(0), 0, 1, 3);
  return {add_layer(node, {.op = op,
                           .x = node.input(2),
                           .weights = node.weights(1),
                           .bias = node.weights(3),
                           .sizes = sizes,
                           .activation = options.activation(),
                           .x_position = 2,
                           .sum_type = options.sum_type()})};
}

// MediaPipe's. No operand gives the output's size, so LiteRT works the padding out once, from the stored shapes.
Results transpose_conv_bias(const NodeReader& node) {
  const auto [padding, stride_w, stride_h] = struct_options<3>(node);
  const bool is_same = struct_padding(padding) == schema::Padding::SAME;
  const Shape input = node.stored_input_shape(0);
  const Shape kernel = node.stored_input_shape(1);
  const Shape output = node.stored_output_shape(0);
  if (input.size() != 4 || kernel.size() != 4 || output.size() != 4) {
    throw invalid("the input, weights and output must have rank 4, got {}, {} and {}", input, kernel, output);
  }
  ConvTranspose op{{.strides = {stride_h, stride_w}}};
  for (const size_t axis : {1, 2}) {
    const int64_t stride = op.window.strides[axis - 1];
    const int64_t reach = is_same ? output[axis] : output[axis] - kernel[axis] + 1;
    if (stride < 1 || reach < 1 || ceil_div(reach, stride) != input[axis]) {
      throw invalid("input {} cannot give output {} with weights {} and strides {}", input, output, kernel,
                    op.window.strides);
    }
    const int64_t excess = (input[axis] - 1) * stride + kernel[axis] - output[axis];
    const int64_t cut = std::max<int64_t>(excess, 0);
    op.window.pads_begin.push_back(cut / 2);
    op.window.pads_end.push_back(cut - cut / 2);
    op.output_padding.push_back(cut - excess);
  }
  return {node.add(op, {node.input(0), node.weights(1), node.weights(2)})};
}

ValueId pool_of(const NodeReader& node, Pool::Kind kind, ValueId x) {
  const auto& options = node.options<schema::PoolOptions>();
  const Shape kernel = {options.kernel_h(), options.kernel_w()};
  return node.add(Pool{kind, kernel, window(options.padding(), {options.stride_h(), options.stride_w()})}, {x});
}

template <Pool::Kind kKind>
Results pool(const NodeReader& node) {
  return {node.activate(pool_of(node, kKind, node.input(0)), node.options<schema::PoolOptions>().activation())};
}

Results l2_pool(const NodeReader& node) {
  const ValueId squares = binary(node.builder(), Binary::Kind::kMul, node.input(0), node.input(0));
  const ValueId root = node.add(Unary{Unary::Kind::kSqrt}, {pool_of(node, Pool::Kind::kAverage, squares)});
  return {node.activate(root, node.options<schema::PoolOptions>().activation())};
}

// MediaPipe's. The second output is the winning tap, as a float with 0.1 added so that truncating it is safe.
Results max_pool_with_taps(const NodeReader& node) {
  const auto [padding, stride_w, stride_h, kernel_w, kernel_h, activation] = struct_options<6>(node);
  const Pool op{Pool::Kind::kMax, {kernel_h, kernel_w}, window(struct_padding(padding), {stride_h, stride_w})};
  const Var taps = node.var(0).results(ArgMaxPool{op})[1];
  return {node.activate(node.add(op, {node.input(0)}), static_cast<schema::Activation>(activation)),
          (taps.as(DType::kFloat32) + 0.1).id};
}

// MediaPipe's inverse of that: each element goes to its tap of a window, and the rest is zero.
Results max_unpool(const NodeReader& node) {
  const auto [padding, stride_w, stride_h, kernel_w, kernel_h] = struct_options<5>(node);
  if (stride_w != kernel_w || stride_h != kernel_h)
    throw unsupported("strides other than the window's size are not supported");
  node.expect_rank(0, 4, "input");
  const Var x = node.var(0);
  const Var kernel = x.ints({kernel_h, kernel_w});
  const Var taps = count_to(x.ints({int64_t{kernel_h} * kernel_w})).as(x.dtype()).reshaped({kernel_h, 1, kernel_w, 1});
  const Var is_winner = equal(node.var(1).apply(Unary::Kind::kFloor).unsqueezed({2, 4}), taps);
  return {
      where(is_winner, x.unsqueezed({2, 4}), x.number(0)).reshaped({x.size(0), x.sizes(1, 3) * kernel, x.size(3)}).id};
}

// x / (bias + alpha * s)^beta, where s sums the squares of the channels within the radius.
Results response_norm(const NodeReader& node) {
  using enum Binary::Kind;
  Builder& builder = node.builder();
  const auto& options = node.options<schema::ResponseNormOptions>();
  node.expect_rank(0, 4, "input");
  const ValueId x = node.input(0);
  const int64_t radius = options.radius();
  const int64_t width = 2 * radius + 1;
  // The channels change places with the columns, so that a window runs along them.
  const Pool across{Pool::Kind::kAverage,
                    {1, width},
                    {.pads_begin = {0, radius}, .pads_end = {0, radius}},
                    Pool::Divisor::kInsidePadding};
  const auto swapped = [&](ValueId image) { return transpose(builder, image, {0, 1, 3, 2}); };
  const ValueId mean = swapped(node.add(across, {swapped(binary(builder, kMul, x, x))}));
  const ValueId scaled = binary_scalar(builder, kMul, mean, options.alpha() * static_cast<double>(width));
  const ValueId base = binary_scalar(builder, kAdd, scaled, options.bias());
  return {binary(builder, kMul, x, binary_scalar(builder, kPow, base, -options.beta()))};
}

// Unless it keeps its rank, x is cut into rows as long as those of the weights.
Results fully_connected(const NodeReader& node) {
  Builder& builder = node.builder();
  const auto& options = node.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0) throw unsupported("the weights are shuffled");
  node.expect_rank(1, 2, "weights");
  const ValueId weights = node.weights(1);
  const bool lone_row = options.keep_rank() && node.rank(0) == 1;
  ValueId x = node.input(0);
  if (!options.keep_rank() || lone_row) {
    x = node.add(Reshape{}, {x, node.add(Concat{0}, {builder.ints({-1}), dimension(builder, weights, 1)})});
  }
  const ValueId bias = node.input(2) == kAbsent ? kAbsent : reshape(builder, node.weights(2), {-1});
  const ValueId y = add_layer(node, {.op = MatMul{.transpose_b = true},
                                     .x = x,
                                     .weights = weights,
                                     .bias = bias,
                                     .activation = options.activation(),
                                     .asymmetric_inputs = options.asymmetric_inputs(),
                                     .sum_type = options.sum_type()});
  return {lone_row ? squeeze(builder, y, {0}) : y};
}

Results batch_matmul(const NodeReader& node) {
  const auto& options = node.options<schema::BatchMatMulOptions>();
  Shape order = all_axes(node.rank(0));
  if (options.transpose_a() && order.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
  return {add_layer(node, {.op = MatMul{options.transpose_b()},
                           .x = transpose(node.builder(), node.input(0), order),
                           .weights = node.input(1),
                           .channel_axis = options.transpose_b() ? -2 : -1,
                           .asymmetric_inputs = options.asymmetric_inputs()})};
}

Results resize(const NodeReader& node, Resize op) {
  node.expect_rank(0, 4, "input");
  op.axes = {1, 2};
  op.arithmetic = Resize::Arithmetic::kMultiply;
  const DType dtype = node.builder().dtype(node.input(0));
  if (op.filter == Resize::Filter::kLinear && is_quantized_type(dtype)) {
    op.arithmetic = dtype == DType::kUint8 ? Resize::Arithmetic::kRoundedFloat : Resize::Arithmetic::kFixed10;
  }
  return {node.add(op, {node.input(0), kAbsent, node.list(1)})};
}

Results resize_bilinear(const NodeReader& node) {
  using enum Resize::Transform;
  const auto& options = node.options<schema::BilinearOptions>();
  if (options.align_corners() && options.half_pixel_centers()) {
    throw invalid("align_corners and half_pixel_centers contradict each other").remedy("export with only one of them");
  }
  const Resize::Transform unaligned = options.half_pixel_centers() ? kHalfPixel : kAsymmetric;
  return resize(node, {.axes = {},
                       .filter = Resize::Filter::kLinear,
                       .transform = options.align_corners() ? kAlignCorners : unaligned});
}

// The flags are independent: one shifts x by a half, and the other sets the step and rounds to the nearest pixel.
Results resize_nearest(const NodeReader& node) {
  const auto& options = node.options<schema::NearestOptions>();
  return resize(
      node, {.axes = {},
             .filter = Resize::Filter::kNearest,
             .transform = options.half_pixel_centers() ? Resize::Transform::kCentre : Resize::Transform::kAsymmetric,
             .step = options.align_corners() ? Resize::Step::kCorners : Resize::Step::kSizes,
             .tie = options.align_corners() ? Resize::Tie::kHalfUp : Resize::Tie::kFloor});
}

using enum schema::Builtin;
constexpr Rule kRules[] = {
    {AVERAGE_POOL_2D, {1}, pool<Pool::Kind::kAverage>},
    {BATCH_MATMUL, {2}, batch_matmul},
    {CONV_2D, {2, 1}, conv},
    {CONV_3D, {2, 1}, conv_3d},
    {CONV_3D_TRANSPOSE, {3, 1}, transpose_conv_3d},
    {CUSTOM, {3}, transpose_conv_bias, "Convolution2DTransposeBias"},
    {CUSTOM, {1}, max_pool_with_taps, "MaxPoolingWithArgmax2D"},
    {CUSTOM, {2}, max_unpool, "MaxUnpooling2D"},
    {DEPTHWISE_CONV_2D, {2, 1}, depthwise_conv},
    {FULLY_CONNECTED, {2, 1}, fully_connected},
    {L2_POOL_2D, {1}, l2_pool},
    {LOCAL_RESPONSE_NORMALIZATION, {1}, response_norm},
    {MAX_POOL_2D, {1}, pool<Pool::Kind::kMax>},
    {RESIZE_BILINEAR, {2}, resize_bilinear},
    {RESIZE_NEAREST_NEIGHBOR, {2}, resize_nearest},
    {TRANSPOSE_CONV, {3, 1}, transpose_conv},
};

}  // namespace

std::span<const Rule> layer_rules() { return kRules; }

}  // namespace halfpixel::tflite
