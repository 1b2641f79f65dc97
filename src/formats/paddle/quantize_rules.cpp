// PaddleSlim's simulated quantisation, whose integers are held in floats, and Paddle Lite's conversions.
#include <algorithm>
#include <cmath>

#include "core/deferred.hpp"
#include "core/elements.hpp"
#include "formats/paddle/lowering.hpp"
#include "formats/paddle/rules.hpp"
#include "ops/axes.hpp"
#include "ops/quantization.hpp"
#include "ops/quantize.hpp"

namespace halfpixel::paddle {
namespace {

using enum Binary::Kind;
using enum Unary::Kind;

// A magnitude of `range` becomes the integer `most`.
struct Grid {
  ValueId range;  // A list: one, or one for each index of `axis`.
  int64_t axis;
  float most;
};

float largest_integer(int64_t bits) {
  if (bits < 2 || bits > 24) throw unsupported("integers of {} bits are not supported", bits);
  return static_cast<float>((int64_t{1} << (bits - 1)) - 1);
}

// The size of one step as Quantize and Dequantize take it, if they can serve. Then the integer kernels take over.
ValueId int8_step(Builder& b, const Grid& grid) {
  const ValueId step = binary_scalar(b, kDiv, grid.range, grid.most);
  const Tensor known = b.value(step);
  const auto is_usable = [](float size) { return std::isnormal(size) && size > 0; };
  if (grid.most != 127 || !known || !std::ranges::all_of(known.values<float>(), is_usable)) return kAbsent;
  return known.size() == 1 ? reshape(b, step, {}) : step;
}

// Halves go to even and the least integer is -most - 1, or they go away from zero and it is -most.
ValueId to_integers(Builder& b, ValueId x, const Grid& grid, bool to_even) {
  if (const ValueId step = int8_step(b, grid); step != kAbsent && (to_even || b.rank(step) == 0) && !b.value(x)) {
    const float range = b.value(grid.range).values<float>()[0];
    const Quantize op{DType::kInt8, to_even ? Quantize::Tie::kEven : Quantize::Tie::kAway, grid.axis};
    return cast(b, b.add(op, {to_even ? x : b.add(Unary{kClamp, -range, range}, {x}), step}), DType::kFloat32);
  }
  const ValueId is_empty = binary_scalar(b, kLessEqual, grid.range, 1e-30);
  const ValueId range = b.add(Select{}, {is_empty, b.scalar(DType::kFloat32, 1e-6), grid.range});
  const ValueId steps = scale_along(b, x, scaled(b, unary(b, kReciprocal, range), grid.most), grid.axis);
  const ValueId bounded = b.add(Unary{kClamp, to_even ? -grid.most - 1 : -grid.most, grid.most}, {steps});
  if (to_even) return unary(b, kRound, bounded);
  return binary(b, kMul, unary(b, kSign, bounded),
                unary(b, kFloor, binary_scalar(b, kAdd, unary(b, kAbs, bounded), 0.5)));
}

// The int8 values that x holds, or kAbsent if it may hold others.
ValueId as_int8(Builder& b, ValueId x) {
  if (b.dtype(x) == DType::kInt8) return x;
  if (const Tensor known = b.value(x); known && known.dtype() == DType::kFloat32) {
    const auto fits = [](float value) { return value >= -128 && value <= 127 && value == std::trunc(value); };
    return std::ranges::all_of(Deferred::lend(known).values<float>(), fits) ? cast(b, x, DType::kInt8) : kAbsent;
  }
  const Node* producer = b.graph().producer(x);
  const bool is_widened =
      producer != nullptr && producer->op.is<Cast>() && b.dtype(producer->inputs[0]) == DType::kInt8;
  return is_widened ? producer->inputs[0] : kAbsent;
}

ValueId to_reals(Builder& b, ValueId x, const Grid& grid) {
  const ValueId step = int8_step(b, grid);
  const ValueId integers = step == kAbsent ? kAbsent : as_int8(b, x);
  if (integers != kAbsent) return b.add(Dequantize{grid.axis}, {integers, step});
  return scale_along(b, cast(b, x, DType::kFloat32), binary_scalar(b, kDiv, grid.range, grid.most), grid.axis);
}

// Paddle's kernels never read the zero point. An axis of -1 means one scale for the tensor.
Grid linear_grid(NodeReader& n) {
  n.ignore({"ZeroPoint", "InAccum", "InState"});
  const float most = largest_integer(n.integer("bit_length", 8));
  if (const int64_t stated = n.integer("qmax", 127); stated == 448 || stated == 57344) {
    throw unsupported("8-bit floats are not supported");
  }
  return {n.list({"Scale"}, DType::kFloat32), std::max<int64_t>(n.integer("quant_axis", 0), 0), n.real("qmax", most)};
}

ValueId quantize_linear(NodeReader& n) {
  const Grid grid = linear_grid(n);
  if (n.flag("only_observer")) return n.input("X");
  return to_integers(n.builder(), n.input("X"), grid, n.integer("round_type", 0) == 0);
}

ValueId dequantize_linear(NodeReader& n) {
  const Grid grid = linear_grid(n);
  return n.flag("only_observer") ? n.input("X") : to_reals(n.builder(), n.input("X"), grid);
}

// The range was stored in training, or is that of the tensor or of each of its channels.
template <bool gives_reals>
ValueId fake_quantize(NodeReader& n) {
  Builder& b = n.builder();
  n.ignore({"InAccum", "InState", "Iter"});
  const ValueId x = n.input("X");
  Grid grid{n.optional_list({"InScale"}, DType::kFloat32), n.integer("quant_axis", 0),
            largest_integer(n.integer("bit_length", 8))};
  if (grid.range == kAbsent) {
    const bool is_per_channel = n.type().starts_with("fake_channel_wise");
    Shape axes;
    for (const int64_t axis : all_axes(b.rank(x))) {
      if (!is_per_channel || axis != grid.axis) axes.push_back(axis);
    }
    grid.range = reshape(b, reduce(b, Reduce::Kind::kMax, unary(b, kAbs, x), axes), {-1});
  }
  n.set_output("OutScale", grid.range);
  const ValueId integers = to_integers(b, x, grid, n.integer("round_type", 1) == 0);
  return gives_reals ? to_reals(b, integers, grid) : integers;
}

ValueId fake_dequantize(NodeReader& n) {
  return to_reals(n.builder(), n.input("X"), {n.list({"Scale"}, DType::kFloat32), 0, n.real("max_range")});
}

// One range is that of weights. Two are those of a product's weights and of its input.
ValueId fake_dequantize_channels(NodeReader& n) {
  Builder& b = n.builder();
  const ValueIds ranges = n.inputs("Scales");
  const std::vector<int64_t> bits = n.has("quant_bits") ? n.integers("quant_bits") : std::vector<int64_t>{8};
  if (ranges.size() > 2 || bits.size() != ranges.size()) {
    throw invalid("needs one or two scales with as many quant_bits, got {} and {}", ranges.size(), bits.size());
  }
  const auto range = [&](size_t i) { return reshape(b, cast(b, ranges[i], DType::kFloat32), {-1}); };
  if (ranges.size() == 1)
    return to_reals(b, n.input("X"), {range(0), n.integer("quant_axis", 0), largest_integer(bits[0])});
  const ValueId both = binary(b, kMul, range(0), range(1));
  return to_reals(b, n.input("X"),
                  {both, n.integer("x_num_col_dims", 1), largest_integer(bits[0]) * largest_integer(bits[1])});
}

ValueId observe(NodeReader& n) {
  n.ignore({"InAccum", "InState"});
  return n.input("X");
}

// The kernel's alias is as in "fp32_to_int8".
ValueId calib(NodeReader& n) {
  constexpr Choice<DType> kTargets[] = {{"_to_fp32", DType::kFloat32},
                                        {"_to_fp16", DType::kFloat32},
                                        {"_to_int32", DType::kInt32},
                                        {"_to_int64", DType::kInt64}};
  Builder& b = n.builder();
  const ValueId x = n.input("Input");
  const std::string_view alias = n.string("kernel_alias");
  if (alias.ends_with("_to_int8")) return lite_quantize(b, x, n.real("scale"));
  for (const auto& [suffix, type] : kTargets) {
    if (!alias.ends_with(suffix)) continue;
    if (b.dtype(x) != DType::kInt8 || !is_float(type)) return cast(b, x, type);
    return b.add(Dequantize{}, {x, n.scalar({"scale"}, DType::kFloat32)});
  }
  throw unsupported("the conversion {} is not supported", quote(alias));
}

constexpr std::string_view kFakeQuantizers =
    "fake_quantize_abs_max fake_quantize_moving_average_abs_max "
    "fake_quantize_range_abs_max";
constexpr std::string_view kRoundTrips =
    "fake_channel_wise_quantize_dequantize_abs_max fake_quantize_dequantize_abs_max "
    "fake_quantize_dequantize_moving_average_abs_max";

constexpr Rule kRules[] = {
    {"calib calib_once", "", "Input", "Out", calib},
    {"dequantize_linear", "dequantize_linear", "X Scale ZeroPoint InAccum InState", "Y", dequantize_linear},
    {"fake_channel_wise_dequantize_max_abs", "fake_channel_wise_dequantize_max_abs", "X Scales", "Out",
     fake_dequantize_channels},
    {"fake_dequantize_max_abs", "fake_dequantize_max_abs", "X Scale", "Out", fake_dequantize},
    {kFakeQuantizers, kFakeQuantizers, "X InScale InAccum InState", "Out OutScale", fake_quantize<false>},
    {kRoundTrips, kRoundTrips, "X InScale InAccum InState", "Out OutScale", fake_quantize<true>},
    {"moving_average_abs_max_scale", "moving_average_abs_max_scale", "X InAccum InState", "Out", observe},
    {"quantize_linear", "quantize_linear", "X Scale ZeroPoint InAccum InState", "Y", quantize_linear},
};

}  // namespace

std::span<const Rule> quantize_rules() { return kRules; }

}  // namespace halfpixel::paddle
