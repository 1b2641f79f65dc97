// Functions of each element, alone or fused into another operator.
#include <cmath>
#include <limits>
#include <numbers>

#include "core/elements.hpp"
#include "formats/paddle/lowering.hpp"
#include "formats/paddle/rules.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"

namespace halfpixel::paddle {
namespace {

using enum Binary::Kind;
using enum Unary::Kind;
using Float = std::numeric_limits<float>;

ValueId apply(NodeReader& n, const Unary& op) { return n.builder().add(op, {n.input("X")}); }

template <Unary::Kind kind>
ValueId plain(NodeReader& n) {
  const Var x = n.var("X");
  const bool keeps_integers = kind == kCeil || kind == kFloor || kind == kRound || kind == kSign;
  return (is_float(x.dtype()) || keeps_integers ? x : x.as(DType::kFloat32)).apply(kind).id;
}

ValueId hard_sigmoid(NodeReader& n) { return apply(n, {kHardSigmoid, n.real("slope", 0.2F), n.real("offset", 0.5F)}); }

ValueId hard_swish_rule(NodeReader& n) {
  return hard_swish(n.builder(), n.input("X"), n.real("threshold", 6), n.real("scale", 6), n.real("offset", 3));
}

// log(1 + e^(beta * x)) / beta, or x itself once beta * x passes the threshold.
ValueId softplus(Builder& b, ValueId x, float beta, float threshold) {
  constexpr float kNoDifferenceFrom = 16;  // In float32.
  const ValueId steep = scaled(b, x, beta);
  const ValueId smooth = scaled(b, unary(b, kSoftplus, steep), 1.0 / beta);
  if (threshold >= kNoDifferenceFrom) return smooth;
  return b.add(Select{}, {binary_scalar(b, kLessEqual, steep, threshold), smooth, x});
}

ValueId mish(NodeReader& n) {
  Builder& b = n.builder();
  return binary(b, kMul, n.input("X"), unary(b, kTanh, softplus(b, n.input("X"), 1, n.real("threshold", 20))));
}

ValueId selu(NodeReader& n) {
  return scaled(n.builder(), apply(n, {kElu, n.real("alpha", 1.67326324F)}), n.real("scale", 1.05070099F));
}

ValueId log_sigmoid(NodeReader& n) { return unary(n.builder(), kNeg, unary(n.builder(), kSoftplus, apply(n, {kNeg}))); }

ValueId softsign(NodeReader& n) {
  return binary(n.builder(), kDiv, n.input("X"), binary_scalar(n.builder(), kAdd, apply(n, {kAbs}), 1));
}

ValueId thresholded_relu(NodeReader& n) {
  Builder& b = n.builder();
  const ValueId x = n.input("X");
  const ValueId passes = binary(b, kLess, n.scalar({"threshold"}, b.dtype(x), 1), x);
  return b.add(Select{}, {passes, x, n.scalar({"value"}, b.dtype(x), 0)});
}

ValueId prelu(NodeReader& n) {
  enum class Mode { kAll, kChannel, kElement };
  constexpr Choice<Mode> kModes[] = {{"all", Mode::kAll}, {"channel", Mode::kChannel}, {"element", Mode::kElement}};
  Builder& b = n.builder();
  const ValueId x = n.input("X");
  ValueId slope = n.input("Alpha");
  const Mode mode = n.choice("mode", kModes);
  if (mode == Mode::kAll) slope = reshape(b, slope, {});
  if (mode == Mode::kChannel) slope = Layout(n).per_channel(reshape(b, slope, {-1}), x);
  expect_broadcasts_to(b, slope, "the slope", x);
  return binary(b, kPRelu, x, slope);
}

ValueId clip(NodeReader& n) {
  Builder& b = n.builder();
  const ValueId x = n.input("X");
  const ValueId low = n.scalar({"Min", "min"}, b.dtype(x), Float::lowest());
  const ValueId high = n.scalar({"Max", "max"}, b.dtype(x), Float::max());
  if (b.dtype(x) != DType::kFloat32 || !b.value(low) || !b.value(high))
    return binary(b, kMin, binary(b, kMax, x, low), high);
  return apply(n, {kClamp, b.value(low).values<float>()[0], b.value(high).values<float>()[0]});
}

ValueId round(NodeReader& n) {
  if (const double factor = std::pow(10, n.real64("decimals", 0)); factor != 1) {
    return ((n.var("X") * factor).apply(kRound) / factor).id;
  }
  return n.rounds_to_even() ? apply(n, {kRound}) : round_halves_away(n.builder(), n.input("X"));
}

// The older form scales at inference instead of in training.
ValueId dropout(NodeReader& n) {
  constexpr Choice<bool> kScalesNow[] = {
      {"downgrade_in_infer", true}, {"downscale_in_infer", true}, {"upscale_in_train", false}};
  n.ignore({"Seed"});
  const float share = n.real("dropout_prob", 0.5F);
  expect_inference(n.flag("is_test", true) || share == 0 || n.container() == Container::kLite);
  return scaled(n.builder(), n.input("X"), n.choice("dropout_implementation", kScalesNow) ? 1 - share : 1);
}

template <bool log>
ValueId softmax(NodeReader& n) {
  const Var x = n.var("X");
  const Softmax op = {n.integer("axis", -1), log};
  return (x.rank() == 0 ? x.unsqueezed({0}).apply(op).squeezed({0}) : x.apply(op)).id;
}

Var magnitude(NodeReader& n) { return n.var("X").as(DType::kFloat64).apply(kAbs); }

ValueId invert_bits(NodeReader& n) {
  const Var x = n.var("X");
  return x.apply(kXor, x.ints({-1}).squeezed({0}).as(x.dtype())).id;
}

ValueId celu(NodeReader& n) {
  const float alpha = n.real("alpha", 1);
  return ((n.var("X") / alpha).apply(Unary{kElu, 1}) * alpha).id;
}

ValueId hard_shrink(NodeReader& n) {
  const Var x = n.var("X");
  return where(n.real("threshold", 0.5F) < x.apply(kAbs), x, x.number(0)).id;
}

ValueId soft_shrink(NodeReader& n) {
  const float limit = n.real("lambda", 0.5F);
  return (n.var("X") - n.var("X").apply(Unary{kClamp, -limit, limit})).id;
}

ValueId scaled_tanh(NodeReader& n) {
  return ((n.var("X") * n.real("scale_a", 0.67F)).apply(kTanh) * n.real("scale_b", 1.7159F)).id;
}

ValueId logit(NodeReader& n) {
  const float margin = n.real("eps", 1e-6F);
  const Var x = margin == 0 ? n.var("X") : n.var("X").apply(Unary{kClamp, margin, 1 - margin});
  return (x / (1 - x)).apply(kLog).id;
}

// Without a second input, the first is cut in two.
ValueId swiglu(NodeReader& n) {
  const Var x = n.var("X");
  const std::vector<Var> parts = n.has("Y") ? std::vector{x, n.var("Y")} : x.results(Split{-1, 2});
  return (parts[0].apply(Unary{kSwish, 1}) * parts[1]).id;
}

constexpr Rule kRules[] = {
    {"acos", "acos", "X", "Out", plain<kAcos>},
    {"acosh", "acosh", "X", "Out", plain<kAcosh>},
    {"asin", "asin", "X", "Out", plain<kAsin>},
    {"asinh", "asinh", "X", "Out", plain<kAsinh>},
    {"atan", "atan", "X", "Out", plain<kAtan>},
    {"atanh", "atanh", "X", "Out", plain<kAtanh>},
    {"bitwise_not", "bitwise_not", "X", "Out", invert_bits},
    {"brelu", "hardtanh", "X", "Out",
     [](NodeReader& n) { return apply(n, {kClamp, n.real("t_min", 0), n.real("t_max", 24)}); }},
    {"ceil", "ceil", "X", "Out", plain<kCeil>},
    {"celu", "celu", "X", "Out", celu},
    {"clip", "clip", "X Min Max", "Out", clip},
    {"cos", "cos", "X", "Out", plain<kCos>},
    {"cosh", "cosh", "X", "Out", plain<kCosh>},
    {"dropout", "dropout", "X Seed dropout_prob", "Out Mask", dropout, "p=dropout_prob mode=dropout_implementation"},
    {"elu", "elu", "X", "Out", [](NodeReader& n) { return apply(n, {kElu, n.real("alpha", 1)}); }},
    {"erf", "erf", "X", "Out", plain<kErf>},
    {"exp", "exp", "X", "Out", plain<kExp>},
    {"expm1", "expm1", "X", "Out", plain<kExpm1>},
    {"floor", "floor", "X", "Out", plain<kFloor>},
    {"gelu", "gelu", "X", "Out", [](NodeReader& n) { return apply(n, {n.flag("approximate") ? kGeluTanh : kGelu}); }},
    {"hard_shrink", "hardshrink", "X", "Out", hard_shrink},
    {"hard_sigmoid", "hardsigmoid", "X", "Out", hard_sigmoid},
    {"hard_swish", "hardswish", "X", "Out", hard_swish_rule},
    {"isfinite_v2", "isfinite", "X", "Out", [](NodeReader& n) { return (magnitude(n) < INFINITY).id; }},
    {"isinf_v2", "isinf", "X", "Out", [](NodeReader& n) { return (INFINITY <= magnitude(n)).id; }},
    {"isnan_v2", "isnan", "X", "Out", [](NodeReader& n) { return equal(n.var("X"), n.var("X")).apply(kNot).id; }},
    {"leaky_relu", "leaky_relu", "X", "Out",
     [](NodeReader& n) { return apply(n, {kLeakyRelu, n.real("alpha", 0.02F)}); }, "negative_slope=alpha"},
    {"log", "log", "X", "Out", plain<kLog>},
    {"log10", "log10", "X", "Out", [](NodeReader& n) { return (n.var("X").apply(kLog) * std::numbers::log10e).id; }},
    {"log1p", "log1p", "X", "Out", plain<kLog1p>},
    {"log2", "log2", "X", "Out", [](NodeReader& n) { return (n.var("X").apply(kLog) * std::numbers::log2e).id; }},
    {"log_softmax", "log_softmax", "X", "Out", softmax<true>},
    {"logical_not", "logical_not", "X", "Out",
     [](NodeReader& n) { return unary(n.builder(), kNot, cast(n.builder(), n.input("X"), DType::kBool)); }},
    {"logit", "logit", "X", "Out", logit},
    {"logsigmoid", "logsigmoid", "X", "Out", log_sigmoid},
    {"mish", "mish", "X", "Out", mish, "lambda=threshold"},
    {"prelu", "prelu", "X Alpha", "Out", prelu},
    {"reciprocal", "reciprocal", "X", "Out", plain<kReciprocal>},
    {"relu", "relu", "X", "Out", [](NodeReader& n) { return apply(n, relu()); }},
    {"relu6", "relu6", "X", "Out", [](NodeReader& n) { return apply(n, {kClamp, 0, n.real("threshold", 6)}); }},
    {"", "rint", "X", "Out", plain<kRound>},
    {"round", "round", "X", "Out", round},
    {"rsqrt", "rsqrt", "X", "Out", plain<kRsqrt>},
    {"selu", "selu", "X", "Out", selu},
    {"sigmoid", "sigmoid", "X", "Out", plain<kSigmoid>},
    {"sign", "sign", "X", "Out", plain<kSign>},
    {"silu swish", "silu swish", "X", "Out", [](NodeReader& n) { return apply(n, {kSwish, n.real("beta", 1)}); }},
    {"sin", "sin", "X", "Out", plain<kSin>},
    {"sinh", "sinh", "X", "Out", plain<kSinh>},
    {"softmax", "softmax", "X", "Out", softmax<false>},
    {"softplus", "softplus", "X", "Out",
     [](NodeReader& n) { return softplus(n.builder(), n.input("X"), n.real("beta", 1), n.real("threshold", 20)); }},
    {"softshrink", "softshrink", "X", "Out", soft_shrink, "threshold=lambda"},
    {"softsign", "softsign", "X", "Out", softsign},
    {"sqrt", "sqrt", "X", "Out", plain<kSqrt>},
    {"square", "square", "X", "Out",
     [](NodeReader& n) { return binary(n.builder(), kMul, n.input("X"), n.input("X")); }},
    {"stanh", "stanh", "X", "Out", scaled_tanh},
    {"", "swiglu", "X Y", "Out", swiglu},
    {"tan", "tan", "X", "Out", [](NodeReader& n) { return (n.var("X").apply(kSin) / n.var("X").apply(kCos)).id; }},
    {"tanh", "tanh", "X", "Out", plain<kTanh>},
    {"tanh_shrink", "tanh_shrink", "X", "Out", [](NodeReader& n) { return (n.var("X") - n.var("X").apply(kTanh)).id; }},
    {"thresholded_relu", "thresholded_relu", "X", "Out", thresholded_relu},
    {"trunc", "trunc", "X", "Out", [](NodeReader& n) { return truncated(n.var("X")).id; }},
};

}  // namespace

ValueId hard_swish(Builder& b, ValueId x, float threshold, float scale, float offset) {
  return scaled(b, b.add(Unary{kHardSwish, 1 / threshold, offset / threshold}, {x}), threshold / scale);
}

// Convolutions name each parameter after its function. The other operators have just an alpha.
ValueId fused_activation(NodeReader& n, ValueId x) {
  Builder& b = n.builder();
  const bool is_conv = n.has("Filter");
  std::string_view type = n.string(n.has("act_type") ? "act_type" : "activation_type", "");
  if (is_conv && !n.flag("with_act")) type = "";
  if (n.flag("fuse_relu") && type.empty()) type = "relu";
  const auto applied = [&](const Unary& op) { return b.add(op, {x}); };
  if (type.empty()) return x;
  if (type == "relu") return applied(relu());
  if (type == "relu6") return applied({kClamp, 0, n.real(is_conv ? "fuse_brelu_threshold" : "alpha", 6)});
  if (type == "leaky_relu") return applied({kLeakyRelu, n.real(is_conv ? "leaky_relu_alpha" : "alpha")});
  if (type == "tanh") return applied({kTanh});
  if (type == "sigmoid") return applied({kSigmoid});
  if (type == "abs") return applied({kAbs});
  if (type == "swish" && is_conv) return applied({kSwish, n.real("swish_scale", 1)});
  if (type == "hard_sigmoid" && is_conv) return applied({kHardSigmoid, n.real("slope"), n.real("offset")});
  if (type == "hard_swish" && is_conv) {
    return hard_swish(b, x, n.real("hard_swish_threshold"), n.real("hard_swish_scale"), n.real("hard_swish_offset"));
  }
  throw unsupported("the fused activation {} is not supported", quote(type));
}

std::span<const Rule> activation_rules() { return kRules; }

}  // namespace halfpixel::paddle
