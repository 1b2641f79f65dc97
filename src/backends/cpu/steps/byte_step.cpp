#include "backends/cpu/steps/byte_step.hpp"

#include "core/elements.hpp"

namespace halfpixel::cpu {

Narrowing narrowing_for(const Quantization& output, Bounds bounds) {
  const int32_t offset = byte_offset(output.dtype);
  return {output.zero_point + offset, bounds.low + offset, bounds.high + offset};
}

ByteBinaryArgs binary_arguments(const QuantizedBinary& op) {
  const bool is_fixed = op.arithmetic == QuantizedBinary::Arithmetic::kFixedPoint;
  return {op.kind,
          op.arithmetic,
          is_fixed ? op.multipliers() : QuantizedBinary::Multipliers{},
          {.zero_point = op.a.zero_point, .scale = op.a.scale},
          {.zero_point = op.b.zero_point, .scale = op.b.scale},
          Divisor(op.output.scale),
          {op.output.zero_point, op.bounds.low, op.bounds.high}};
}

std::shared_ptr<const ByteTable> byte_table(Lowering& lowering, const Node& node, ValueId entries) {
  return lowering.once(node, [&] {
    const Tensor& given = *lowering.graph.constant(entries);
    ByteTable table;
    for (int64_t i = 0; i < std::ssize(table); ++i)
      table[i] = static_cast<uint8_t>(read_integer(given, i) + byte_offset(given.dtype()));
    return table;
  });
}

std::optional<Quantization> uniform_quantization(const Graph& graph, const Node& node, DType dtype) {
  const GraphOperands in(graph, node.inputs);
  const Operands& operands = in;
  const auto is_single = [&](size_t i) { return !operands.has(i) || (operands.known(i) && operands[i].size() == 1); };
  if (!is_byte(dtype) || !is_single(1) || !is_single(2)) return std::nullopt;
  return Quantization{dtype, static_cast<float>(read_real(operands[1], 0)),
                      operands.has(2) ? static_cast<int32_t>(read_integer(operands[2], 0)) : 0};
}

}  // namespace halfpixel::cpu
