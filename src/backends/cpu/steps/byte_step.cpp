#include "backends/cpu/steps/byte_step.hpp"

#include "core/elements.hpp"
#include "ops/lookup.hpp"

namespace halfpixel::cpu {

Narrowing narrowing_for(const Quantization& output, Bounds bounds) {
  const int32_t offset = byte_offset(output.dtype);
  return {output.zero_point + offset, bounds.low + offset, bounds.high + offset};
}

std::optional<ByteTable> byte_table(const Graph& graph, const Node& node) {
  const Tensor* entries = node.op.is<Lookup>() ? graph.constant(node.inputs[1]) : nullptr;
  if (entries == nullptr || !is_byte(graph.dtype(node.inputs[0])) || !is_byte(entries->dtype())) return std::nullopt;
  ByteTable table;
  for (int64_t i = 0; i < 256; ++i)
    table[i] = static_cast<uint8_t>(read_integer(*entries, i) + byte_offset(entries->dtype()));
  return table;
}

std::optional<Quantization> uniform_quantization(const Graph& graph, const Node& node, DType dtype) {
  const GraphOperands in(graph, node.inputs);
  const Operands& operands = in;
  const auto is_single = [&](size_t i) { return !operands.has(i) || (operands.known(i) && operands[i].size() == 1); };
  if (!is_byte(dtype) || !is_single(1) || !is_single(2)) return std::nullopt;
  return Quantization{dtype, static_cast<float>(read_real(operands[1], 0)),
                      operands.has(2) ? static_cast<int32_t>(read_integer(operands[2], 0)) : 0};
}

void ByteStep::fuse(Lowering& lowering, ValueId y) {
  const Node* next = lowering.uses.only_reader(y);
  if (next != nullptr) table_ = byte_table(lowering.graph, *next);
  if (table_) {
    lowering.absorb(*next, *this);
    y = next->outputs[0];
  }
  outputs = {lowering.use(lowering.write_unsigned(y), table_ ? kDense : kDenseExact)};
  units = extents_of(lowering.graph.shape(y)).rows;
  units_are_rows = true;
}

}  // namespace halfpixel::cpu
