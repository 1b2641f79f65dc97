#include "formats/common/detection.hpp"

#include <utility>

#include "core/error.hpp"
#include "formats/common/priors.hpp"
#include "graph/compose.hpp"
#include "ops/axes.hpp"
#include "ops/box_coding.hpp"
#include "ops/concat.hpp"
#include "ops/non_zero.hpp"
#include "ops/slice.hpp"

namespace halfpixel {
namespace {

using enum Binary::Kind;

// The priors as centres and sizes.
ValueId anchors(Builder& b, const BoxCoding& coding) {
  const Shape shape = b.shape(coding.priors);
  if (shape.empty() || !compatible(shape.back(), 4)) throw invalid("needs priors [N, 4], got {}", shape);
  const ValueId near = slice_axis(b, coding.priors, -1, 0, 2);
  ValueId size = binary(b, kSub, slice_axis(b, coding.priors, -1, 2, kToEnd), near);
  if (coding.in_pixels) size = binary_scalar(b, kAdd, size, 1);
  return b.add(Concat{-1}, {binary(b, kAdd, near, binary_scalar(b, kDiv, size, 2)), size});
}

ValueId first(Builder& b, ValueId table, int64_t axis, ValueId count) {
  return b.add(Slice{}, {table, b.ints({0}), count, b.ints({axis})});
}

}  // namespace

ValueId decode_boxes(Builder& b, ValueId offsets, const BoxCoding& coding) {
  const ValueId scaled = coding.variances == kAbsent ? offsets : binary(b, kMul, offsets, coding.variances);
  const ValueId boxes = b.add(DecodeBoxes{}, {scaled, anchors(b, coding)});
  return coding.in_pixels ? binary(b, kSub, boxes, four(b, {0, 0, 1, 1})) : boxes;
}

ValueId encode_boxes(Builder& b, ValueId boxes, const BoxCoding& coding) {
  const ValueId edges = coding.in_pixels ? binary(b, kAdd, boxes, four(b, {-0.5F, -0.5F, 0.5F, 0.5F})) : boxes;
  const ValueId offsets = b.add(EncodeBoxes{}, {edges, anchors(b, coding)});
  return coding.variances == kAbsent ? offsets : binary(b, kDiv, offsets, coding.variances);
}

Detections detect(Builder& b, const NonMaxSuppression& op, ValueIds inputs) {
  const ValueIds tables = b.add_node(op, std::move(inputs));
  const ValueId total = reduce(b, Reduce::Kind::kSum, tables[0], {0});
  return {tables[0], total, first(b, tables[1], 0, total), op.lists_boxes ? first(b, tables[2], 0, total) : kAbsent};
}

ValueId non_zero(Builder& b, ValueId x) {
  const ValueIds found = b.add_node(NonZero{}, {cast(b, x, DType::kBool)});
  return first(b, found[1], 1, found[0]);
}

}  // namespace halfpixel
