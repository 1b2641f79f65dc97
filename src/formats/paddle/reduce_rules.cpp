// Reductions, running totals and sorting.
#include <cmath>

#include "formats/common/sequences.hpp"
#include "formats/paddle/lowering.hpp"
#include "formats/paddle/rules.hpp"
#include "ops/axes.hpp"
#include "ops/cumulative_sum.hpp"
#include "ops/gather.hpp"
#include "ops/top_k.hpp"

namespace halfpixel::paddle {
namespace {

// No axes at all means every axis.
ValueId reduced(NodeReader& n, Reduce::Kind kind, ValueId x) {
  Builder& b = n.builder();
  const Shape axes = n.per_axis("dim");
  const bool takes_all = n.flag("reduce_all") || axes.empty() || b.rank(x) == 0;
  return reduce(b, kind, x, takes_all ? all_axes(b.rank(x)) : axes, n.flag("keep_dim"));
}

template <Reduce::Kind kind>
ValueId reduction(NodeReader& n) {
  return reduced(n, kind, n.input("X"));
}

// Unless it is told otherwise, it counts in int64.
ValueId sum(NodeReader& n) {
  Builder& b = n.builder();
  const DType given = b.dtype(n.input("X"));
  const DType type = n.dtype("out_dtype").value_or(is_float(given) ? given : DType::kInt64);
  return reduced(n, Reduce::Kind::kSum, cast(b, n.input("X"), held_as(type)));
}

template <Reduce::Kind kind>
ValueId logical(NodeReader& n) {
  return reduced(n, kind, cast(n.builder(), n.input("X"), DType::kBool));
}

template <ArgReduce::Kind kind>
ValueId position(NodeReader& n) {
  Builder& b = n.builder();
  const ValueId x = n.input("X");
  const int64_t given = n.integer("axis", -1);
  const bool flattens = n.flag("flatten") || b.rank(x) == 0;
  const int64_t axis = flattens ? 0 : given;
  ValueId found = b.add(ArgReduce{kind, axis}, {flattens ? reshape(b, x, {-1}) : x});
  if (!n.flag("keepdims")) {
    found = squeeze(b, found, {axis});
  } else if (flattens) {
    found = reshape(b, found, Shape::filled(b.rank(x), 1));
  }
  return cast(b, found, n.dtype("dtype").value_or(DType::kInt64));
}

template <CumulativeSum::Total total>
ValueId running_total(NodeReader& n) {
  Builder& b = n.builder();
  const ValueId x = n.flag("flatten") ? reshape(b, n.input("X"), {-1}) : n.input("X");
  const CumulativeSum op = {n.flag("exclusive"), n.flag("reverse"), total};
  return b.add(op, {x, n.scalar({"axis", "dim"}, DType::kInt64, -1)});
}

// The greatest is taken out first, so that nothing overflows.
ValueId log_sum_exp(NodeReader& n) {
  const Var x = n.var("X");
  const Shape axes = n.flag("reduce_all") || n.per_axis("axis").empty() ? all_axes(x.rank()) : n.per_axis("axis");
  const Var greatest = x.reduced(Reduce::Kind::kMax, axes);
  const Var shift = where(greatest.apply(Unary::Kind::kAbs) < INFINITY, greatest, x.number(0));
  const Var y = (x - shift).apply(Unary::Kind::kExp).reduced(Reduce::Kind::kSum, axes).apply(Unary::Kind::kLog) + shift;
  return (n.flag("keepdim") ? y : y.squeezed(axes)).id;
}

ValueId frobenius_norm(NodeReader& n) {
  return unary(n.builder(), Unary::Kind::kSqrt, reduced(n, Reduce::Kind::kSum, (n.var("X") * n.var("X")).id));
}

ValueId variance(NodeReader& n) {
  const Var x = n.var("X");
  const Shape axes = n.per_axis("dim").empty() ? all_axes(x.rank()) : n.per_axis("dim");
  const Var centred = x - x.reduced(Reduce::Kind::kMean, axes);
  const Var count = x.sizes().apply(Gather{0}, {x.ints(axes)}).reduced(Reduce::Kind::kProduct, {0}, false);
  const Var freedom = count.as(x.dtype()) - n.real64("correction", n.flag("unbiased", true) ? 1 : 0);
  return (x.other(reduced(n, Reduce::Kind::kSum, (centred * centred).id)) / freedom).id;
}

ValueId equal_all(NodeReader& n) {
  const Var matches = equal(n.var("X"), n.var("Y")).as(DType::kInt32).reshaped({-1});
  return matches.reduced(Reduce::Kind::kMin, {0}, false).as(DType::kBool).id;
}

// The k-th least, and its position.
ValueId kth_value(NodeReader& n) {
  const int64_t axis = n.integer("axis", -1);
  const Var x = n.var("X").moved(axis, -1);
  const std::vector<Var> least = x.results(TopK{false}, {x.ints({n.integer("k")})});
  const auto last = [&](Var sorted) {
    return n.flag("keepdim") ? sorted.sliced(-1, -1).moved(-1, axis) : sorted.at(-1, -1);
  };
  n.set_output("Indices", last(least[1]).id);
  return last(least[0]).id;
}

// Without an axis, the elements are one list.
ValueId unique(NodeReader& n) {
  const Shape axis = n.per_axis("axis");
  if (!n.flag("is_sorted", true)) throw unsupported("its first form, which does not sort, is not supported");
  const Groups groups = axis.empty() ? group_equal_slices(n.var("X").reshaped({-1}), 0, true)
                                     : group_equal_slices(n.var("X"), axis[0], true);
  const DType type = n.dtype("dtype").value_or(DType::kInt64);
  n.set_output("Indices", groups.firsts.as(type).id);
  n.set_output("Index", groups.of_slices.as(type).id);
  n.set_output("Counts", groups.sizes.as(type).id);
  return groups.values.id;
}

// Without a count it takes the whole axis.
ValueId best_first(NodeReader& n, bool largest, ValueId count) {
  Builder& b = n.builder();
  if (b.rank(n.input("X")) == 0) {
    n.set_output("Indices", b.scalar(DType::kInt64, 0));
    return n.input("X");
  }
  const size_t axis = normalize_axis(n.integer("axis", -1), b.rank(n.input("X")));
  const ValueId x = swap_with_last(b, n.input("X"), axis);
  const ValueIds best = b.add_node(TopK{largest}, {x, count != kAbsent ? count : dimension(b, x, -1)});
  n.set_output("Indices", swap_with_last(b, best[1], axis));
  return swap_with_last(b, best[0], axis);
}

constexpr std::string_view kRenames = "axis=dim keepdim=keep_dim dtype=out_dtype";

constexpr Rule kRules[] = {
    {"arg_max", "argmax", "X axis", "Out", position<ArgReduce::Kind::kMax>},
    {"arg_min", "argmin", "X axis", "Out", position<ArgReduce::Kind::kMin>},
    {"argsort", "argsort", "X", "Out Indices",
     [](NodeReader& n) { return best_first(n, n.flag("descending"), kAbsent); }},
    {"cumprod", "cumprod", "X", "Out", running_total<CumulativeSum::Total::kProduct>},
    {"cumsum", "cumsum", "X axis", "Out", running_total<CumulativeSum::Total::kSum>},
    {"equal_all", "equal_all", "X Y", "Out", equal_all},
    {"frobenius_norm", "frobenius_norm", "X dim", "Out", frobenius_norm},
    {"kthvalue", "kthvalue", "X", "Out Indices", kth_value},
    {"logcumsumexp", "logcumsumexp", "X", "Out", running_total<CumulativeSum::Total::kLogSumExp>},
    {"logsumexp", "logsumexp", "X", "Out", log_sum_exp},
    {"mean reduce_mean", "mean mean_all", "X dim", "Out", reduction<Reduce::Kind::kMean>, kRenames},
    {"reduce_all", "all", "X", "Out", logical<Reduce::Kind::kMin>, kRenames},
    {"reduce_amax reduce_max", "amax max", "X dim", "Out", reduction<Reduce::Kind::kMax>, kRenames},
    {"reduce_amin reduce_min", "amin min", "X dim", "Out", reduction<Reduce::Kind::kMin>, kRenames},
    {"reduce_any", "any", "X", "Out", logical<Reduce::Kind::kMax>, kRenames},
    {"reduce_prod", "prod", "X dim", "Out", reduction<Reduce::Kind::kProduct>, kRenames},
    {"reduce_sum", "sum", "X dim", "Out", sum, kRenames},
    {"", "std", "X", "Out", [](NodeReader& n) { return unary(n.builder(), Unary::Kind::kSqrt, variance(n)); },
     kRenames},
    {"top_k top_k_v2", "topk", "X K", "Out Indices",
     [](NodeReader& n) { return best_first(n, n.flag("largest", true), n.list({"K", "k"})); }},
    {"unique", "unique", "X", "Out Indices Index Counts", unique},
    {"", "var", "X", "Out", variance, kRenames},
};

}  // namespace

std::span<const Rule> reduce_rules() { return kRules; }

}  // namespace halfpixel::paddle
