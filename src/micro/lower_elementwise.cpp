#include <algorithm>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "micro/lowering.hpp"
#include "micro/tables.hpp"
#include "ops/axes.hpp"
#include "ops/lookup.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_binary.hpp"
#include "ops/unary.hpp"

namespace halfpixel::micro {
namespace {

template <class Kind>
using Spelling = std::pair<Kind, std::string_view>;

constexpr Spelling<Binary::Kind> kCombinations[] = {
    {Binary::Kind::kAdd, "kHpAdd"},     {Binary::Kind::kSub, "kHpSub"}, {Binary::Kind::kMul, "kHpMul"},
    {Binary::Kind::kDiv, "kHpDiv"},     {Binary::Kind::kMin, "kHpMin"}, {Binary::Kind::kMax, "kHpMax"},
    {Binary::Kind::kPRelu, "kHpPRelu"},
};

constexpr Spelling<Unary::Kind> kFunctions[] = {
    {Unary::Kind::kAbs, "kHpAbs"},
    {Unary::Kind::kNeg, "kHpNeg"},
    {Unary::Kind::kClamp, "kHpClamp"},
    {Unary::Kind::kReciprocal, "kHpReciprocal"},
    {Unary::Kind::kExp, "kHpExp"},
    {Unary::Kind::kTanh, "kHpTanh"},
    {Unary::Kind::kSigmoid, "kHpSigmoid"},
    {Unary::Kind::kLeakyRelu, "kHpLeakyRelu"},
    {Unary::Kind::kElu, "kHpElu"},
    {Unary::Kind::kHardSigmoid, "kHpHardSigmoid"},
    {Unary::Kind::kHardSwish, "kHpHardSwish"},
    {Unary::Kind::kSwish, "kHpSwish"},
};

template <class Kind, size_t kCount>
std::string_view spell(const Spelling<Kind> (&table)[kCount], Kind kind) {
  const auto found = std::ranges::find(table, kind, &Spelling<Kind>::first);
  if (found == std::end(table)) throw unsupported("there is no kernel for it");
  return found->second;
}

// For a kernel that takes `count` elements of its last operand, in order.
void call_on_each(LayerBuilder& layer, size_t operand, std::string kernel, std::string parameters, Fields fields) {
  const RowLayout layout(layer.out.shape);
  layer.read_in_step(operand, layout.rows).may_be_overwritten =
      size_of(layer.out.dtype) <= size_of(layer.in->dtype(operand));
  layer.call(std::move(kernel), std::move(parameters), fields.set("count", layout.pixels * layout.channels),
             layout.rows);
}

void lower_as_table(LayerBuilder& layer, size_t x) {
  check_tensor(layer.out);
  const Tensor table = tabulate(layer.graph, layer.node, x);
  Fields fields = Fields().set("entry_bytes", size_of(table.dtype()));
  if (is_byte(layer.in->dtype(x))) {
    call_on_each(layer, x, "lookup", "HpLookup", fields.set("table", layer.array("table", table)));
  } else {
    call_on_each(layer, x, "wide_lookup", "HpWideLookup", fields.set("table", layer.packed_table(table)));
  }
}

// The one scale of a Quantize or a Dequantize, and its zero point.
std::pair<float, int64_t> one_scale(const LayerBuilder& layer) {
  const Tensor& scale = *layer.constant(1, "scale");
  const Tensor* zero = layer.constant(2, "zero point");
  if (scale.size() != 1 || (zero != nullptr && zero->size() != 1)) throw unsupported("it must have one scale");
  return {scale.values<float>()[0], zero != nullptr ? read_integer(*zero, 0) : 0};
}

// A Cast or a Dequantize.
void lower_to_float(LayerBuilder& layer) {
  const DType from = layer.in->dtype(0);
  const auto [scale, zero_point] = layer.node.op.is<Cast>() ? std::pair(1.0F, int64_t{0}) : one_scale(layer);
  if (layer.out.dtype != DType::kFloat32 || !(from == DType::kInt16 || (from == DType::kInt32 && zero_point == 0))) {
    throw unsupported("no kernel takes {} to {}", from, layer.out.dtype);
  }
  Fields fields = Fields().set("element_bytes", size_of(from)).set("zero_point", zero_point);
  call_on_each(layer, 0, "to_float", "HpToFloat", fields.set("scale", scale));
}

void lower_quantize(LayerBuilder& layer, const Quantize& op) {
  if (!is_quantized_type(op.to)) throw unsupported("no kernel quantises to {}", op.to);
  const auto [scale, zero_point] = one_scale(layer);
  Fields fields = Fields().set("ties_to_even", op.tie == Quantize::Tie::kEven).set("zero_point", zero_point);
  fields.set("sign", sign_of(op.to)).set("scale", scale);
  fields.set("low", static_cast<float>(bounds_of(op.to).low - zero_point));
  fields.set("high", static_cast<float>(bounds_of(op.to).high - zero_point));
  call_on_each(layer, 0, "quantize", "HpQuantize", fields);
}

// Adds one of two operands. Among the axes that count rows, those that it has must be neighbours.
Fields read_broadcast(LayerBuilder& layer, size_t operand, bool rows_are_whole) {
  const Shape& full = layer.out.shape;
  const Shape shape = with_rank(layer.in->shape(operand), full.size());
  const RowLayout own(shape);
  size_t end = own.outer_axes;
  while (end > 0 && shape[end - 1] == 1) --end;
  size_t begin = end;
  while (begin > 0 && shape[begin - 1] == full[begin - 1]) --begin;
  if (product(shape, begin, end) != own.rows) throw unsupported("no kernel broadcasts {} to {}", shape, full);
  const int64_t repeats = product(full, end, own.outer_axes);
  Input& input = layer.read(operand, own.rows, [repeats, rows = own.rows](int64_t row) {
    return Interval{row / repeats % rows, row / repeats % rows + 1};
  });
  input.may_be_overwritten = shape == full;
  Fields fields = Fields().set("repeats", repeats).set("rows", own.rows);
  fields.set("pixel_step", own.pixels == 1 ? 0 : own.channels);
  return fields.set("channel_step", rows_are_whole || own.channels > 1);
}

Fields broadcast_fields(LayerBuilder& layer) {
  const RowLayout layout(layer.out.shape);
  const int64_t count = layout.pixels * layout.channels;
  const auto has_whole_rows = [&](size_t operand) {
    const RowLayout own(with_rank(layer.in->shape(operand), layer.out.shape.size()));
    return own.pixels * own.channels == count;
  };
  const bool are_whole = has_whole_rows(0) && has_whole_rows(1);
  Fields fields =
      Fields().set("pixels", are_whole ? 1 : layout.pixels).set("channels", are_whole ? count : layout.channels);
  fields.set("a", read_broadcast(layer, 0, are_whole));
  return fields.set("b", read_broadcast(layer, 1, are_whole));
}

// Returns false unless the quicker kernel suits.
bool lower_as_add(LayerBuilder& layer, const QuantizedBinary& op) {
  if (op.arithmetic != QuantizedBinary::Arithmetic::kFixedPoint || op.kind == Binary::Kind::kMul ||
      layer.in->shape(0) != layer.in->shape(1) || op.a.dtype != op.output.dtype) {
    return false;
  }
  if (!is_byte(op.a.dtype) && (op.a.zero_point != 0 || op.b.zero_point != 0)) return false;  // A term could overflow.
  const QuantizedBinary::Multipliers m = op.multipliers();
  if (m.for_result.exponent >= 0) return false;
  // An operand's multiplier is at most 1/2, for which twice the value by 1/4 is as exact.
  const auto term = [&](const Quantization& q, HpMultiplier multiplier) {
    if (multiplier.mantissa == 0) multiplier = kVanishingMultiplier;
    const int32_t doublings = multiplier.exponent == 0 ? 1 : 0;
    Fields fields = Fields().set("zero_point", q.zero_point).set("shift", m.shift + doublings);
    return fields.set("multiplier", HpMultiplier{multiplier.mantissa, multiplier.exponent - doublings});
  };
  Fields fields = Fields().set("sign", sign_of(op.a.dtype)).set("a", term(op.a, m.for_a)).set("b", term(op.b, m.for_b));
  fields.set("b_sign", op.kind == Binary::Kind::kAdd ? 1 : -1).set("multiplier", m.for_result);
  fields.set("low", op.bounds.low - op.output.zero_point).set("high", op.bounds.high - op.output.zero_point);
  layer.read_in_step(0, RowLayout(layer.out.shape).rows).may_be_overwritten = true;
  call_on_each(layer, 1, "add", "HpAdd", fields.set("zero_point", op.output.zero_point));
  return true;
}

void lower_quantized(LayerBuilder& layer, const QuantizedBinary& op) {
  if (lower_as_add(layer, op)) return;
  const bool is_float = op.arithmetic == QuantizedBinary::Arithmetic::kFloat;
  const QuantizedBinary::Multipliers m = is_float ? QuantizedBinary::Multipliers{} : op.multipliers();
  const auto coding = [](const Quantization& q, HpMultiplier multiplier) {
    Fields fields = Fields().set("sign", sign_of(q.dtype)).set("zero_point", q.zero_point).set("scale", q.scale);
    return fields.set("multiplier", multiplier);
  };
  Fields fields = Fields().set("shape", broadcast_fields(layer)).set("kind", spell(kCombinations, op.kind));
  fields.set("is_float", is_float).set("shift", m.shift);
  fields.set("low", op.bounds.low - op.output.zero_point).set("high", op.bounds.high - op.output.zero_point);
  fields.set("a", coding(op.a, m.for_a)).set("b", coding(op.b, m.for_b)).set("output", coding(op.output, m.for_result));
  layer.call("binary", "HpBinary", fields, RowLayout(layer.out.shape).rows);
}

}  // namespace

bool lower_elementwise(LayerBuilder& layer) {
  const Op& op = layer.node.op;
  if (const std::optional<size_t> x = tabulated_operand(layer.graph, layer.node)) {
    lower_as_table(layer, *x);
  } else if (const auto* quantized = op.as<QuantizedBinary>()) {
    lower_quantized(layer, *quantized);
  } else if (const auto* quantize = op.as<Quantize>()) {
    lower_quantize(layer, *quantize);
  } else if (const auto* binary = op.as<Binary>()) {
    Fields fields = Fields().set("kind", spell(kCombinations, binary->kind));
    layer.in->require_float32(0);
    layer.call("float_binary", "HpFloatBinary", fields.set("shape", broadcast_fields(layer)),
               RowLayout(layer.out.shape).rows);
  } else if (const auto* unary = op.as<Unary>()) {
    Fields fields = Fields().set("kind", spell(kFunctions, unary->kind));
    layer.in->require_float32(0);
    call_on_each(layer, 0, "float_unary", "HpFloatUnary", fields.set("alpha", unary->alpha).set("beta", unary->beta));
  } else if (op.is<Cast, Dequantize>()) {
    lower_to_float(layer);
  } else if (op.is<Lookup>()) {
    throw unsupported("no kernel takes {} to {}", layer.in->dtype(0), layer.out.dtype);
  } else {
    return false;
  }
  return true;
}

}  // namespace halfpixel::micro
