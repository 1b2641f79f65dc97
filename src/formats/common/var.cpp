#include "formats/common/var.hpp"

#include <algorithm>

#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/generate.hpp"
#include "ops/pad.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"

namespace halfpixel {

std::vector<Var> Var::results(const Op& op, const std::vector<Var>& rest) const {
  ValueIds inputs = {id};
  for (const Var operand : rest) inputs.push_back(operand.id);
  std::vector<Var> made;
  for (const ValueId result : builder->add_node(op, std::move(inputs))) made.push_back(other(result));
  return made;
}

Var Var::apply(const Op& op, const std::vector<Var>& rest) const { return results(op, rest).front(); }

Var Var::reduced(Reduce::Kind kind, const Shape& axes, bool keep_dims) const {
  return other(reduce(*builder, kind, id, axes, keep_dims));
}

Var Var::sizes(int64_t first, int64_t last) const {
  const size_t begin = first == rank() ? first : normalize_axis(first, rank());
  const size_t end = last >= rank() ? rank() : normalize_axis(last, rank());
  if (builder->has_fixed_dimensions() || builder->value(id)) return other(sizes_of(*builder, id, begin, end));
  return apply(ShapeOf{}).sliced(0, static_cast<int64_t>(begin), static_cast<int64_t>(end));
}

Var Var::reshaped(const Shape& to) const { return apply(Reshape{.zero_copies_input = true}, {ints(to)}); }

Var Var::reshaped(const std::vector<Var>& lists) const { return apply(Reshape{}, {join(lists)}); }

Var Var::expanded(const std::vector<Var>& lists) const { return apply(Expand{}, {join(lists)}); }

Var Var::with_trailing_axes(int64_t count) const { return unsqueezed(axes_between(rank(), rank() + count)); }

Var Var::moved(int64_t from, int64_t to) const {
  Shape order = all_axes(rank());
  int64_t* source = order.begin() + normalize_axis(from, rank());
  int64_t* target = order.begin() + normalize_axis(to, rank());
  source < target ? std::rotate(source, source + 1, target + 1) : std::rotate(target, source, source + 1);
  return permuted(order);
}

Var Var::sliced(int64_t axis, int64_t start, int64_t end) const {
  return other(slice_axis(*builder, id, axis, start, end));
}

Var Var::sliced(int64_t axis, Var start, Var end) const { return apply(Slice{}, {start, end, ints({axis})}); }

Var Var::reversed(int64_t axis) const {
  return apply(Slice{}, {ints({-1}), ints({INT64_MIN}), ints({axis}), ints({-1})});
}

Var Var::at(int64_t axis, int64_t index) const {
  return sliced(axis, index, index == -1 ? kToEnd : index + 1).squeezed({axis});
}

Var Var::resized(int64_t axis, Var length, double fill) const {
  return apply(Pad{}, {join({ints({0}), length - size(axis)}), number(fill), ints({axis})});
}

Var join(const std::vector<Var>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : parts[0].apply(Concat{axis}, {parts.begin() + 1, parts.end()});
}

Var where(Var condition, Var a, Var b) { return condition.apply(Select{}, {a, b}); }

Var count_to(Var count) {
  const Var limit = count.as(DType::kInt64).reshaped(Shape{});
  return limit.number(0).apply(Range{}, {limit, limit.number(1)});
}

Var positions(Var x, int64_t axis) {
  const auto position = static_cast<int64_t>(normalize_axis(axis, x.rank()));
  return count_to(x.size(position)).with_trailing_axes(x.rank() - 1 - position);
}

}  // namespace halfpixel
