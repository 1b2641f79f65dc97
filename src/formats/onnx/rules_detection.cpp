// Operators on boxes, and others whose size depends on the data.
#include "formats/common/detection.hpp"
#include "formats/onnx/lowering.hpp"
#include "formats/onnx/rules.hpp"
#include "ops/gather.hpp"
#include "ops/rearrange.hpp"
#include "ops/roi_align.hpp"
#include "ops/roi_pool.hpp"

namespace halfpixel::onnx {
namespace {

ValueId non_max_suppression(NodeReader& n) {
  using enum NonMaxSuppression::Form;
  Builder& b = n.builder();
  if (b.rank(n.input(0)) != 3) throw invalid("needs boxes [B, N, 4], got {}", b.shape(n.input(0)));
  const NonMaxSuppression op = {.form = n.flag("center_point_box") ? kCentres : kAnyCorners};
  const ValueId max_per_class = n.nonempty_input(2) == kAbsent ? b.ints({0}) : n.input(2);
  return detect(b, op, {n.input(0), n.input(1), max_per_class, n.nonempty_input(3), n.nonempty_input(4)}).positions;
}

ValueId pool_boxes(NodeReader& n, const Op& op, ValueIds inputs) {
  Builder& b = n.builder();
  if (b.rank(n.input(0)) != 4) throw invalid("needs images [N, C, H, W], got {}", b.shape(n.input(0)));
  inputs[0] = transpose(b, inputs[0], to_channels_last(4));
  return transpose(b, b.add(op, std::move(inputs)), to_channels_first(4));
}

ValueId roi_align(NodeReader& n) {
  using enum RoiAlign::Pooling;
  constexpr Choice<RoiAlign::Pooling> kModes[] = {{"avg", kAverage}, {"max", kLargestTerm}};
  constexpr Choice<bool> kTransforms[] = {{"half_pixel", true}, {"output_half_pixel", false}};
  constexpr std::string_view kTransform = "coordinate_transformation_mode";
  const RoiAlign op = {.height = n.integer("output_height", 1),
                       .width = n.integer("output_width", 1),
                       .scale = n.real("spatial_scale", 1),
                       .half_pixel = (n.opset() >= 16 || n.has(kTransform)) && n.choice(kTransform, kTransforms),
                       .samples = n.integer("sampling_ratio", 0),
                       .pooling = n.choice("mode", kModes)};
  return pool_boxes(n, op, {n.input(0), n.input(1), n.input(2)});
}

ValueId max_roi_pool(NodeReader& n) {
  const std::span<const int64_t> bins = n.integers("pooled_shape");
  if (bins.size() != 2) throw invalid("pooled_shape needs a height and a width, got {} numbers", bins.size());
  return pool_boxes(n, RoiPool{bins[0], bins[1], n.real("spatial_scale", 1)}, {n.input(0), n.input(1)});
}

ValueId non_zero_indices(NodeReader& n) { return non_zero(n.builder(), n.input(0)); }

ValueId compress(NodeReader& n) {
  Builder& b = n.builder();
  if (b.rank(n.input(1)) != 1) throw invalid("needs a list of conditions, got shape {}", b.shape(n.input(1)));
  const ValueId x = n.has("axis") ? n.input(0) : reshape(b, n.input(0), {-1});
  return b.add(Gather{n.integer("axis", 0)}, {x, squeeze(b, non_zero(b, n.input(1)), {0})});
}

constexpr Rule kRules[] = {
    {"Compress", 9, compress},        {"MaxRoiPool", 1, max_roi_pool}, {"NonMaxSuppression", 10, non_max_suppression},
    {"NonZero", 9, non_zero_indices}, {"RoiAlign", 10, roi_align},
};

}  // namespace

std::span<const Rule> detection_rules() { return kRules; }

}  // namespace halfpixel::onnx
