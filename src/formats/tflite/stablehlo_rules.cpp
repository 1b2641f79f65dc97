// The operators of StableHLO that LiteRT runs. Converters from PyTorch and JAX leave them where TFLite has no like.
#include "formats/tflite/scope.hpp"
#include "ops/axes.hpp"
#include "ops/gather.hpp"
#include "ops/indexed.hpp"
#include "ops/pad.hpp"
#include "ops/slice.hpp"

namespace halfpixel::tflite {
namespace {

using enum Binary::Kind;
using enum schema::Builtin;

// The verifier does not check that 8-byte elements are aligned.
std::vector<int64_t> wide_list(const flatbuffers::Vector<int64_t>* list) {
  std::vector<int64_t> values(length(list));
  if (!values.empty()) std::memcpy(values.data(), list->Data(), values.size() * sizeof(int64_t));
  return values;
}

Shape axes_in(const flatbuffers::Vector<int64_t>* list, int64_t rank) {
  return normalize_axes(Shape(wide_list(list)), rank);
}

// `each` entries for each axis, which are `fallback` if there are none.
Var per_axis(Var x, const flatbuffers::Vector<int64_t>* list, int64_t fallback, int64_t each = 1) {
  std::vector<int64_t> values = wide_list(list);
  if (values.empty()) values.resize(each * x.rank(), fallback);
  if (std::ssize(values) != each * x.rank()) throw invalid("has a list of {} for {} axes", values.size(), x.rank());
  return x.other(x.builder->constant(Tensor::from({std::ssize(values)}, values)));
}

// The axes that are not listed, and then those that are.
Shape listed_last(const Shape& listed, int64_t rank) {
  Shape order;
  std::ranges::copy_if(all_axes(rank), std::back_inserter(order),
                       [&](int64_t axis) { return !contains(listed, axis); });
  order.append(listed);
  return order;
}

Var entry(Var list, int64_t i) { return list.sliced(0, i, i + 1); }

bool is_one(Var number) {
  const Tensor known = number.builder->value(number.id);
  return known && known.size() == 1 && known.values<int64_t>()[0] == 1;
}

// What a subgraph of two scalars does. One with no operator gives its second.
ScatterUpdate function_of(const NodeReader& node, int64_t subgraph) {
  const ModelFile body = node.scope().file().with_subgraph(subgraph);
  const size_t count = length(body.subgraph().operators());
  if (count == 0) return ScatterUpdate::kReplace;
  switch (count == 1 ? body.kind(*body.subgraph().operators()->Get(0)).code : CUSTOM) {
    case ADD:
    case STABLEHLO_ADD: return ScatterUpdate::kAdd;
    case MUL:
    case STABLEHLO_MULTIPLY: return ScatterUpdate::kMul;
    case LOGICAL_AND:
    case MINIMUM:
    case STABLEHLO_AND:
    case STABLEHLO_MINIMUM: return ScatterUpdate::kMin;
    case LOGICAL_OR:
    case MAXIMUM:
    case STABLEHLO_MAXIMUM:
    case STABLEHLO_OR: return ScatterUpdate::kMax;
    default: throw unsupported("it combines values by a function other than a sum, a product, a minimum or a maximum");
  }
}

// Truth is combined as a number.
Var as_numbers(Var x) { return x.dtype() == DType::kBool ? x.as(DType::kInt32) : x; }

// Moves the elements of each axis so many places apart, with `fill` between them. Each element is padded along a new
// axis, which then merges with its own. One pad and one slice serve as many axes as the limit on ranks allows.
Var spread(Var x, Var steps, Var fill, int64_t first_axis = 0) {
  Shape axes;
  Shape cell_axes;
  std::vector<Var> gaps;
  std::vector<Var> lengths;
  std::vector<Var> ends;
  int64_t next_axis = x.rank();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    lengths.push_back(x.size(axis));
    const Var step = entry(steps, axis);
    if (axis < first_axis || is_one(step)) continue;
    if (!axes.empty() && x.rank() + axes.size() == kMaxRank) {
      next_axis = std::min(next_axis, axis);
      continue;
    }
    axes.push_back(axis);
    cell_axes.push_back(axis + std::ssize(axes));
    gaps.push_back(step - 1);
    lengths.back() = lengths.back() * step;
    ends.push_back(lengths.back() - gaps.back());
  }
  if (axes.empty()) return x;
  const Var zeros = x.ints(Shape::filled(axes.size(), 0));
  const Var cells = x.unsqueezed(cell_axes).apply(Pad{}, {join({zeros, join(gaps)}), fill, x.ints(cell_axes)});
  return spread(cells.reshaped(lengths).apply(Slice{}, {zeros, join(ends), x.ints(axes)}), steps, fill, next_axis);
}

// (x, steps, fill)
Results dilate(const NodeReader& node) {
  return {spread(node.var(0), node.var(0).other(node.list(1)), node.var(2)).id};
}

// (x, fill)
Results pad(const NodeReader& node) {
  const auto& options = node.options<schema::HloPadOptions>();
  const Var x = node.var(0);
  const Var amounts = join({per_axis(x, options.before(), 0), per_axis(x, options.after(), 0)});
  return {spread(x, per_axis(x, options.between(), 0) + 1, node.var(1)).apply(Pad{}, {amounts, node.var(1)}).id};
}

struct Windows {
  Var sizes;
  Var strides;
  Var dilations;
};

// One axis at a time, each window's cells are gathered and reduced. Input 1 starts each total.
Results reduce_windows(const NodeReader& node, Var padded, const Windows& windows, ScatterUpdate function) {
  using Kind = Reduce::Kind;
  constexpr std::pair<Kind, Binary::Kind> kKinds[] = {
      {Kind::kSum, kAdd}, {Kind::kProduct, kMul}, {Kind::kMin, kMin}, {Kind::kMax, kMax}};
  if (function == ScatterUpdate::kReplace) throw unsupported("it has no function to reduce by");
  const auto [kind, pairwise] = kKinds[static_cast<int>(function) - static_cast<int>(ScatterUpdate::kAdd)];
  Var x = as_numbers(padded);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Var size = entry(windows.sizes, axis);
    const Var stride = entry(windows.strides, axis);
    if (is_one(size) && is_one(stride)) continue;
    const Var dilation = entry(windows.dilations, axis);
    const Var count = (x.size(axis) - (size - 1) * dilation + stride - 1) / stride;
    const Var cells = (count_to(count) * stride).unsqueezed({1}) + count_to(size) * dilation;
    x = x.apply(Gather{axis}, {cells}).reduced(kind, {axis + 1}, false);
  }
  return {x.apply(pairwise, as_numbers(node.var(1)).reshaped(Shape{})).as(padded.dtype()).id};
}

