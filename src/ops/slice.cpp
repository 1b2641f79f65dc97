#include "ops/slice.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "core/integers.hpp"
#include "core/limits.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

struct Selection {
  int64_t first;
  int64_t step;
  int64_t count;
};

Selection select(int64_t length, int64_t start, int64_t end, int64_t given_step) {
  if (given_step == 0) throw invalid("has a step of 0");
  const int64_t step = std::clamp(given_step, -kMaxExtent, kMaxExtent);
  if (length == kUnknown || length == 0) return {0, step, length};
  const auto position = [&](int64_t given, int64_t low, int64_t high) {
    return std::clamp(given < 0 ? given + length : given, low, high);
  };
  const int64_t first = position(start, 0, step > 0 ? length : length - 1);
  const int64_t distance = step > 0 ? position(end, 0, length) - first : first - position(end, -1, length - 1);
  const int64_t count = ceil_div(std::max<int64_t>(distance, 0), std::abs(step));
  return {first, count > 1 ? step : 1, count};
}

// Calls visit(axis, selection) for each sliced axis.
template <class Visitor>
void for_each_selection(const Operands& in, const Visitor& visit) {
  const Shape starts = in.ints(1);
  const Shape ends = in.ints(2);
  const Shape axes = Slice::axes(in);
  const Shape steps = in.has(4) ? in.ints(4) : Shape::filled(axes.size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) visit(axes[i], select(in.shape(0)[axes[i]], starts[i], ends[i], steps[i]));
}

}  // namespace

Shape Slice::axes(const Operands& in) {
  return normalize_axes(in.has(3) ? in.ints(3) : all_axes(in.list_length(1)), in.rank(0));
}

TensorType Slice::infer(const Operands& in) {
  in.expect_count(3, 2);
  for (size_t i = 2; i <= 4; ++i) {
    if (in.has(i) && in.list_length(i) != in.list_length(1)) {
      throw invalid("its starts, ends, axes and steps must be lists of one length");
    }
  }
  Shape shape = in.shape(0);
  if (!in.known(3)) {
    shape = Shape::filled(shape.size(), kUnknown);
  } else if (!in.known(1) || !in.known(2) || !in.known(4)) {
    for (const int64_t axis : axes(in)) shape[axis] = kUnknown;
  } else {
    for_each_selection(in, [&](int64_t axis, const Selection& selection) { shape[axis] = selection.count; });
  }
  return {in.dtype(0), shape};
}

StridedRead Slice::read(const Operands& in) {
  StridedRead result{in.shape(0), dense_strides(in.shape(0))};
  for_each_selection(in, [&](int64_t axis, const Selection& selection) {
    result.offset += selection.first * result.strides[axis];
    result.strides[axis] *= selection.step;
    result.extents[axis] = selection.count;
  });
  return result;
}

std::vector<TensorType> Split::infer(const Operands& in) const {
  in.expect_count(1, 1);
  in.expect_indices(1);
  constexpr int64_t kMaxParts = 1 << 16;
  if (parts < 1 || parts > kMaxParts) throw invalid("must have from 1 to {} outputs, got {}", kMaxParts, parts);
  if (in.has(1) && (in.rank(1) != 1 || !compatible(in.shape(1)[0], parts))) {
    throw invalid("has {} outputs, but lengths of shape {}", parts, in.shape(1));
  }
  const size_t along = normalize_axis(axis, in.rank(0));
  const int64_t length = in.shape(0)[along];
  const bool is_known = in.has(1) ? in.known(1) : length != kUnknown;
  std::vector<TensorType> types(static_cast<size_t>(parts), in.type(0));
  int64_t total = 0;
  for (int64_t part = 0; part < parts; ++part) {
    int64_t& size = types[part].shape[along] = kUnknown;
    if (!is_known) continue;
    size = in.has(1) ? read_integer(in[1], part) : std::min(ceil_div(length, parts), length - total);
    if (size < 0 || size > kMaxExtent) throw invalid("output {} cannot have length {}", part, size);
    total += size;
  }
  if (is_known && !compatible(total, length)) {
    throw invalid("its lengths add up to {}, but axis {} of {} has {}", total, along, in.shape(0), length);
  }
  return types;
}

void Split::evaluate(const Operands& in, std::span<Tensor> out) const {
  const size_t along = normalize_axis(axis, in.rank(0));
  StridedRead part{{}, dense_strides(in.shape(0))};
  for (Tensor& result : out) {
    part.extents = result.shape();
    if (result.size() > 0) copy_strided(part, in[0], result);
    part.offset += result.shape()[along] * part.strides[along];
  }
}

}  // namespace halfpixel
