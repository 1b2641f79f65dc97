// Functions of two tensors, and casts.
#include <cmath>

#include "core/elements.hpp"
#include "core/real_text.hpp"
#include "formats/paddle/lowering.hpp"
#include "formats/paddle/rules.hpp"
#include "ops/axes.hpp"

namespace halfpixel::paddle {
namespace {

using enum Binary::Kind;

// A float wins over an integer, and then the wider type.
DType common_type(DType a, DType b) {
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  return size_of(a) > size_of(b) || b == DType::kBool ? a : b;
}

// Arithmetic on truths is done in integers.
DType as_number(DType type) { return type == DType::kBool ? DType::kInt32 : type; }

// The first axis of the operand of lower rank lines up with `axis`. Trailing ones that stick out are dropped.
ValueId aligned(Builder& b, ValueId x, size_t full_rank, int64_t axis) {
  const size_t rank = b.rank(x);
  if (axis == -1 || rank == full_rank || rank == 0) return x;
  if (axis < 0 || axis > static_cast<int64_t>(full_rank)) throw invalid("axis {} is outside {} axes", axis, full_rank);
  const size_t wanted = full_rank - static_cast<size_t>(axis);
  return wanted < rank ? squeeze(b, x, axes_between(wanted, rank)) : unsqueeze(b, x, axes_between(rank, wanted));
}

ValueId combine(NodeReader& n, Binary::Kind kind, std::string_view first, std::string_view second) {
  Builder& b = n.builder();
  const ValueId x = n.input(first);
  const ValueId y = n.input(second);
  const bool is_logical = kind == kAnd || kind == kOr || kind == kXor;
  const DType common = common_type(b.dtype(x), b.dtype(y));
  const DType type = is_logical ? DType::kBool : as_number(common);
  const size_t rank = std::max(b.rank(x), b.rank(y));
  const int64_t axis = n.integer("axis", -1);
  const ValueId left = aligned(b, cast(b, x, type), rank, axis);
  const ValueId result = binary(b, kind, left, aligned(b, cast(b, y, type), rank, axis));
  return common == DType::kBool ? cast(b, result, common) : result;
}

template <Binary::Kind kind>
ValueId elementwise(NodeReader& n) {
  return fused_activation(n, combine(n, kind, "X", "Y"));
}

template <Binary::Kind kind>
ValueId swapped(NodeReader& n) {
  return combine(n, kind, "Y", "X");
}

// These are of numbers bit by bit, which for bool is the logical operator.
template <Binary::Kind kind>
ValueId bitwise(NodeReader& n) {
  if (!n.flag("is_arithmetic", true) && kind == kShiftRight) throw unsupported("logical shifts are not supported");
  return binary(n.builder(), kind, n.input("X"), n.input("Y"));
}

// A NaN is passed over, if the other is a number.
template <Binary::Kind kind>
ValueId of_numbers(NodeReader& n) {
  const Var x = n.var("X");
  const Var y = n.var("Y");
  return where(equal(x, x), where(equal(y, y), x.apply(kind, y), x), y).id;
}

ValueId masked_fill(NodeReader& n) {
  return where(n.var("Mask"), n.var("Value").as(n.var("X").dtype()), n.var("X")).id;
}

ValueId is_close(NodeReader& n) {
  const Var x = n.var("Input");
  const Var y = n.var("Other");
  const auto tolerance = [&](std::string_view slot, std::string_view name) {
    return n.has(slot) ? n.var(slot).as(x.dtype()).reshaped(Shape{}) : x.number(parse_real(n.string(name)).value_or(0));
  };
  const Var gap = (x - y).apply(Unary::Kind::kAbs);
  const Var limit = tolerance("Atol", "atol") + tolerance("Rtol", "rtol") * y.apply(Unary::Kind::kAbs);
  const Var is_near = equal(x, y).apply(kOr, (gap <= limit).apply(kAnd, gap < INFINITY));
  if (!n.flag("equal_nan")) return is_near.id;
  return is_near.apply(kOr, equal(x, x).apply(kOr, equal(y, y)).apply(Unary::Kind::kNot)).id;
}

ValueId scale(NodeReader& n) {
  Builder& b = n.builder();
  const DType type = n.var("X").dtype();
  ValueId x = cast(b, n.input("X"), as_number(type));
  const ValueId factor = n.scalar({"ScaleTensor", "scale"}, b.dtype(x), 1);
  const ValueId bias = n.scalar({"BiasTensor", "bias"}, b.dtype(x), 0);
  const auto apply = [&](Binary::Kind kind, ValueId operand, double neutral) {
    if (!b.value(operand) || read_real(b.value(operand), 0) != neutral) x = binary(b, kind, x, operand);
  };
  const bool bias_is_last = n.flag("bias_after_scale", true);
  if (!bias_is_last) apply(kAdd, bias, 0);
  apply(kMul, factor, 1);
  if (bias_is_last) apply(kAdd, bias, 0);
  return fused_activation(n, cast(b, x, type));
}

ValueId power(NodeReader& n) {
  Builder& b = n.builder();
  const ValueId x = n.input("X");
  const ValueId exponent = n.scalar({"FactorTensor", "factor"}, b.dtype(x), 1);
  if (b.value(exponent) && read_real(b.value(exponent), 0) == 2) return binary(b, kMul, x, x);
  return binary(b, kPow, x, exponent);
}

ValueId sum(NodeReader& n) {
  ValueId total = kAbsent;
  for (const ValueId x : n.inputs("X")) total = total == kAbsent ? x : binary(n.builder(), kAdd, total, x);
  return total;
}

ValueId choose(NodeReader& n) { return n.builder().add(Select{}, {n.input("Condition"), n.input("X"), n.input("Y")}); }

ValueId convert(NodeReader& n) {
  const std::optional<DType> to = n.dtype("out_dtype");
  if (!to) throw invalid("names no type to cast to");
  return cast(n.builder(), cast(n.builder(), n.input("X"), *to), held_as(*to));
}

constexpr Rule kRules[] = {
    {"atan2", "atan2", "X1 X2", "Out", [](NodeReader& n) { return n.var("X1").apply(kAtan2, n.var("X2")).id; }},
    {"bitwise_and", "bitwise_and", "X Y", "Out", bitwise<kAnd>},
    {"", "bitwise_left_shift", "X Y", "Out", bitwise<kShiftLeft>},
    {"bitwise_or", "bitwise_or", "X Y", "Out", bitwise<kOr>},
    {"", "bitwise_right_shift", "X Y", "Out", bitwise<kShiftRight>},
    {"bitwise_xor", "bitwise_xor", "X Y", "Out", bitwise<kXor>},
    {"cast", "cast", "X", "Out", convert, "dtype=out_dtype"},
    {"elementwise_add fusion_elementwise_add_activation", "add", "X Y", "Out", elementwise<kAdd>},
    {"elementwise_div fusion_elementwise_div_activation", "divide", "X Y", "Out", elementwise<kDiv>},
    {"elementwise_floordiv", "floor_divide", "X Y", "Out", elementwise<kFloorDiv>},
    {"elementwise_fmax", "fmax", "X Y", "Out", of_numbers<kMax>},
    {"elementwise_fmin", "fmin", "X Y", "Out", of_numbers<kMin>},
    {"elementwise_max", "maximum", "X Y", "Out", elementwise<kMax>},
    {"elementwise_min", "minimum", "X Y", "Out", elementwise<kMin>},
    {"elementwise_mod", "remainder", "X Y", "Out", elementwise<kFloorMod>},
    {"elementwise_mul fusion_elementwise_mul_activation", "multiply", "X Y", "Out", elementwise<kMul>},
    {"elementwise_pow", "elementwise_pow", "X Y", "Out", elementwise<kPow>},
    {"elementwise_sub fusion_elementwise_sub_activation", "subtract", "X Y", "Out", elementwise<kSub>},
    {"equal", "equal", "X Y", "Out", elementwise<kEqual>},
    {"greater_equal", "greater_equal", "X Y", "Out", swapped<kLessEqual>},
    {"greater_than", "greater_than", "X Y", "Out", swapped<kLess>},
    {"increment", "increment", "X", "Out", [](NodeReader& n) { return (n.var("X") + n.real64("step", 1)).id; },
     "value=step"},
    {"isclose", "isclose", "Input Other Rtol Atol", "Out", is_close},
    {"lerp", "lerp", "X Y Weight", "Out",
     [](NodeReader& n) { return (n.var("X") + n.var("Weight") * (n.var("Y") - n.var("X"))).id; }},
    {"less_equal", "less_equal", "X Y", "Out", elementwise<kLessEqual>},
    {"less_than", "less_than", "X Y", "Out", elementwise<kLess>},
    {"logical_and", "logical_and", "X Y", "Out", elementwise<kAnd>},
    {"logical_or", "logical_or", "X Y", "Out", elementwise<kOr>},
    {"logical_xor", "logical_xor", "X Y", "Out", elementwise<kXor>},
    {"", "masked_fill", "X Mask Value", "Out", masked_fill},
    {"not_equal", "not_equal", "X Y", "Out",
     [](NodeReader& n) { return unary(n.builder(), Unary::Kind::kNot, elementwise<kEqual>(n)); }},
    {"pow", "pow", "X", "Out", power, "y=factor"},
    {"scale", "scale", "X ScaleTensor", "Out", scale},
    {"sum", "add_n", "X", "Out", sum},
    {"", "trunc_divide", "X Y", "Out", [](NodeReader& n) { return truncated(n.var("X") / n.var("Y")).id; }},
    {"where", "where", "Condition X Y", "Out", choose},
};

}  // namespace

std::span<const Rule> arithmetic_rules() { return kRules; }

}  // namespace halfpixel::paddle
