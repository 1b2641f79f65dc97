#include "ops/pad.hpp"

#include <algorithm>
#include <cstring>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "core/integers.hpp"
#include "core/limits.hpp"
#include "ops/axes.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {
namespace {

// What negative amounts leave of an axis.
Interval kept_cells(int64_t length, int64_t begin, int64_t end) {
  return {std::max<int64_t>(-begin, 0), length - std::max<int64_t>(-end, 0)};
}

}  // namespace

Shape Pad::axes(const Operands& in) {
  return in.has(3) ? normalize_axes(in.ints(3), in.rank(0)) : all_axes(in.rank(0));
}

Pad::Amounts Pad::amounts(const Operands& in) {
  const Shape listed = axes(in);
  const auto count = static_cast<int64_t>(listed.size());
  Amounts result{Shape::filled(in.rank(0), 0), Shape::filled(in.rank(0), 0)};
  for (int64_t i = 0; i < 2 * count; ++i) {
    const int64_t amount = read_integer(in[1], i);
    if (amount < -kMaxExtent || amount > kMaxExtent) throw invalid("cannot pad by {} cells", amount);
    (i < count ? result.begin : result.end)[listed[i % count]] = amount;
  }
  return result;
}

TensorType Pad::infer(const Operands& in) const {
  in.expect_count(2, 2);
  in.expect_same_dtype(0, 2);
  in.expect_one_element(2);
  Shape shape = in.shape(0);
  const size_t count = in.has(3) ? in.list_length(3) : shape.size();
  if (in.list_length(1) != 2 * count)
    throw invalid("needs {} amounts for {} axes, got {}", 2 * count, count, in.list_length(1));
  if (!in.known(1) || !in.known(3)) return {in.dtype(0), Shape::filled(shape.size(), kUnknown)};
  const auto [begin, end] = amounts(in);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kUnknown) continue;
    const int64_t padded = shape[axis] + begin[axis] + end[axis];
    const bool has_source = mode == Mode::kConstant || kept_cells(shape[axis], begin[axis], end[axis]).size() > 0;
    if (padded < 0 || (padded > 0 && !has_source)) {
      throw invalid("cannot pad axis {} of {} by {} and {}", axis, in.shape(0), begin[axis], end[axis]);
    }
    shape[axis] = padded;
  }
  return {in.dtype(0), shape};
}

int64_t Pad::source(int64_t x, int64_t length, int64_t begin, int64_t end) const {
  const Interval kept = kept_cells(length, begin, end);
  const int64_t size = kept.size();
  const int64_t i = x - begin - kept.begin;
  if (i >= 0 && i < size) return kept.begin + i;
  switch (mode) {
    case Mode::kConstant: return -1;
    case Mode::kEdge: return i < 0 ? kept.begin : kept.end - 1;
    case Mode::kReflect:
      return kept.begin + std::abs(wrap(i + size - 1, std::max<int64_t>(2 * size - 2, 1)) - size + 1);
    case Mode::kSymmetric: return kept.begin + std::min(wrap(i, 2 * size), wrap(-i - 1, 2 * size));
    case Mode::kWrap: return kept.begin + wrap(i, size);
  }
  __builtin_unreachable();
}

void Pad::evaluate(const Operands& in, Tensor& out) const {
  const Amounts pads = amounts(in);
  if (in.rank(0) == 0) return copy_elements(in[0], 0, out, 0);
  const Shape strides = dense_strides(in.shape(0));
  const size_t last = in.rank(0) - 1;
  const int64_t width = out.shape()[last];
  const auto source_on = [&](size_t axis, int64_t x) {
    return source(x, in.shape(0)[axis], pads.begin[axis], pads.end[axis]);
  };
  const auto fill = [&](int64_t position, int64_t count) {
    if (in.has(2)) {
      for (int64_t i = 0; i < count; ++i) copy_elements(in[2], 0, out, position + i);
    } else {
      std::memset(out.data() + position * size_of(out.dtype()), 0, count * size_of(out.dtype()));
    }
  };
  Checkpoints checkpoints;
  for_each_index(out.shape().slice(0, last), [&](const Shape& index, int64_t row) {
    checkpoints.after(width);
    Shape from = index;
    for (size_t axis = 0; axis < last; ++axis) from[axis] = source_on(axis, index[axis]);
    if (std::ranges::find(from, -1) != from.end()) return fill(row * width, width);
    const int64_t first = dot(from, strides);
    for (int64_t x = 0; x < width; ++x) {
      const int64_t column = source_on(last, x);
      column < 0 ? fill(row * width + x, 1) : copy_elements(in[0], first + column, out, row * width + x);
    }
  });
}

}  // namespace halfpixel
