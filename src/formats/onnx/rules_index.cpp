// Operators that take or give positions.
#include <utility>

#include "core/elements.hpp"
#include "formats/onnx/lowering.hpp"
#include "formats/onnx/rules.hpp"
#include "ops/axes.hpp"
#include "ops/gather.hpp"
#include "ops/generate.hpp"
#include "ops/indexed.hpp"
#include "ops/top_k.hpp"

namespace halfpixel::onnx {
namespace {

// One entry of a shape is a constant if that dimension is known, whatever the others are. kAbsent otherwise.
ValueId known_dimension(Builder& b, ValueId list, ValueId index) {
  const Node* producer = b.graph().producer(list);
  const Tensor position = b.value(index);
  if (producer == nullptr || !producer->op.is<ShapeOf>() || !position || position.size() != 1) return kAbsent;
  const Shape shape = b.shape(producer->inputs[0]);
  const int64_t length = shape[checked_index(position, 0, std::ssize(shape))];
  return length == kUnknown ? kAbsent : b.constant(list_tensor({length}).reshaped(position.shape()));
}

ValueId gather(NodeReader& n) {
  const ValueId gathered = n.builder().add(Gather{n.integer("axis", 0)}, {n.input(0), n.input(1)});
  const ValueId known = known_dimension(n.builder(), n.input(0), n.input(1));
  return known == kAbsent ? gathered : known;
}

ValueId gather_elements(NodeReader& n) {
  return n.builder().add(GatherElements{n.integer("axis", 0)}, {n.input(0), n.input(1)});
}

ValueId gather_nd(NodeReader& n) {
  return n.builder().add(GatherND{n.integer("batch_dims", 0)}, {n.input(0), n.input(1)});
}

ScatterUpdate scatter_update(NodeReader& n) {
  using enum ScatterUpdate;
  constexpr Choice<ScatterUpdate> kUpdates[] = {
      {"none", kReplace}, {"add", kAdd}, {"mul", kMul}, {"min", kMin}, {"max", kMax}};
  if (n.string("reduction", "") == "mean") throw unsupported("the reduction \"mean\" is not supported");
  return n.choice("reduction", kUpdates);
}

ValueId scatter_elements(NodeReader& n) {
  return n.builder().add(ScatterElements{n.integer("axis", 0), scatter_update(n)},
                         {n.input(0), n.input(1), n.input(2)});
}

ValueId scatter_nd(NodeReader& n) {
  return n.builder().add(ScatterND{scatter_update(n)}, {n.input(0), n.input(1), n.input(2)});
}

ValueId top_k(NodeReader& n) {
  Builder& b = n.builder();
  const ValueId x = n.input(0);
  const ValueId k = n.opset() < 10 ? b.ints({n.integer("k")}) : n.input(1);
  n.ignore("sorted");  // Without it any order will do.
  Shape swap = all_axes(b.rank(x));
  const size_t axis = normalize_axis(n.integer("axis", -1), swap.size());
  std::swap(swap[axis], swap.back());
  const std::vector<ValueId> best = b.add_node(TopK{n.flag("largest", true)}, {transpose(b, x, swap), k});
  n.set_output(1, transpose(b, best[1], swap));
  return transpose(b, best[0], swap);
}

template <ArgReduce::Kind kind>
ValueId arg_reduce(NodeReader& n) {
  const ArgReduce op{kind, n.integer("axis", 0), n.flag("select_last_index")};
  const ValueId positions = n.builder().add(op, {n.input(0)});
  return n.flag("keepdims", true) ? positions : squeeze(n.builder(), positions, {op.axis});
}

// (indices, depth, [off, on]). An index outside [-depth, depth) turns nothing on.
ValueId one_hot(NodeReader& n) {
  using enum Binary::Kind;
  Builder& b = n.builder();
  const size_t rank = b.rank(n.input(0)) + 1;
  const size_t axis = normalize_axis(n.integer("axis", -1), rank);
  const ValueId depth = reshape(b, cast(b, n.input(1), DType::kInt64), {});
  const ValueId places = b.add(Range{}, {b.scalar(DType::kInt64, 0), depth, b.scalar(DType::kInt64, 1)});
  const ValueId along_axis = unsqueeze(b, places, axes_between(1, rank - axis));
  const ValueId indices = unsqueeze(b, cast(b, n.input(0), DType::kInt64), {static_cast<int64_t>(axis)});
  const ValueId from_start = binary(b, kEqual, indices, along_axis);
  const ValueId is_on = binary(b, kOr, from_start, binary(b, kEqual, indices, binary(b, kSub, along_axis, depth)));
  const ValueId values = reshape(b, n.input(2), {2});
  return b.add(Select{}, {is_on, slice_axis(b, values, 0, 1, 2), slice_axis(b, values, 0, 0, 1)});
}

constexpr Rule kRules[] = {
    {"ArgMax", 1, arg_reduce<ArgReduce::Kind::kMax>},
    {"ArgMin", 1, arg_reduce<ArgReduce::Kind::kMin>},
    {"Gather", 1, gather},
    {"GatherElements", 11, gather_elements},
    {"GatherND", 11, gather_nd},
    {"OneHot", 9, one_hot},
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_nd},
    {"TopK", 1, top_k},
};

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace halfpixel::onnx
