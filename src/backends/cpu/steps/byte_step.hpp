#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/steps/fused_step.hpp"
#include "ops/quantization.hpp"

namespace halfpixel::cpu {

// What is added to a value of this type to give the byte that holds it.
constexpr int32_t byte_offset(DType dtype) { return dtype == DType::kInt8 ? 128 : 0; }
Narrowing narrowing_for(const Quantization& output, Bounds bounds);

// With the zero points and the bounds as the node has them, and no data.
ByteBinaryArgs binary_arguments(const QuantizedBinary& op);

// The one scale and zero point of a Quantize or a Dequantize whose integers are bytes.
std::optional<Quantization> uniform_quantization(const Graph& graph, const Node& node, DType dtype);

// The constant table of a Lookup from bytes to bytes, in the form in which they are held.
std::shared_ptr<const ByteTable> byte_table(Lowering& lowering, const Node& node, ValueId entries);

// A step that makes rows of bytes from bytes.
class ByteStep : public FusedStep {
 public:
  explicit ByteStep(const Lowering& lowering) : bytes(lowering.bytes) {}

 protected:
  int64_t row_bytes() const { return outputs[0].width * outputs[0].channels; }

  ByteKernels bytes;
};

}  // namespace halfpixel::cpu
