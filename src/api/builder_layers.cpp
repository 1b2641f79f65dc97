// GraphBuilder's layers on images, matrices and boxes.
#include "api/draft.hpp"
#include "core/error.hpp"
#include "formats/common/decompositions.hpp"
#include "formats/common/detection.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"

namespace halfpixel {
namespace {

using In = const GraphValue&;

// A public enumeration lists what the operator's does, in the same order, up to this last entry.
template <auto PublicLast, auto Last>
constexpr decltype(Last) mirrored(decltype(PublicLast) value) {
  static_assert(static_cast<int>(PublicLast) == static_cast<int>(Last));
  return static_cast<decltype(Last)>(value);
}

template <class Options>
Window window_of(const Options& options) {
  if (options.padding != WindowPadding::kExplicit && !(options.pads_begin.empty() && options.pads_end.empty())) {
    throw invalid("has both pads and \"same\" padding").remedy("leave one out");
  }
  return {options.strides, options.dilations,
          mirrored<WindowPadding::kSameLower, Window::Padding::kSameLower>(options.padding), options.pads_begin,
          options.pads_end};
}

// Adds a channels-last operator, whose first operand and result are in `layout`.
ValueId on_image(Builder& b, const Op& op, ImageAxes layout, std::vector<ValueId> inputs) {
  if (layout == ImageAxes::kChannelsLast) return b.add(op, inputs);
  inputs[0] = channels_last(b, inputs[0]);
  return channels_first(b, b.add(op, inputs));
}

GraphValue convolve(Draft& d, bool transposed, In x, In weights, In bias, const ConvOptions& options) {
  return d.layer(transposed ? "conv_transpose" : "conv", [&] {
    Builder& b = d.builder;
    if (!transposed && !options.output_padding.empty()) throw invalid("only conv_transpose takes output_padding");
    ValueId taps = d.id(weights);
    if (options.layout == ImageAxes::kChannelsFirst) {
      expect_rank(b, taps, "the weights", 3);
      taps = transposed ? conv_transpose_weights(b, taps, options.groups) : conv_weights(b, taps);
    }
    const Window window = window_of(options);
    const Op op = transposed ? Op(ConvTranspose{window, options.groups, options.output_padding})
                             : Op(Conv{window, options.groups});
    return on_image(b, op, options.layout, {d.id(x), taps, d.optional_id(bias)});
  });
}

GraphValue pool(Draft& d, Pool::Kind kind, In x, const PoolOptions& options) {
  return d.layer(kind == Pool::Kind::kMax ? "max_pool" : "average_pool", [&] {
    Pool op = {kind, options.kernel, window_of(options)};
    if (options.ceil) op.window.rounding = Window::Rounding::kCeil;
    if (options.count_padding) op.divisor = Pool::Divisor::kInsidePadding;
    return on_image(d.builder, op, options.layout, {d.id(x)});
  });
}

ValueId product(Builder& b, ValueId left, ValueId right, bool transpose_right) {
  const Matrices matrices = as_matrices(b, left, right);
  return squeeze(b, b.add(MatMul{transpose_right}, {matrices.left, matrices.right}), matrices.added);
}

ValueId reals(Builder& b, const std::vector<float>& values) {
  return values.empty() ? kAbsent : b.constant(Tensor::from({std::ssize(values)}, values));
}

ValueId resized(Builder& b, ValueId x, ValueId sizes, const ResizeOptions& options) {
  using O = ResizeOptions;
  using R = Resize;
  if (options.region.empty() == (options.transform == O::Transform::kRegion)) {
    throw invalid("a region and Transform::kRegion go together");
  }
  const Resize op = {
      .axes = options.axes,
      .filter = mirrored<O::Filter::kCubic, R::Filter::kCubic>(options.filter),
      .transform = mirrored<O::Transform::kRegion, R::Transform::kRegion>(options.transform),
      .step = mirrored<O::Step::kFactorBesideSizes, R::Step::kFactorBesideSizes>(options.step),
      .tie = mirrored<O::Tie::kNearHalfDown, R::Tie::kNearHalfDown>(options.tie),
      .edge = mirrored<O::Edge::kTruncate, R::Edge::kTruncate>(options.edge),
      .arithmetic = mirrored<O::Arithmetic::kRoundedFloat, R::Arithmetic::kRoundedFloat>(options.arithmetic),
      .unit_axis = mirrored<O::UnitAxis::kZeroStep, R::UnitAxis::kZeroStep>(options.unit_axis),
      .aspect = mirrored<O::Aspect::kNotSmaller, R::Aspect::kNotSmaller>(options.aspect),
      .cubic_a = options.cubic_a,
      .fill = options.fill,
      .antialias = options.antialias};
  return b.add(op, {x, reals(b, options.factors), sizes, reals(b, options.region)});
}

BoxCoding coding(Draft& d, In priors, const BoxCodingOptions& options) {
  if (!options.variances.empty() && options.variances.size() != 4) {
    throw invalid("needs four variances or none, got {}", options.variances.size());
  }
  return {d.id(priors), reals(d.builder, options.variances), options.in_pixels};
}

}  // namespace

GraphValue GraphBuilder::conv(In x, In weights, In bias, const ConvOptions& options) {
  return convolve(*draft_, /*transposed=*/false, x, weights, bias, options);
}

GraphValue GraphBuilder::conv_transpose(In x, In weights, In bias, const ConvOptions& options) {
  return convolve(*draft_, /*transposed=*/true, x, weights, bias, options);
}

GraphValue GraphBuilder::max_pool(In x, const PoolOptions& options) {
  return pool(*draft_, Pool::Kind::kMax, x, options);
}

GraphValue GraphBuilder::average_pool(In x, const PoolOptions& options) {
  return pool(*draft_, Pool::Kind::kAverage, x, options);
}

GraphValue GraphBuilder::matmul(In a, In b) {
  Draft& d = *draft_;
  return d.layer("matmul", [&] { return product(d.builder, d.id(a), d.id(b), /*transpose_right=*/false); });
}

GraphValue GraphBuilder::dense(In x, In weights, In bias) {
  Draft& d = *draft_;
  Builder& b = d.builder;
  return d.layer("dense", [&] {
    expect_rank(b, d.id(weights), "the weights", 2, 2);
    const ValueId y = product(b, d.id(x), d.id(weights), /*transpose_right=*/true);
    if (!bias) return y;
    expect_broadcasts_to(b, d.id(bias), "the bias", y);
    return binary(b, Binary::Kind::kAdd, y, d.id(bias));
  });
}

GraphValue GraphBuilder::resize(In x, const ResizeOptions& options) {
  Draft& d = *draft_;
  return d.layer("resize", [&] {
    return resized(d.builder, d.id(x), options.sizes.empty() ? kAbsent : d.builder.ints(options.sizes), options);
  });
}

GraphValue GraphBuilder::resize_like(In x, In like, const ResizeOptions& options) {
  Draft& d = *draft_;
  Builder& b = d.builder;
  return d.layer("resize_like", [&] {
    if (!options.sizes.empty()) throw invalid("takes its sizes from a value, not from the options");
    std::vector<ValueId> sizes;
    for (const int64_t axis : normalize_axes(options.axes, b.rank(d.id(like)))) {
      sizes.push_back(sizes_of(b, d.id(like), axis, axis + 1));
    }
    return resized(b, d.id(x), b.add(Concat{0}, sizes), options);
  });
}

GraphValue GraphBuilder::decode_boxes(In offsets, In priors, const BoxCodingOptions& options) {
  Draft& d = *draft_;
  return d.layer("decode_boxes",
                 [&] { return halfpixel::decode_boxes(d.builder, d.id(offsets), coding(d, priors, options)); });
}

GraphValue GraphBuilder::encode_boxes(In boxes, In priors, const BoxCodingOptions& options) {
  Draft& d = *draft_;
  return d.layer("encode_boxes",
                 [&] { return halfpixel::encode_boxes(d.builder, d.id(boxes), coding(d, priors, options)); });
}

GraphBuilder::Survivors GraphBuilder::nms(In boxes, In scores, const NmsOptions& options) {
  using Nms = NonMaxSuppression;
  Draft& d = *draft_;
  Builder& b = d.builder;
  const Detections found = d.in_layer("nms", [&] {
    if (!(options.max_overlap >= 0 && options.max_overlap <= 1)) {
      throw invalid("max_overlap must be from 0 to 1, got {}", options.max_overlap);
    }
    if (options.max_per_class < 0) throw invalid("cannot keep a negative number of boxes");
    const Nms op = {.form = options.centres ? Nms::Form::kCentres : Nms::Form::kCorners,
                    .order = Nms::Order::kByScore,
                    .background = options.background,
                    .max_per_image = options.max_per_image,
                    .lists_boxes = true};
    return detect(
        b, op,
        {d.id(boxes), d.id(scores), b.ints({options.max_per_class}), b.scalar(DType::kFloat32, options.max_overlap),
         options.min_score ? b.scalar(DType::kFloat32, *options.min_score) : kAbsent});
  });
  return {d.wrap(found.rows), d.wrap(found.positions), d.wrap(found.counts)};
}

}  // namespace halfpixel