Results reduce_window(const NodeReader& node) {
  const auto& options = node.options<schema::HloWindowOptions>();
  const Var x = node.var(0);
  const Var amounts = per_axis(x, options.pads(), 0, 2).reshaped({-1, 2}).moved(0, 1).reshaped({-1});
  const Var padded = spread(x, per_axis(x, options.input_steps(), 1), node.var(1)).apply(Pad{}, {amounts, node.var(1)});
  const Windows windows = {per_axis(x, options.sizes(), 1), per_axis(x, options.strides(), 1),
                           per_axis(x, options.dilations(), 1)};
  return reduce_windows(node, padded, windows, function_of(node, options.subgraph()));
}

// TFLite's own, which came first. (x, start, the windows' sizes, strides and dilations)
Results plain_reduce_window(const NodeReader& node) {
  using By = ScatterUpdate;
  constexpr By kFunctions[] = {By::kReplace, By::kAdd, By::kMul, By::kMin, By::kMax, By::kMin, By::kMax};
  const uint32_t number = node.options<schema::WindowOptions>().function();
  const Var x = node.var(0);
  const Windows windows = {x.other(node.list(2)), x.other(node.list(3)), x.other(node.list(4))};
  return reduce_windows(node, x, windows, kFunctions[number < std::size(kFunctions) ? number : 0]);
}

// Where windows start on each axis of x, as [batch..., 1...], with room for the windows' own axes.
std::vector<Var> window_starts(const NodeReader& node, int64_t vector_axis, const Shape& indexed, size_t window_rank) {
  const Var given = node.var(1).as(DType::kInt64);
  const Var rows = vector_axis == given.rank() ? given.with_trailing_axes(1) : given.moved(vector_axis, -1);
  std::vector<Var> starts(node.rank(0), given.number(0).expanded({rows.sizes(0, -1)}));
  for (int64_t i = 0; i < std::ssize(indexed); ++i) starts[indexed[i]] = rows.at(-1, i);
  for (Var& start : starts) start = start.with_trailing_axes(static_cast<int64_t>(window_rank));
  return starts;
}

