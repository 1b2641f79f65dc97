// Convolutions and pools. Ours are channels-last, so each goes between Transposes, which a pass later cancels.
#include <algorithm>

#include "formats/onnx/lowering.hpp"
#include "formats/onnx/rules.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"

namespace halfpixel::onnx {
namespace {

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

AutoPad read_auto_pad(NodeReader& n) {
  constexpr Choice<AutoPad> kAutoPads[] = {{"NOTSET", AutoPad::kNotSet},
                                           {"VALID", AutoPad::kValid},
                                           {"SAME_UPPER", AutoPad::kSameUpper},
                                           {"SAME_LOWER", AutoPad::kSameLower}};
  return n.string("auto_pad", "").empty() ? AutoPad::kNotSet : n.choice("auto_pad", kAutoPads);
}

Window read_window(NodeReader& n) {
  Window window{.strides = n.per_axis("strides"), .dilations = n.per_axis("dilations")};
  const Shape pads = n.per_axis("pads");
  const AutoPad auto_pad = read_auto_pad(n);
  if (auto_pad == AutoPad::kNotSet) {
    if (pads.size() % 2 != 0) throw invalid("pads {} must have two entries for each spatial axis", pads);
    window.pads_begin = pads.slice(0, pads.size() / 2);
    window.pads_end = pads.slice(pads.size() / 2, pads.size());
  } else if (pads != Shape::filled(pads.size(), 0)) {
    throw invalid("has both pads {} and auto_pad", pads).remedy("keep only one of them");
  }
  if (auto_pad == AutoPad::kSameUpper) window.padding = Window::Padding::kSameUpper;
  if (auto_pad == AutoPad::kSameLower) window.padding = Window::Padding::kSameLower;
  return window;
}

// Input 1, as the file stores it.
ValueId read_weights(NodeReader& n) {
  const Shape x = n.builder().shape(n.input(0));
  const Shape weights = n.builder().shape(n.input(1));
  if (weights.size() != x.size()) throw invalid("input {} and weights {} must have the same rank", x, weights);
  expect_rank(n.builder(), n.input(0), "the input", 3);
  const Shape kernel = n.per_axis("kernel_shape");
  if (!kernel.empty() && !std::ranges::equal(kernel, weights.slice(2, weights.size()), compatible)) {
    throw invalid("kernel_shape {} is not that of weights {}", kernel, weights);
  }
  return n.input(1);
}

// [O, C / groups, kernel...] as [O, kernel..., C / groups]. Pointwise and depthwise weights are already in that order.
ValueId conv_weights(Builder& b, ValueId weights) {
  const Shape shape = b.shape(weights);
  const bool is_in_order = shape.is_static() && (shape[1] == 1 || product(shape, 2, shape.size()) == 1);
  if (!is_in_order) return channels_last(b, weights);
  return reshape(b, weights, permute(shape, to_channels_last(shape.size())));
}

ValueId conv(NodeReader& n) {
  Builder& b = n.builder();
  const Conv op{read_window(n), n.integer("group", 1)};
  const ValueId weights = conv_weights(b, read_weights(n));
  return channels_first(b, b.add(op, {channels_last(b, n.input(0)), weights, n.nonempty_input(2)}));
}

// [C, O / groups, kernel...] as [O, kernel..., C / groups].
ValueId conv_transpose_weights(Builder& b, ValueId weights, int64_t groups) {
  const Shape shape = b.shape(weights);
  if (groups < 1 || (shape[0] != kUnknown && shape[0] % groups != 0)) {
    throw invalid("weights {} do not make {} equal groups", shape, groups);
  }
  const auto reshaped = [&](ValueId x, const Shape& leading, size_t first_kept) {
    return b.add(Reshape{}, {x, b.add(Concat{0}, {b.ints(leading), sizes_of(b, x, first_kept, b.rank(x))})});
  };
  const ValueId by_group = channels_last(b, reshaped(weights, {groups, -1}, 1));
  return reshaped(by_group, {-1}, 2);
}

ValueId conv_transpose(NodeReader& n) {
  Builder& b = n.builder();
  ConvTranspose op{read_window(n), n.integer("group", 1), n.per_axis("output_padding")};
  const ValueId weights = conv_transpose_weights(b, read_weights(n), op.groups);
  ValueId sizes = kAbsent;
  if (const Shape given = n.per_axis("output_shape"); !given.empty()) {
    // It replaces the pads. Some exporters list the batch and the channels too.
    sizes = b.ints(given.size() == b.rank(weights) ? given.slice(2, given.size()) : given);
    op.window.pads_begin = op.window.pads_end = {};
    if (op.window.padding == Window::Padding::kExplicit) op.window.padding = Window::Padding::kSameLower;
  }
  return channels_first(b, b.add(op, {channels_last(b, n.input(0)), weights, n.nonempty_input(2), sizes}));
}

Pool read_pool(NodeReader& n, Pool::Kind kind) {
  Pool op{kind, Shape(n.integers("kernel_shape")), read_window(n)};
  // With auto_pad, the definition's formulas for the two roundings come to the same.
  if (n.flag("ceil_mode") && read_auto_pad(n) == AutoPad::kNotSet) op.window.rounding = Window::Rounding::kCeil;
  return op;
}

ValueId pooled(NodeReader& n, const Pool& op) {
  return channels_first(n.builder(), n.builder().add(op, {channels_last(n.builder(), n.input(0))}));
}

ValueId max_pool(NodeReader& n) {
  if (n.is_used(1)) throw unsupported("its second output, the indices, is not supported");
  n.ignore("storage_order");  // Of the indices.
  return pooled(n, read_pool(n, Pool::Kind::kMax));
}

ValueId average_pool(NodeReader& n) {
  Pool op = read_pool(n, Pool::Kind::kAverage);
  if (n.flag("count_include_pad")) op.divisor = Pool::Divisor::kInsidePadding;
  return pooled(n, op);
}

constexpr Rule kRules[] = {
    {"AveragePool", 1, average_pool},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, conv_transpose},
    {"MaxPool", 1, max_pool},
};

}  // namespace

std::span<const Rule> window_rules() { return kRules; }

}  // namespace halfpixel::onnx
