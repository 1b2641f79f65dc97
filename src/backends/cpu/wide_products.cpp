#include "backends/cpu/wide_products.hpp"

#include <algorithm>

#include "backends/cpu/steps/products/requantizer.hpp"
#include "core/elements.hpp"
#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "graph/sizes.hpp"
#include "ops/pool.hpp"
#include "ops/products.hpp"

namespace halfpixel::cpu {
namespace {

// How many products make one sum.
int64_t depth_of(const Shape& x, const Shape& weights, bool is_matmul) {
  return is_matmul ? x.back() : product(weights, 1, weights.size());
}

// Whether the kernels for bytes can finish an integer product's sums themselves.
bool is_plain(const Graph& graph, const Node& node, const ProductView& view) {
  if (!is_byte(graph.dtype(node.inputs[0])) || !has_plain_bias(graph, node)) return false;
  const Rescale* rescale = view.rescale();
  if (rescale == nullptr || (rescale->rounding == Rescale::Rounding::kFloatEven && is_byte(rescale->output.dtype)))
    return true;
  const int64_t depth = depth_of(graph.shape(node.inputs[0]), graph.shape(node.inputs[1]), view.matmul != nullptr);
  const Tensor* bias = graph.constant(node.input(kBiasOperand));
  const int64_t outputs = std::max(bias != nullptr ? std::ssize(*bias) : 1, std::ssize(rescale->weight_scales));
  return scaling_for(*rescale, largest_sums(per_output(bias, outputs), depth == kUnknown ? kMaxElements : depth))
      .has_value();
}

// Only a wide rounding sees more than the 32 bits in which sums of bytes wrap.
bool has_short_sums(const Graph& graph, const Node& node, const ProductView& view) {
  if (view.rescale() == nullptr || view.rescale()->rounding != Rescale::Rounding::kWide) return true;
  const bool is_symmetric = graph.dtype(node.inputs[1]) == DType::kInt8 && node.input(kWeightZeroOperand) == kAbsent;
  const int64_t most = INT32_MAX / UINT8_MAX / (is_symmetric ? 128 : UINT8_MAX);
  const auto fits = [most, is_matmul = view.matmul != nullptr](const Operands& in) {
    return Shape{depth_of(in.shape(0), in.shape(1), is_matmul) <= most ? 1 : 0};
  };
  return assume(graph, "", {node.inputs[0], node.inputs[1]}, fits) == Shape{1};
}

// The type in which the node has a kernel that gives the same result.
DType kernel_type(const Node& node, DType dtype) {
  if (node.op.is<MatMul>() && size_of(dtype) < 4) return is_float(dtype) ? DType::kFloat32 : DType::kInt32;
  const auto* pool = node.op.as<Pool>();
  const bool is_odd = dtype != DType::kFloat32 && !is_quantized_type(dtype);
  return pool != nullptr && pool->kind == Pool::Kind::kMax && is_odd ? DType::kFloat64 : dtype;
}

bool needs_spelling(const Graph& graph, const Node& node) {
  if (node.op.is<MatMul, Pool>()) return kernel_type(node, graph.dtype(node.inputs[0])) != graph.dtype(node.inputs[0]);
  const ProductView view(node.op);
  return view.integers != nullptr && !is_plain(graph, node, view) && has_short_sums(graph, node, view);
}

// A byte of an operand, its zero point, and the bit at which it starts.
struct Digit {
  ValueId bytes;
  ValueId zero_point;
  int bit;
};

Digit digit_of(Builder& builder, ValueId x, ValueId zero_point, int bit) {
  if (builder.dtype(x) != DType::kInt16) return {x, zero_point, 0};
  if (zero_point == kAbsent) zero_point = builder.scalar(DType::kInt16, 0);
  return {builder.add(ByteOf{bit}, {x}), builder.add(ByteOf{bit}, {zero_point}), bit};
}

ValueId in_bytes(Builder& builder, const ProductView& view, ValueIds in) {
  in.resize(std::max<size_t>(in.size(), kWeightZeroOperand + 1), kAbsent);
  const auto bits_of = [&](size_t operand) { return 8 * static_cast<int>(size_of(builder.dtype(in[operand]))); };
  std::vector<Digit> weights;
  for (int bit = 0; bit < bits_of(1); bit += 8)
    weights.push_back(digit_of(builder, in[1], in[kWeightZeroOperand], bit));
  RescaleSums last{{}, *view.integers};
  ValueIds terms;
  for (int bit = 0; bit < bits_of(0); bit += 8) {
    const Digit x = digit_of(builder, in[0], in[kInputZeroOperand], bit);
    for (const Digit& w : weights) {
      const ValueId sizes = in.size() > kWeightZeroOperand + 1 ? in.back() : kAbsent;
      terms.push_back(
          builder.add(view.on_integers({}), {x.bytes, w.bytes, kAbsent, x.zero_point, w.zero_point, sizes}));
      last.shifts.push_back(x.bit + w.bit);
    }
  }
  if (in[kBiasOperand] != kAbsent) terms.push_back(cast(builder, in[kBiasOperand], DType::kInt64));
  return builder.add(last, terms);
}

ValueId in_kernel_type(Builder& builder, const Node& node, ValueIds in) {
  const DType dtype = builder.dtype(in[0]);
  for (ValueId& id : in) id = cast(builder, id, kernel_type(node, dtype));
  return cast(builder, builder.add(node.op, in), dtype);
}

}  // namespace

void ByteOf::evaluate(const Operands& in, Tensor& out) const {
  std::ranges::transform(in[0].values<int16_t>(), out.values<uint8_t>().begin(),
                         [this](int16_t x) { return static_cast<uint8_t>((x - INT16_MIN) >> bit); });
}

void RescaleSums::evaluate(const Operands& in, Tensor& out) const {
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const int64_t channel = i % out.shape().back();
    auto sum = static_cast<uint64_t>(in.has(shifts.size()) ? read_integer(in[shifts.size()], channel) : 0);
    for (size_t t = 0; t < shifts.size(); ++t) sum += static_cast<uint64_t>(read_integer(in[t], i) << shifts[t]);
    write_integer(out, i, rescale ? rescale->apply(static_cast<int64_t>(sum), channel) : static_cast<int64_t>(sum));
  }
}

Graph spell_wide_products(Graph graph) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) { return needs_spelling(graph, node); })) return graph;
  Rewriter rewriter(graph);
  for (const Node& node : graph.nodes) {
    if (!needs_spelling(graph, node)) {
      rewriter.copy(node);
      continue;
    }
    Builder& builder = rewriter.builder();
    builder.set_name(node.name);
    const ValueIds in = rewriter[node.inputs];
    rewriter.bind(node.outputs[0], node.op.is<MatMul, Pool>() ? in_kernel_type(builder, node, in)
                                                              : in_bytes(builder, ProductView(node.op), in));
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel::cpu
