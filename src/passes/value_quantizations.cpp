#include "passes/value_quantizations.hpp"

#include <numeric>

#include "core/elements.hpp"
#include "ops/pool.hpp"
#include "ops/products.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_binary.hpp"
#include "ops/quantized_mean.hpp"
#include "ops/quantized_rows.hpp"
#include "ops/resize.hpp"
#include "ops/unary.hpp"
#include "passes/quantized.hpp"

namespace halfpixel {
namespace {

StatedQuantizations stated_by_product(const Graph& graph, const Node& node, const Rescale& rescale) {
  StatedQuantizations stated;
  stated.result = rescale.output;
  const Tensor* zero_point = graph.constant(node.input(kInputZeroOperand));
  if (zero_point != nullptr || node.input(kInputZeroOperand) == kAbsent) {
    stated.first = {graph.dtype(node.inputs[0]), rescale.input_scale,
                    zero_point != nullptr ? static_cast<int32_t>(read_integer(*zero_point, 0)) : 0};
  }
  return stated;
}

Quantization probabilities(const QuantizedSoftmax& softmax) {
  if (softmax.input.dtype == DType::kInt16) return {DType::kInt16, 0x1p-15F, 0};
  return {softmax.to, softmax.to == DType::kInt16 ? 0x1p-16F : 0x1p-8F, bounds_of(softmax.to).low};
}

}  // namespace

size_t operands_scaled_like_result(const Node& node) {
  if (node.op.is<Pool, Resize>()) return 1;
  if (const auto* unary = node.op.as<Unary>()) return unary->kind == Unary::Kind::kClamp ? 1 : 0;
  if (const auto* binary = node.op.as<Binary>()) {
    return binary->kind == Binary::Kind::kMin || binary->kind == Binary::Kind::kMax ? 2 : 0;
  }
  if (const auto* reduce = node.op.as<Reduce>()) {
    return reduce->kind == Reduce::Kind::kMin || reduce->kind == Reduce::Kind::kMax ? 1 : 0;
  }
  return moved_operands(node);
}

StatedQuantizations stated_quantizations(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  if (const Rescale* rescale = ProductView(op).rescale()) return stated_by_product(graph, node, *rescale);
  if (op.is<Quantize>()) return {{}, {}, per_tensor(graph, node)};
  if (op.is<Dequantize>()) return {per_tensor(graph, node), {}, {}};
  if (const auto* binary = op.as<QuantizedBinary>()) return {binary->a, binary->b, binary->output};
  if (const auto* mean = op.as<QuantizedMean>()) return {mean->input, {}, mean->output};
  if (const auto* softmax = op.as<QuantizedSoftmax>()) return {softmax->input, {}, probabilities(*softmax)};
  if (const auto* softmax = op.as<QuantizedLogSoftmax>()) {
    const DType dtype = softmax->input.dtype;
    return {softmax->input, {}, Quantization{dtype, 0x1p-4F, bounds_of(dtype).high}};
  }
  if (const auto* normalize = op.as<QuantizedL2Normalize>()) {
    const DType dtype = normalize->input.dtype;
    return {normalize->input, {}, Quantization{dtype, 0x1p-7F, bounds_of(dtype).low + 128}};
  }
  return {};
}

std::vector<std::optional<Quantization>> value_quantizations(const Graph& graph) {
  ValueIds leaders(graph.values.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](ValueId id) {
    while (leaders[id] != id) id = leaders[id] = leaders[leaders[id]];
    return id;
  };
  std::vector<std::optional<Quantization>> known(graph.values.size());
  const auto learn = [&](ValueId id, const std::optional<Quantization>& quantization) {
    if (quantization && !known[leader_of(id)]) known[leader_of(id)] = quantization;
  };
  const auto unite = [&](ValueId a, ValueId b) {
    const std::optional<Quantization> of_a = known[leader_of(a)];
    if (of_a && known[leader_of(b)] && of_a != known[leader_of(b)]) return;
    learn(b, of_a);
    leaders[leader_of(a)] = leader_of(b);
  };
  for (const Node& node : graph.nodes) {
    const auto [first, second, result] = stated_quantizations(graph, node);
    learn(node.input(0), first);
    learn(node.input(1), second);
    learn(node.outputs[0], result);
    if (!is_quantized_type(graph.dtype(node.outputs[0]))) continue;
    for (size_t i = 0; i < operands_scaled_like_result(node); ++i) {
      for (const ValueId output : node.outputs) unite(node.inputs[i], output);
    }
  }
  std::vector<std::optional<Quantization>> by_value(graph.values.size());
  for (ValueId id = 0; id < std::ssize(by_value); ++id) by_value[id] = known[leader_of(id)];
  return by_value;
}

}  // namespace halfpixel
