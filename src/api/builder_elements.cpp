// GraphBuilder's layers that work element by element, reduce, or move elements.
#include "api/draft.hpp"
#include "core/error.hpp"
#include "graph/compose.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/pad.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"
#include "ops/unary.hpp"

namespace halfpixel {
namespace {

using In = const GraphValue&;
using Function = Unary::Kind;
using Operation = Binary::Kind;
using Reduction = Reduce::Kind;

static_assert(static_cast<Pad::Mode>(PadOptions::Mode::kWrap) == Pad::Mode::kWrap, "they list the same, in one order");

// A layer of one node, whose operands are these values and then these lists.
GraphValue node(Draft& d, std::string_view kind, const Op& op, std::initializer_list<const GraphValue*> values,
                std::initializer_list<const Shape*> lists = {}) {
  return d.layer(kind, [&] {
    std::vector<ValueId> ids;
    for (const GraphValue* value : values) ids.push_back(d.id(*value));
    for (const Shape* list : lists) ids.push_back(list == nullptr ? kAbsent : d.builder.ints(*list));
    return d.builder.add(op, ids);
  });
}

GraphValue each(Draft& d, std::string_view kind, In x, Unary function) { return node(d, kind, function, {&x}); }

GraphValue pairs(Draft& d, std::string_view kind, Operation operation, In a, In b) {
  return node(d, kind, Binary{operation}, {&a, &b});
}

GraphValue reduced(Draft& d, std::string_view kind, Reduction reduction, In x, const Shape& axes, bool keep_dims) {
  const Shape listed = axes.empty() ? all_axes(x.shape().size()) : axes;
  return node(d, kind, Reduce{reduction, keep_dims}, {&x}, {&listed});
}

const Shape* if_given(const Shape& list) { return list.empty() ? nullptr : &list; }

}  // namespace

GraphValue GraphBuilder::add(In a, In b) { return pairs(*draft_, "add", Operation::kAdd, a, b); }
GraphValue GraphBuilder::subtract(In a, In b) { return pairs(*draft_, "subtract", Operation::kSub, a, b); }
GraphValue GraphBuilder::multiply(In a, In b) { return pairs(*draft_, "multiply", Operation::kMul, a, b); }
GraphValue GraphBuilder::divide(In a, In b) { return pairs(*draft_, "divide", Operation::kDiv, a, b); }
GraphValue GraphBuilder::power(In a, In b) { return pairs(*draft_, "power", Operation::kPow, a, b); }
GraphValue GraphBuilder::minimum(In a, In b) { return pairs(*draft_, "minimum", Operation::kMin, a, b); }
GraphValue GraphBuilder::maximum(In a, In b) { return pairs(*draft_, "maximum", Operation::kMax, a, b); }
GraphValue GraphBuilder::equal(In a, In b) { return pairs(*draft_, "equal", Operation::kEqual, a, b); }
GraphValue GraphBuilder::less(In a, In b) { return pairs(*draft_, "less", Operation::kLess, a, b); }
GraphValue GraphBuilder::prelu(In x, In slope) { return pairs(*draft_, "prelu", Operation::kPRelu, x, slope); }

GraphValue GraphBuilder::select(In condition, In a, In b) {
  return node(*draft_, "select", Select{}, {&condition, &a, &b});
}

GraphValue GraphBuilder::abs(In x) { return each(*draft_, "abs", x, {Function::kAbs}); }
GraphValue GraphBuilder::negate(In x) { return each(*draft_, "negate", x, {Function::kNeg}); }
GraphValue GraphBuilder::floor(In x) { return each(*draft_, "floor", x, {Function::kFloor}); }
GraphValue GraphBuilder::sqrt(In x) { return each(*draft_, "sqrt", x, {Function::kSqrt}); }
GraphValue GraphBuilder::exp(In x) { return each(*draft_, "exp", x, {Function::kExp}); }
GraphValue GraphBuilder::log(In x) { return each(*draft_, "log", x, {Function::kLog}); }
GraphValue GraphBuilder::clamp(In x, float low, float high) {
  return each(*draft_, "clamp", x, {Function::kClamp, low, high});
}
GraphValue GraphBuilder::leaky_relu(In x, float slope) {
  return each(*draft_, "leaky_relu", x, {Function::kLeakyRelu, slope});
}
GraphValue GraphBuilder::elu(In x, float alpha) { return each(*draft_, "elu", x, {Function::kElu, alpha}); }
GraphValue GraphBuilder::sigmoid(In x) { return each(*draft_, "sigmoid", x, {Function::kSigmoid}); }
GraphValue GraphBuilder::tanh(In x) { return each(*draft_, "tanh", x, {Function::kTanh}); }
GraphValue GraphBuilder::hard_sigmoid(In x) {
  return each(*draft_, "hard_sigmoid", x, {Function::kHardSigmoid, 1.0F / 6, 0.5F});
}
GraphValue GraphBuilder::hard_swish(In x) {
  return each(*draft_, "hard_swish", x, {Function::kHardSwish, 1.0F / 6, 0.5F});
}
GraphValue GraphBuilder::swish(In x) { return each(*draft_, "swish", x, {Function::kSwish, 1}); }
GraphValue GraphBuilder::gelu(In x) { return each(*draft_, "gelu", x, {Function::kGelu}); }
GraphValue GraphBuilder::relu(In x) { return each(*draft_, "relu", x, halfpixel::relu()); }
GraphValue GraphBuilder::cast(In x, DType dtype) { return node(*draft_, "cast", Cast{dtype}, {&x}); }
GraphValue GraphBuilder::softmax(In x, int64_t axis) { return node(*draft_, "softmax", Softmax{axis}, {&x}); }
GraphValue GraphBuilder::log_softmax(In x, int64_t axis) {
  return node(*draft_, "log_softmax", Softmax{axis, true}, {&x});
}

GraphValue GraphBuilder::reduce_sum(In x, const Shape& axes, bool keep_dims) {
  return reduced(*draft_, "reduce_sum", Reduction::kSum, x, axes, keep_dims);
}
GraphValue GraphBuilder::reduce_mean(In x, const Shape& axes, bool keep_dims) {
  return reduced(*draft_, "reduce_mean", Reduction::kMean, x, axes, keep_dims);
}
GraphValue GraphBuilder::reduce_product(In x, const Shape& axes, bool keep_dims) {
  return reduced(*draft_, "reduce_product", Reduction::kProduct, x, axes, keep_dims);
}
GraphValue GraphBuilder::reduce_min(In x, const Shape& axes, bool keep_dims) {
  return reduced(*draft_, "reduce_min", Reduction::kMin, x, axes, keep_dims);
}
GraphValue GraphBuilder::reduce_max(In x, const Shape& axes, bool keep_dims) {
  return reduced(*draft_, "reduce_max", Reduction::kMax, x, axes, keep_dims);
}

GraphValue GraphBuilder::arg_max(In x, int64_t axis, bool keep_dims) {
  Draft& d = *draft_;
  return d.layer("arg_max", [&] {
    const ValueId kept = d.builder.add(ArgReduce{ArgReduce::Kind::kMax, axis}, {d.id(x)});
    return keep_dims ? kept : halfpixel::squeeze(d.builder, kept, {axis});
  });
}

GraphValue GraphBuilder::reshape(In x, const Shape& sizes) {
  return node(*draft_, "reshape", Reshape{.zero_copies_input = true}, {&x}, {&sizes});
}
GraphValue GraphBuilder::squeeze(In x, const Shape& axes) { return node(*draft_, "squeeze", Squeeze{}, {&x}, {&axes}); }
GraphValue GraphBuilder::unsqueeze(In x, const Shape& axes) {
  return node(*draft_, "unsqueeze", Unsqueeze{}, {&x}, {&axes});
}
GraphValue GraphBuilder::transpose(In x, const Shape& permutation) {
  return node(*draft_, "transpose", Transpose{permutation}, {&x});
}
GraphValue GraphBuilder::gather(In x, In indices, int64_t axis) {
  return node(*draft_, "gather", Gather{axis}, {&x, &indices});
}

GraphValue GraphBuilder::concat(const std::vector<GraphValue>& parts, int64_t axis) {
  Draft& d = *draft_;
  return d.layer("concat", [&] { return d.builder.add(Concat{axis}, d.ids(parts)); });
}

GraphValue GraphBuilder::slice(In x, const SliceOptions& options) {
  return node(*draft_, "slice", Slice{}, {&x},
              {&options.starts, &options.ends, if_given(options.axes), if_given(options.steps)});
}

GraphValue GraphBuilder::pad(In x, const PadOptions& options) {
  Draft& d = *draft_;
  Builder& b = d.builder;
  return d.layer("pad", [&] {
    if (options.begin.size() != options.end.size()) {
      throw invalid("needs as many amounts at the end as at the beginning, got {} and {}", options.end, options.begin);
    }
    const ValueId amounts = b.add(Concat{0}, {b.ints(options.begin), b.ints(options.end)});
    const ValueId axes = options.axes.empty() ? kAbsent : b.ints(options.axes);
    return b.add(Pad{static_cast<Pad::Mode>(options.mode)},
                 {d.id(x), amounts, b.scalar(x.dtype(), options.value), axes});
  });
}

}  // namespace halfpixel
