// Operators that join tensors, or pick parts of one.
#include <bit>

#include "formats/tflite/rules.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/indexed.hpp"
#include "ops/rearrange.hpp"
#include "ops/slice.hpp"
#include "ops/top_k.hpp"

namespace halfpixel::tflite {
namespace {

using enum Binary::Kind;

// With a negative step, an end that reaches past the first element of any axis.
constexpr int64_t kToStart = -kToEnd;

// `replacement` wherever `list` holds -1, and `otherwise` elsewhere.
ValueId where_minus_one(const NodeReader& node, ValueId list, ValueId replacement, ValueId otherwise) {
  return node.add(Select{}, {binary_scalar(node.builder(), kEqual, list, -1), replacement, otherwise});
}

Results concatenation(const NodeReader& node) {
  const auto& options = node.options<schema::ConcatOptions>();
  return {node.activate(node.add(Concat{options.axis()}, node.inputs()), options.activation())};
}

Results pack(const NodeReader& node) {
  const auto& options = node.options<schema::PackOptions>();
  std::vector<ValueId> parts = node.inputs();
  if (std::cmp_not_equal(options.count(), parts.size())) {
    throw invalid("its options ask for {} inputs, but it has {}", options.count(), parts.size());
  }
  for (ValueId& part : parts) part = unsqueeze(node.builder(), part, {options.axis()});
  return {node.add(Concat{options.axis()}, std::move(parts))};
}

// Giving the lengths makes Split refuse an axis that does not divide.
Results equal_parts(const NodeReader& node, ValueId x, int64_t axis, int64_t parts, ValueId length) {
  const ValueId lengths = node.add(Expand{}, {length, node.builder().ints({parts})});
  return node.builder().add_node(Split{axis, parts}, {x, lengths});
}

Results unpack(const NodeReader& node) {
  const auto& options = node.options<schema::UnpackOptions>();
  node.expect_outputs(options.parts());
  Results parts = equal_parts(node, node.input(0), options.axis(), options.parts(), node.builder().ints({1}));
  for (ValueId& part : parts) part = squeeze(node.builder(), part, {options.axis()});
  return parts;
}

// (axis, x)
Results split(const NodeReader& node) {
  const int32_t parts = node.options<schema::SplitOptions>().parts();
  node.expect_outputs(parts);
  const int64_t axis = node.constant_int(0, "axis");
  const ValueId length = binary_scalar(node.builder(), kDiv, dimension(node.builder(), node.input(1), axis), parts);
  return equal_parts(node, node.input(1), axis, parts, length);
}

// (x, lengths, axis). One length may be -1, for whatever is left.
Results split_by_lengths(const NodeReader& node) {
  Builder& builder = node.builder();
  const int32_t parts = node.options<schema::SplitVOptions>().parts();
  node.expect_outputs(parts);
  const int64_t axis = node.constant_int(2, "axis");
  const ValueId given = node.list(1);
  const ValueId taken = binary_scalar(builder, kAdd, reduce(builder, Reduce::Kind::kSum, given, {0}), 1);
  const ValueId left = binary(builder, kSub, dimension(builder, node.input(0), axis), taken);
  return builder.add_node(Split{axis, parts}, {node.input(0), where_minus_one(node, given, left, given)});
}

// (x, begins, sizes). A size of -1 reaches to the end.
Results slice(const NodeReader& node) {
  Builder& builder = node.builder();
  const ValueId begins = node.list(1);
  const ValueId sizes = node.list(2);
  const ValueId ends = where_minus_one(node, sizes, builder.ints({kToEnd}), binary(builder, kAdd, begins, sizes));
  return {node.add(Slice{}, {node.input(0), begins, ends})};
}

// NumPy's indexing. Entry i of the begins, ends and strides, with bit i of each mask, is one of `begin:end:stride`,
// `begin` alone (shrink), `None` (a new axis) and `...`.
class StridedSlice {
 public:
  explicit StridedSlice(const NodeReader& node)
      : node_(node),
        builder_(node.builder()),
        options_(node.options<schema::StridedSliceOptions>()),
        begins_(node.list(1)),
        ends_(node.list(2)),
        strides_(node.constant_list(3, "strides")) {}

