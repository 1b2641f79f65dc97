#include "backends/cpu/wide_products.hpp"

#include <algorithm>

#include "backends/cpu/steps/products/requantizer.hpp"
#include "core/elements.hpp"
#include "graph/compose.hpp"
#include "graph/rewriter.hpp"
#include "graph/sizes.hpp"
#include "kernels/products/wide.hpp"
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

// How many products of bytes are summed at once. Only a wide rounding sees more than the 32 bits in which they wrap.
int64_t most_depth(const Graph& graph, const Node& node, const ProductView& view) {
  if (view.rescale() == nullptr || view.rescale()->rounding != Rescale::Rounding::kWide) return kMaxElements;
  const bool is_symmetric = graph.dtype(node.inputs[1]) == DType::kInt8 && node.input(kWeightZeroOperand) == kAbsent;
  return INT32_MAX / UINT8_MAX / (is_symmetric ? 128 : UINT8_MAX);
}

// How many slices of that depth a product takes. Only a matrix is cut, and into few. 0 if that is not enough.
int64_t count_slices(const Graph& graph, const Node& node, const ProductView& view) {
  const int64_t most = most_depth(graph, node, view);
  if (most == kMaxElements) return 1;
  const auto count = [most, is_matmul = view.matmul != nullptr](const Operands& in) {
    return Shape{std::max<int64_t>(ceil_div(depth_of(in.shape(0), in.shape(1), is_matmul), most), 1)};
  };
  const int64_t slices = assume(graph, "", {node.inputs[0], node.inputs[1]}, count).value_or(Shape{0})[0];
  const size_t terms = slices * size_of(graph.dtype(node.inputs[0])) * size_of(graph.dtype(node.inputs[1]));
  return terms <= kMaxWideTerms && (slices == 1 || view.matmul != nullptr) ? slices : 0;
}

// The type in which the node has a kernel that gives the same result.
DType kernel_type(const Node& node, DType dtype) {
  if (node.op.is<MatMul>() && size_of(dtype) < 4) return is_float(dtype) ? DType::kFloat32 : DType::kInt32;
  if (node.op.is<ArgMaxPool>() && size_of(dtype) < 4) return DType::kFloat32;
  const auto* pool = node.op.as<Pool>();
  const bool is_odd = dtype != DType::kFloat32 && !is_quantized_type(dtype);
  return pool != nullptr && pool->kind == Pool::Kind::kMax && is_odd ? DType::kFloat64 : dtype;
}

bool needs_spelling(const Graph& graph, const Node& node) {
  if (node.op.is<MatMul, Pool, ArgMaxPool>())
    return kernel_type(node, graph.dtype(node.inputs[0])) != graph.dtype(node.inputs[0]);
  const ProductView view(node.op);
  return view.integers != nullptr && !is_plain(graph, node, view) && count_slices(graph, node, view) > 0;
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

// Adds a term for each byte of x and each byte of the weights.
void add_terms(Builder& builder, const ProductView& view, const ValueIds& in, ValueIds& terms, Shape& shifts) {
  const auto bits_of = [&](size_t operand) { return 8 * static_cast<int>(size_of(builder.dtype(in[operand]))); };
  std::vector<Digit> weights;
  for (int bit = 0; bit < bits_of(1); bit += 8)
    weights.push_back(digit_of(builder, in[1], in[kWeightZeroOperand], bit));
  for (int bit = 0; bit < bits_of(0); bit += 8) {
    const Digit x = digit_of(builder, in[0], in[kInputZeroOperand], bit);
    for (const Digit& w : weights) {
      terms.push_back(
          builder.add(view.on_integers({}), {x.bytes, w.bytes, kAbsent, x.zero_point, w.zero_point, in.back()}));
      shifts.push_back(x.bit + w.bit);
    }
  }
}

void add_in_bytes(Rewriter& rewriter, const Graph& graph, const Node& node) {
  Builder& builder = rewriter.builder();
  const ProductView view(node.op);
  ValueIds in = rewriter[node.inputs];
  in.resize(kWeightZeroOperand + 2, kAbsent);  // The last is a transposed convolution's sizes.
  const int64_t slices = count_slices(graph, node, view);
  const int64_t most = most_depth(graph, node, view);
  RescaleSums last{{}, *view.integers};
  ValueIds terms;
  for (int64_t first = 0; first < slices * most; first += most) {
    ValueIds some = in;
    for (size_t i = 0; slices > 1 && i < 2; ++i)
      some[i] = slice_axis(builder, in[i], i == 0 || view.matmul->transpose_b ? -1 : -2, first, first + most);
    add_terms(builder, view, some, terms, last.shifts);
  }
  if (in[kBiasOperand] != kAbsent) terms.push_back(cast(builder, in[kBiasOperand], DType::kInt64));
  rewriter.bind(node.outputs[0], builder.add(last, terms));
}

void add_in_kernel_type(Rewriter& rewriter, const Graph& graph, const Node& node) {
  ValueIds in = rewriter[node.inputs];
  for (ValueId& id : in) id = cast(rewriter.builder(), id, kernel_type(node, graph.dtype(node.inputs[0])));
  rewriter.replace(node, node.op, in);
  for (const ValueId id : node.outputs) rewriter.bind(id, cast(rewriter.builder(), rewriter[id], graph.dtype(id)));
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
    rewriter.builder().set_name(node.name);
    if (!needs_spelling(graph, node)) {
      rewriter.copy(node);
    } else if (ProductView(node.op).integers != nullptr) {
      add_in_bytes(rewriter, graph, node);
    } else {
      add_in_kernel_type(rewriter, graph, node);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel::cpu