// Throws Error unless each axis of x is either dropped from the windows or one of theirs.
void expect_window_rank(Var x, const Shape& dropped, const Shape& window) {
  if (std::cmp_not_equal(dropped.size() + window.size(), x.rank())) {
    throw unsupported("its windows' axes {} and {} do not make up those of input {}", window, dropped, x.shape());
  }
}

// (x, indices). A window is moved as far as it must be to lie inside x.
Results gather(const NodeReader& node) {
  const auto& options = node.options<schema::HloGatherOptions>();
  const Var x = node.var(0);
  const Shape dropped = axes_in(options.dropped_axes(), x.rank());
  const Shape window(wide_list(options.window_axes()));
  expect_window_rank(x, dropped, window);
  const Var sizes = per_axis(x, options.sizes(), 1);
  const std::vector<Var> starts =
      window_starts(node, options.vector_axis(), axes_in(options.indexed_axes(), x.rank()), window.size());
  Var firsts = sizes.number(0);
  Var offsets = firsts;  // These follow from the sizes alone.
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Var length = x.sizes().at(0, axis);
    firsts = firsts * length + starts[axis].apply(kMin, length - sizes.at(0, axis)).apply(kMax, sizes.number(0));
    offsets = offsets * length;
    if (!contains(dropped, axis)) offsets = offsets.with_trailing_axes(1) + count_to(entry(sizes, axis));
  }
  const Var found = x.reshaped({-1}).apply(Gather{0}, {firsts + offsets});
  return {found.permuted(inverse(listed_last(normalize_axes(window, found.rank()), found.rank()))).id};
}

// (x, indices, updates). An element that falls outside x goes to a spare one after its end.
Results scatter(const NodeReader& node) {
  const auto& options = node.options<schema::HloScatterOptions>();
  const Var x = node.var(0);
  const Shape dropped = axes_in(options.dropped_axes(), x.rank());
  const Shape window = axes_in(options.window_axes(), node.var(2).rank());
  expect_window_rank(x, dropped, window);
  const Var updates = as_numbers(node.var(2)).permuted(listed_last(window, node.var(2).rank()));
  const std::vector<Var> starts =
      window_starts(node, options.vector_axis(), axes_in(options.indexed_axes(), x.rank()), window.size());
  Var places = x.sizes().number(0);
  Var is_inside = places.number(1).as(DType::kBool);
  for (int64_t axis = 0, next = updates.rank() - std::ssize(window); axis < x.rank(); ++axis) {
    const Var place = contains(dropped, axis) ? starts[axis] : starts[axis] + positions(updates, next++);
    places = places * x.size(axis) + place;
    is_inside = is_inside.apply(kAnd, (0 <= place).apply(kAnd, place < x.size(axis)));
  }
  const Var flat = as_numbers(x).reshaped({-1});
  const ScatterElements op = {0, function_of(node, options.subgraph())};
  const Var targets = where(is_inside, places, flat.size(0)).reshaped({-1});
  const Var updated = flat.resized(0, flat.size(0) + 1).apply(op, {targets, updates.reshaped({-1})});
  return {updated.sliced(0, 0, -1).reshaped_like(x).as(x.dtype()).id};
}

// The sum of truths is whether any holds, and their product whether all do.
template <Binary::Kind kKind, Binary::Kind kOfTruths = kKind>
Results elementwise(const NodeReader& node) {
  return {node.add(Binary{node.var(0).dtype() == DType::kBool ? kOfTruths : kKind}, node.inputs())};
}

constexpr Rule kRules[] = {
    {DILATE, {3}, dilate},
    {REDUCE_WINDOW, {5}, plain_reduce_window},
    {STABLEHLO_ADD, {2}, elementwise<kAdd, kOr>},
    {STABLEHLO_AND, {2}, elementwise<kAnd>},
    {STABLEHLO_GATHER, {2}, gather},
    {STABLEHLO_MAXIMUM, {2}, elementwise<kMax, kOr>},
    {STABLEHLO_MINIMUM, {2}, elementwise<kMin, kAnd>},
    {STABLEHLO_MULTIPLY, {2}, elementwise<kMul, kAnd>},
    {STABLEHLO_PAD, {2}, pad},
    {STABLEHLO_REDUCE_WINDOW, {2}, reduce_window},
    {STABLEHLO_SCATTER, {3}, scatter},
    {STABLEHLO_SHIFT_LEFT, {2}, elementwise<kShiftLeft>},
};

}  // namespace

std::span<const Rule> stablehlo_rules() { return kRules; }

}  // namespace halfpixel::tflite