  ValueId lower() && {
    const int64_t unlisted = unlisted_axes();
    int64_t axis = 0;
    Shape shrunk;
    Shape added;
    for (size_t entry = 0; entry < strides_.size(); ++entry) {
      if (has(options_.ellipsis_mask(), entry)) {
        axis += unlisted;
      } else if (has(options_.new_axis_mask(), entry)) {
        added.push_back(axis + std::ssize(added) - std::ssize(shrunk));
      } else {
        if (has(options_.shrink_mask(), entry)) shrunk.push_back(axis);
        cut(entry, axis++);
      }
    }
    ValueId x = node_.input(0);
    if (!axes_.empty()) {
      x = node_.add(Slice{}, {x, node_.add(Concat{0}, starts_), node_.add(Concat{0}, stops_), builder_.ints(axes_),
                              builder_.ints(steps_)});
    }
    return unsqueeze(builder_, squeeze(builder_, x, shrunk), added);
  }

 private:
  static bool has(uint32_t mask, size_t entry) { return (mask >> entry & 1U) != 0; }

  // How many of the input's axes no entry stands for.
  int64_t unlisted_axes() const {
    const int64_t entries = std::ssize(strides_);
    if (!compatible(builder_.shape(begins_)[0], entries) || !compatible(builder_.shape(ends_)[0], entries)) {
      throw invalid("the begins, ends and strides differ in length");
    }
    const uint32_t used = (1U << strides_.size()) - 1;
    if (std::popcount(options_.ellipsis_mask() & used) > 1) throw invalid("has more than one ellipsis");
    const int64_t listed = entries - std::popcount((options_.ellipsis_mask() | options_.new_axis_mask()) & used);
    const Shape input = builder_.shape(node_.input(0));
    if (listed > std::ssize(input)) throw invalid("slices {} axes of input {}", listed, input);
    return std::ssize(input) - listed;
  }

  ValueId element(ValueId list, size_t entry) const {
    return slice_axis(builder_, list, 0, static_cast<int64_t>(entry), static_cast<int64_t>(entry) + 1);
  }

  void cut(size_t entry, int64_t axis) {
    const bool shrinks = has(options_.shrink_mask(), entry);
    const bool open_begin = has(options_.begin_mask(), entry);
    const bool open_end = has(options_.end_mask(), entry);
    const int64_t step = shrinks ? 1 : strides_[entry];
    if (!shrinks && open_begin && open_end && step == 1) return;

    const ValueId start = open_begin ? builder_.ints({step > 0 ? 0 : -1}) : element(begins_, entry);
    starts_.push_back(start);
    if (shrinks) {
      stops_.push_back(where_minus_one(node_, start, builder_.ints({kToEnd}), binary_scalar(builder_, kAdd, start, 1)));
    } else if (open_end) {
      stops_.push_back(builder_.ints({step > 0 ? kToEnd : kToStart}));
    } else {
      stops_.push_back(options_.ends_are_lengths() ? past(start, element(ends_, entry)) : element(ends_, entry));
    }
    if (step < 0 && !open_begin) {
      // Going backwards from before the first element takes nothing, whereas Slice would start at that element.
      const ValueId least = binary_scalar(builder_, kMul, dimension(builder_, node_.input(0), axis), -1);
      const ValueId is_before = binary(builder_, kLess, start, least);
      stops_.back() = node_.add(Select{}, {is_before, builder_.ints({kToEnd}), stops_.back()});
    }
    axes_.push_back(axis);
    steps_.push_back(step);
  }

  // start + length, counted from the same end of the axis as start. A sum that changes sign has left the axis.
  ValueId past(ValueId start, ValueId length) const {
    const ValueId stop = binary(builder_, kAdd, start, length);
    const ValueId from_end = binary_scalar(builder_, kLess, start, 0);
    const ValueId crosses = binary(builder_, kXor, from_end, binary_scalar(builder_, kLess, stop, 0));
    const ValueId edge = node_.add(Select{}, {from_end, builder_.ints({kToEnd}), builder_.ints({kToStart})});
    return node_.add(Select{}, {crosses, edge, stop});
  }

