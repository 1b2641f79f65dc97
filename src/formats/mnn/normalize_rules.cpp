// The normalisations, each written out as its formula.
#include "formats/mnn/rules.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/pool.hpp"
#include "ops/reshape.hpp"

namespace halfpixel::mnn {
namespace {

using enum Binary::Kind;

ValueId over_root(Builder& b, ValueId x, ValueId square, float epsilon) {
  return binary(b, kMul, x, unary(b, Unary::Kind::kRsqrt, binary_scalar(b, kAdd, square, epsilon)));
}

// A flat list with an entry for each cell of these neighbouring axes of x, shaped to broadcast against it.
ValueId along_axes(Builder& b, ValueId list, ValueId x, const Shape& axes) {
  if (b.shape(list) == Shape{1}) return list;
  if (axes.size() > 1) {
    ValueIds sizes;
    for (const int64_t axis : axes) sizes.push_back(dimension(b, x, axis));
    list = b.add(Reshape{}, {list, b.add(Concat{0}, std::move(sizes))});
  }
  return unsqueeze(b, list, axes_between(axes.size(), b.rank(x) - axes[0]));
}

// With groups, each image is cut into that many equal runs, and the axes are not read.
Results layer_norm(NodeReader& node) {
  Builder& b = node.builder();
  const auto& options = node.options<schema::LayerNormOptions>();
  if (node.op().layout() == schema::Layout::NC4HW4) {
    throw unsupported("is the form for packed channels").remedy("convert the model without --transformerFuse");
  }
  const bool has_groups = options.groups() > 1;
  const ValueId x =
      has_groups ? node.add(Reshape{.zero_copies_input = true}, {node.input(0), b.ints({0, options.groups(), -1})})
                 : node.input(0);
  Shape axes = has_groups ? Shape{2} : normalize_axes(to_shape(options.axes()), b.rank(x));
  std::ranges::sort(axes);
  if (axes.empty() || axes.back() - axes[0] + 1 != std::ssize(axes)) {
    throw unsupported("its axes {} are not a run of neighbours", axes);
  }
  ValueId y = kAbsent;
  if (options.is_rms()) {
    y = over_root(b, x, mean_square(b, x, axes), options.epsilon());
  } else {
    const Moments m = moments(b, x, axes, options.epsilon());
    y = binary(b, kMul, m.centred, m.factor);
  }
  const ValueId gamma = node.floats(options.gamma(), options.external(), 0);
  const ValueId beta = node.floats(options.beta(), options.external(), 1);
  if (gamma != kAbsent && beta != kAbsent) {
    y = binary(b, kAdd, binary(b, kMul, y, along_axes(b, gamma, x, axes)), along_axes(b, beta, x, axes));
  }
  return {has_groups ? reshape_like(b, y, node.input(0)) : y};
}

// Caffe's: x / |x| over the channels, or over the whole image, and then a scale for each channel.
Results normalize(NodeReader& node) {
  Builder& b = node.builder();
  const auto& options = node.options<schema::NormalizeOptions>();
  const ValueId x = node.to_image(node.input(0));
  const Shape axes = options.across_image() != 0 ? Shape{1, 2, 3} : Shape{3};
  const ValueId sum = reduce(b, Reduce::Kind::kSum, binary(b, kMul, x, x), axes);
  const ValueId unit = node.from_image(over_root(b, x, sum, options.epsilon()));
  return {binary(b, kMul, unit, node.along_channels(node.floats(options.scale())))};
}

// x / (bias + alpha * the mean square of the neighbours)^beta, which lie across channels or in a square about x.
Results response_norm(NodeReader& node) {
  Builder& b = node.builder();
  const auto& options = node.options<schema::ResponseNormOptions>();
  const ValueId x = node.input(0);
  expect_rank(b, x, "the input", 4, 4);
  const int64_t size = options.size();
  if (size < 1) throw invalid("size must be positive, got {}", size);
  const bool across = options.within_channel() == 0;
  const Pool pool{.kind = Pool::Kind::kAverage,
                  .kernel = {size, across ? 1 : size},
                  .window = {.pads_begin = {size / 2, across ? 0 : size / 2},
                             .pads_end = {(size - 1) / 2, across ? 0 : (size - 1) / 2}},
                  .divisor = Pool::Divisor::kInsidePadding};
  // To Pool, the channels of [N, C, H, W] are the first spatial axis.
  const ValueId squares = binary(b, kMul, x, x);
  const ValueId mean =
      across ? node.add(pool, {squares}) : channels_first(b, node.add(pool, {channels_last(b, squares)}));
  const ValueId base = binary_scalar(b, kAdd, scaled(b, mean, options.alpha()), options.bias());
  return {binary(b, kMul, x, binary_scalar(b, kPow, base, -options.beta()))};
}

// (a, b, axis)
Results cosine_similarity(NodeReader& node) {
  constexpr float kEpsilon = 1e-8F;
  Builder& b = node.builder();
  const int64_t axis = node.constant_int(2, "axis");
  const auto dot = [&](size_t i, size_t j) {
    return reduce(b, Reduce::Kind::kSum, binary(b, kMul, node.input(i), node.input(j)), {axis}, false);
  };
  return {over_root(b, dot(0, 1), binary(b, kMul, dot(0, 0), dot(1, 1)), kEpsilon)};
}

using schema::OpType;
constexpr Rule kRules[] = {
    {OpType::CosineSimilarity, {3}, cosine_similarity},
    {OpType::LRN, {1}, response_norm},
    {OpType::LayerNorm, {1}, layer_norm, Int8::kRounds},
    {OpType::Normalize, {1}, normalize},
};

}  // namespace

std::span<const Rule> normalize_rules() { return kRules; }

}  // namespace halfpixel::mnn
