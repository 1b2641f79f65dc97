// Operators that reshape, reorder, pad or repeat a tensor, and those of shape arithmetic.
#include <algorithm>

#include "formats/tflite/rules.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/generate.hpp"
#include "ops/pad.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"

namespace halfpixel::tflite {
namespace {

using enum Binary::Kind;

// The sizes are the second input if that is an int32 list, and otherwise the options', where [0] means a scalar.
Results change_shape(const NodeReader& node) {
  const ValueId listed = node.input(1);
  if (listed != kAbsent && node.rank(1) == 1 && node.builder().dtype(listed) == DType::kInt32) {
    return {node.add(Reshape{}, {node.input(0), node.list(1)})};
  }
  const Shape sizes = to_shape(node.options<schema::ReshapeOptions>().sizes());
  return {reshape(node.builder(), node.input(0), sizes == Shape{0} ? Shape{} : sizes)};
}

// Without axes the rank of the result depends on the input's dimensions, and later rules need it now. Where shape
// arithmetic still hides them, the file's say which axes go; if a resized input changes one, Squeeze objects.
Results drop_axes(const NodeReader& node) {
  Shape axes = to_shape(node.options<schema::SqueezeOptions>().axes());
  const Shape declared = node.open_input_shape(0);
  if (axes.empty() && declared.is_static() && !node.builder().shape(node.input(0)).is_static()) {
    for (const int64_t axis : all_axes(declared.size())) {
      if (declared[axis] == 1) axes.push_back(axis);
    }
  }
  return {node.add(Squeeze{}, {node.input(0), axes.empty() ? kAbsent : node.builder().ints(axes)})};
}

Results expand_dims(const NodeReader& node) { return {node.add(Unsqueeze{}, {node.input(0), node.list(1)})}; }

Results permute_axes(const NodeReader& node) {
  const Shape permutation = normalize_axes(node.constant_list(1, "permutation"), node.rank(0));
  return {transpose(node.builder(), node.input(0), permutation)};
}

Results depth_to_space(const NodeReader& node) {
  return {node.add(DepthToSpace{node.options<schema::DepthToSpaceOptions>().block()}, node.inputs())};
}

Results space_to_depth(const NodeReader& node) {
  return {node.add(SpaceToDepth{node.options<schema::SpaceToDepthOptions>().block()}, node.inputs())};
}

// From a row of (begin, end) for each of `axes` axes to Pad's [begins..., ends...].
ValueId amounts(const NodeReader& node, size_t i, size_t axes) {
  Builder& builder = node.builder();
  const Shape given = builder.shape(node.input(i));
  const Shape rows = {static_cast<int64_t>(axes), 2};
  if (!std::ranges::equal(given, rows, compatible))
    throw invalid("the amounts must have shape {}, got {}", rows, given);
  const ValueId list = node.list(i);
  const Tensor known = builder.value(list);
  if (known && std::ranges::any_of(known.values<int64_t>(), [](int64_t amount) { return amount < 0; })) {
    throw invalid("an amount is negative");
  }
  return reshape(builder, transpose(builder, reshape(builder, list, rows), {1, 0}), {-1});
}

// The constant for Pad that stands for 0.
ValueId zero_of_output(const NodeReader& node) {
  const DType dtype = node.builder().dtype(node.input(0));
  if (!node.is_output_quantized() || !is_quantized_type(dtype)) return kAbsent;
  return node.builder().scalar(dtype, node.output_quantization().zero_point);
}

Results pad(const NodeReader& node) {
  const ValueId constant = node.input(2) != kAbsent ? node.input(2) : zero_of_output(node);
  return {node.add(Pad{}, {node.input(0), amounts(node, 1, node.rank(0)), constant})};
}

Pad::Mode pad_mode(schema::MirrorMode mode) {
  switch (mode) {
    case schema::MirrorMode::REFLECT: return Pad::Mode::kReflect;
    case schema::MirrorMode::SYMMETRIC: return Pad::Mode::kSymmetric;
  }
  throw invalid("unknown mode {}", static_cast<int>(mode));
}

Results mirror_pad(const NodeReader& node) {
  const Pad op{pad_mode(node.options<schema::MirrorPadOptions>().mode())};
  return {node.add(op, {node.input(0), amounts(node, 1, node.rank(0))})};
}

// What SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND share. With two spatial axes, an image [N, H*a, W*b, C] is seen as
// [N, H, a, W, b, C], and the batch of its phases [a*b*N, H, W, C] as [a, b, N, H, W, C].
struct Phases {
  Shape block;
  Shape spatial_axes;
  Shape from_image;  // The permutation from the first view to the second.
};

Phases phases(const NodeReader& node) {
  Phases result{node.constant_list(1, "block shape"), {}, {}};
  const auto count = static_cast<int64_t>(result.block.size());
  if (count == 0 || node.rank(0) != result.block.size() + 2) {
    throw invalid("block shape {} does not suit input {}", result.block, node.builder().shape(node.input(0)));
  }
  if (std::ranges::min(result.block) < 1) throw invalid("block shape {} must be positive", result.block);
  for (int64_t axis = 1; axis <= count; ++axis) {
    result.spatial_axes.push_back(axis);
    result.from_image.push_back(2 * axis);
  }
  result.from_image.push_back(0);
  for (int64_t axis = 1; axis <= count + 1; ++axis) result.from_image.push_back(2 * axis - 1);
  return result;
}

ValueId reshape_to(const NodeReader& node, ValueId x, std::vector<ValueId> lists) {
  return node.add(Reshape{}, {x, node.add(Concat{0}, std::move(lists))});
}

Results space_to_batch(const NodeReader& node) {
  Builder& builder = node.builder();
  const auto [block, axes, from_image] = phases(node);
  const ValueId x =
      node.add(Pad{}, {node.input(0), amounts(node, 2, block.size()), zero_of_output(node), builder.ints(axes)});
  const ValueId images = dimension(builder, x, 0);
  std::vector<ValueId> view = {images};
  std::vector<ValueId> sizes = {binary(builder, kMul, images, builder.ints({block.element_count()}))};
  for (const int64_t axis : axes) {
    const ValueId side = builder.ints({block[axis - 1]});
    sizes.push_back(binary(builder, kDiv, dimension(builder, x, axis), side));
    view.insert(view.end(), {sizes.back(), side});
  }
  view.push_back(sizes.emplace_back(dimension(builder, x, -1)));
  return {reshape_to(node, transpose(builder, reshape_to(node, x, view), from_image), sizes)};
}

Results batch_to_space(const NodeReader& node) {
  Builder& builder = node.builder();
  const auto [block, axes, from_image] = phases(node);
  const ValueId x = node.input(0);
  const ValueId images = binary(builder, kDiv, dimension(builder, x, 0), builder.ints({block.element_count()}));
  std::vector<ValueId> view = {builder.ints(block), images};
  std::vector<ValueId> sizes = {images};
  for (const int64_t axis : axes) {
    view.push_back(dimension(builder, x, axis));
    sizes.push_back(binary(builder, kMul, view.back(), builder.ints({block[axis - 1]})));
  }
  view.push_back(sizes.emplace_back(dimension(builder, x, -1)));
  const ValueId whole = reshape_to(node, transpose(builder, reshape_to(node, x, view), inverse(from_image)), sizes);
  const ValueId crops = binary_scalar(builder, kMul, amounts(node, 2, block.size()), -1);
  return {node.add(Pad{}, {whole, crops, kAbsent, builder.ints(axes)})};
}

Results tile(const NodeReader& node) { return {node.add(Tile{}, {node.input(0), node.list(1)})}; }

Results broadcast_to(const NodeReader& node) { return {node.add(Expand{}, {node.input(0), node.list(1)})}; }

// The shape that two shapes broadcast to.
Results broadcast_args(const NodeReader& node) {
  Builder& builder = node.builder();
  node.expect_rank(0, 1, "first shape");
  node.expect_rank(1, 1, "second shape");
  const int64_t first_rank = builder.shape(node.input(0))[0];
  const int64_t second_rank = builder.shape(node.input(1))[0];
  if (first_rank == kUnknown || second_rank == kUnknown) throw unsupported("the length of a shape is not fixed");
  const auto with_ones = [&](size_t i, int64_t missing) {
    return node.add(Concat{0}, {builder.ints(Shape::filled(std::max<int64_t>(missing, 0), 1)), node.list(i)});
  };
  const ValueId first = with_ones(0, second_rank - first_rank);
  const ValueId second = with_ones(1, first_rank - second_rank);
  const ValueId sizes = node.add(Select{}, {binary_scalar(builder, kEqual, first, 1), second, first});
  return {cast(builder, sizes, builder.dtype(node.input(0)))};
}

Results fill(const NodeReader& node) {
  node.expect_rank(1, 0, "value");
  return {node.add(Expand{}, {node.input(1), node.list(0)})};
}

Results zeros_like(const NodeReader& node) {
  const ValueId zero = node.builder().scalar(node.builder().dtype(node.input(0)), 0);
  return {node.add(Expand{}, {zero, node.add(ShapeOf{}, node.inputs())})};
}

Results shape_of(const NodeReader& node) {
  const DType dtype = index_type(node.options<schema::ShapeOptions>().type());
  return {cast(node.builder(), node.add(ShapeOf{}, node.inputs()), dtype)};
}

Results rank_of(const NodeReader& node) {
  return {node.builder().scalar(DType::kInt32, static_cast<double>(node.rank(0)))};
}

Results range(const NodeReader& node) { return {node.add(Range{}, node.inputs())}; }

// (indices, depth, the value where the index matches, the value elsewhere)
Results one_hot(const NodeReader& node) {
  Builder& builder = node.builder();
  const size_t rank = node.rank(0) + 1;
  const size_t axis = normalize_axis(node.options<schema::OneHotOptions>().axis(), rank);
  const auto scalar = [&](ValueId x) { return reshape(builder, x, {}); };
  const ValueId classes =
      node.add(Range{}, {builder.scalar(DType::kInt64, 0), scalar(node.list(1)), builder.scalar(DType::kInt64, 1)});
  const ValueId along_axis = unsqueeze(builder, classes, all_axes(rank - axis).slice(1, rank - axis));
  const ValueId indices = unsqueeze(builder, cast(builder, node.input(0), DType::kInt64), {static_cast<int64_t>(axis)});
  return {
      node.add(Select{}, {binary(builder, kEqual, indices, along_axis), scalar(node.input(2)), scalar(node.input(3))})};
}

using enum schema::Builtin;
constexpr Rule kRules[] = {
    {BATCH_TO_SPACE_ND, {3}, batch_to_space},
    {BROADCAST_ARGS, {2}, broadcast_args},
    {BROADCAST_TO, {2}, broadcast_to},
    {DEPTH_TO_SPACE, {1}, depth_to_space},
    {EXPAND_DIMS, {2}, expand_dims},
    {FILL, {2}, fill},
    {MIRROR_PAD, {2}, mirror_pad},
    {ONE_HOT, {4}, one_hot},
    {PAD, {2, 1}, pad},
    {PADV2, {2, 1}, pad},
    {RANGE, {3}, range},
    {RANK, {1}, rank_of},
    {RESHAPE, {1, 1}, change_shape},
    {SHAPE, {1}, shape_of},
    {SPACE_TO_BATCH_ND, {3}, space_to_batch},
    {SPACE_TO_DEPTH, {1}, space_to_depth},
    {SQUEEZE, {1}, drop_axes},
    {TILE, {2}, tile},
    {TRANSPOSE, {2}, permute_axes},
    {ZEROS_LIKE, {1}, zeros_like},
};

}  // namespace

std::span<const Rule> shape_rules() { return kRules; }

}  // namespace halfpixel::tflite