  const NodeReader& node_;
  Builder& builder_;
  const schema::StridedSliceOptions& options_;
  ValueId begins_;
  ValueId ends_;
  Shape strides_;
  // Slice's operands, an element for each axis that is cut.
  std::vector<ValueId> starts_;
  std::vector<ValueId> stops_;
  Shape axes_;
  Shape steps_;
};

Results strided_slice(const NodeReader& node) { return {StridedSlice(node).lower()}; }

Results reverse(const NodeReader& node) {
  Builder& builder = node.builder();
  const Shape axes = node.constant_list(1, "axes");
  const ValueId minus_ones = builder.ints(Shape::filled(axes.size(), -1));
  const ValueId ends = builder.ints(Shape::filled(axes.size(), kToStart));
  return {node.add(Slice{}, {node.input(0), minus_ones, ends, builder.ints(axes), minus_ones})};
}

// Indices may be int16 too.
ValueId indices(const NodeReader& node, size_t i) {
  const bool narrow = node.builder().dtype(node.input(i)) == DType::kInt16;
  return narrow ? cast(node.builder(), node.input(i), DType::kInt32) : node.input(i);
}

Results gather(const NodeReader& node) {
  const auto& options = node.options<schema::GatherOptions>();
  const auto axis = static_cast<int64_t>(normalize_axis(options.axis(), node.rank(0)));
  const int64_t batch_dims = options.batch_dims() + (options.batch_dims() < 0 ? static_cast<int64_t>(node.rank(1)) : 0);
  if (batch_dims == 0) return {node.add(Gather{axis}, {node.input(0), indices(node, 1)})};
  if (batch_dims < 0 || batch_dims > axis) throw invalid("batch_dims {} does not suit axis {}", batch_dims, axis);
  if (batch_dims != axis) throw unsupported("axes lie between the batch axes and the gathered one");
  return {node.add(GatherND{batch_dims}, {node.input(0), unsqueeze(node.builder(), indices(node, 1), {-1})})};
}

Results gather_nd(const NodeReader& node) { return {node.add(GatherND{}, {node.input(0), indices(node, 1)})}; }

// (indices, updates, the output's shape). The updates are added to zeros.
Results scatter_nd(const NodeReader& node) {
  const ValueId zero = node.builder().scalar(node.builder().dtype(node.input(1)), 0);
  const ValueId zeros = node.add(Expand{}, {zero, node.list(2)});
  return {node.add(ScatterND{ScatterUpdate::kAdd}, {zeros, node.input(0), node.input(1)})};
}

// (indices, table)
Results embedding_lookup(const NodeReader& node) { return {node.add(Gather{0}, {node.input(1), node.input(0)})}; }

Results top_k(const NodeReader& node) {
  node.expect_outputs(2);
  Results results = node.builder().add_node(TopK{}, {node.input(0), node.list(1)});
  results[1] = cast(node.builder(), results[1], node.output_dtype(1));
  return results;
}

using enum schema::Builtin;
constexpr Rule kRules[] = {
    {CONCATENATION, kOneOrMore, concatenation},
    {EMBEDDING_LOOKUP, {2}, embedding_lookup},
    {GATHER, {2}, gather},
    {GATHER_ND, {2}, gather_nd},
    {PACK, kOneOrMore, pack},
    {REVERSE_V2, {2}, reverse},
    {SCATTER_ND, {3}, scatter_nd},
    {SLICE, {3}, slice},
    {SPLIT, {2}, split},
    {SPLIT_V, {3}, split_by_lengths},
    {STRIDED_SLICE, {4}, strided_slice},
    {TOPK_V2, {2}, top_k},
    {UNPACK, {1}, unpack},
};

}  // namespace

std::span<const Rule> slice_rules() { return kRules; }

}  // namespace halfpixel::tflite
