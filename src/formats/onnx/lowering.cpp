#include "formats/onnx/lowering.hpp"

#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/generate.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"

namespace halfpixel::onnx {

ValueId sizes_of(Builder& builder, ValueId x, size_t first, size_t last) {
  const Shape sizes = builder.shape(x).slice(first, last);
  if (sizes.is_static()) return builder.ints(sizes);
  const ValueId all = builder.add(ShapeOf{}, {x});
  if (sizes.size() == builder.rank(x)) return all;
  return slice_axis(builder, all, 0, static_cast<int64_t>(first), static_cast<int64_t>(last));
}

Shape axes_between(size_t first, size_t last) { return all_axes(last).slice(first, last); }

ValueId channels_last(Builder& builder, ValueId x) {
  expect_rank(builder, x, "the input", 3);
  return transpose(builder, x, to_channels_last(builder.rank(x)));
}

ValueId channels_first(Builder& builder, ValueId x) {
  return transpose(builder, x, to_channels_first(builder.rank(x)));
}

ValueId scaled(Builder& builder, ValueId x, double factor) {
  return factor == 1 ? x : binary_scalar(builder, Binary::Kind::kMul, x, factor);
}

Matrices as_matrices(Builder& builder, ValueId left, ValueId right) {
  expect_rank(builder, left, "the first factor", 1);
  expect_rank(builder, right, "the second factor", 1);
  Shape added;
  if (builder.rank(left) == 1) {
    left = unsqueeze(builder, left, {0});
    added.push_back(-2);
  }
  if (builder.rank(right) == 1) {
    right = unsqueeze(builder, right, {1});
    added.push_back(-1);
  }
  return {left, right, added};
}

ValueId softmax_from_axis(Builder& builder, const Softmax& op, ValueId x) {
  const Shape shape = builder.shape(x);
  const size_t first = normalize_axis(op.axis, shape.size());
  if (product(shape, first + 1, shape.size()) == 1) return builder.add(op, {x});
  const ValueId rows = builder.add(Flatten{static_cast<int64_t>(first)}, {x});
  return builder.add(Reshape{}, {builder.add(Softmax{1, op.log}, {rows}), sizes_of(builder, x)});
}

void expect_rank(const Builder& builder, ValueId x, std::string_view role, size_t least, size_t most) {
  const size_t rank = builder.rank(x);
  if (rank >= least && rank <= most) return;
  const std::string_view bound = least == most ? "" : rank < least ? "at least " : "at most ";
  throw invalid("{} must have {}{} axes, got shape {}", role, bound, rank < least ? least : most, builder.shape(x));
}

void expect_broadcasts_to(const Builder& builder, ValueId x, std::string_view role, ValueId target) {
  const Shape from = builder.shape(x);
  const Shape to = builder.shape(target);
  bool fits = from.size() <= to.size();
  for (size_t axis = 0; fits && axis < from.size(); ++axis) {
    fits = from[axis] == 1 || compatible(from[axis], to[to.size() - from.size() + axis]);
  }
  if (!fits) throw invalid("{} has shape {}, which does not broadcast to {}", role, from, to);
}

}  // namespace halfpixel::onnx
