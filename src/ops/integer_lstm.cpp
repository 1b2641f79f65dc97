#include "ops/integer_lstm.hpp"

#include <algorithm>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel {
namespace {

using enum IntegerLstm::OperandIndex;
using enum IntegerLstm::GateIndex;

// Of a row with one column of a matrix. It wraps, as the kernels' sums do.
int32_t product(const int8_t* row, int32_t zero_point, const Tensor& matrix, int64_t column, int32_t bias) {
  const int8_t* weights = matrix.values<int8_t>().data() + column;
  int64_t sum = bias;
  for (int64_t i = 0; i < matrix.shape()[0]; ++i) sum += int64_t{row[i] - zero_point} * weights[i * matrix.shape()[1]];
  return static_cast<int32_t>(sum);
}

// One sequence's state, and the step that advances it.
struct Sequence {
  const IntegerLstm& op;
  const Operands& in;
  int64_t cells;
  int8_t* h;
  int16_t* c;
  int16_t* work;  // Room for four gates, and then for the cells' outputs.

  // Before its function.
  const int16_t* gate(const int32_t* x, int64_t index) const {
    const int64_t first = index * cells;
    for (int64_t i = first; i < first + cells; ++i) {
      const int32_t peephole = in.has(kPeepholes) ? in[kPeepholes].values<int16_t>()[i] * c[i - first] : 0;
      work[i] = hp_lstm_gate(&op.gate(index), x[i], product(h, op.state_zero_point, in[kWeights], i, 0), peephole);
    }
    if (in.has(kNormWeights)) {
      hp_lstm_normalize(&op.gate(index), in[kNormWeights].values<int16_t>().data() + first,
                        in[kNormBias].values<int32_t>().data() + first, work + first, static_cast<int32_t>(cells));
    }
    return work + first;
  }

  void step(const int32_t* x) const {
    const int16_t* forget = gate(x, kForget);
    const int16_t* candidate = gate(x, kCandidate);
    const int16_t* input = op.couples_gates ? nullptr : gate(x, kInput);
    for (int64_t i = 0; i < cells; ++i) {
      const int32_t kept = hp_sigmoid_16(forget[i]);
      const int32_t taken = input != nullptr ? hp_sigmoid_16(input[i]) : kHpOneQ15 - kept;
      c[i] = hp_lstm_memory(&op.cell, c[i], kept, taken, hp_tanh_16(candidate[i], kHpGateIntegerBits));
    }
    const int16_t* output = gate(x, kOutput);
    int8_t* shown = in.has(kProjection) ? reinterpret_cast<int8_t*>(work + 4 * cells) : h;
    for (int64_t i = 0; i < cells; ++i) shown[i] = hp_lstm_output(&op.cell, c[i], hp_sigmoid_16(output[i]));
    if (in.has(kProjection)) project(shown);
  }

  void project(const int8_t* shown) const {
    for (int64_t i = 0; i < in.shape(kProjection)[1]; ++i) {
      const int32_t bias = in.has(kProjectionBias) ? in[kProjectionBias].values<int32_t>()[i] : 0;
      const int64_t scaled =
          hp_scale(product(shown, op.cell.output_zero_point, in[kProjection], i, bias), op.for_projection);
      h[i] = static_cast<int8_t>(saturate(scaled + op.state_zero_point, op.projection_bounds));
    }
  }
};

}  // namespace

std::vector<TensorType> IntegerLstm::infer(const Operands& in) const {
  using enum DType;
  constexpr int32_t kMostIntegerBits = 6;
  in.expect_count(4, 5);
  if (cell.memory_integer_bits < 0 || cell.memory_integer_bits > kMostIntegerBits)
    throw unsupported("the cell state's scale must be from 2^-15 to 2^-9, got 2^{}", cell.memory_integer_bits - 15);
  if (in.has(kNormWeights) != in.has(kNormBias)) throw invalid("layer normalisation needs both weights and biases");
  const auto [steps, batch, cells, state, sums] = recurrent_sizes(in, gates(), in.has(kProjection));
  const TensorType expected[] = {{kInt32, {steps, batch, sums}},
                                 {kInt8, {state, sums}},
                                 {kInt8, {batch, state}},
                                 {kInt16, {batch, cells}},
                                 {kInt16, {sums}},
                                 {kInt16, {sums}},
                                 {kInt32, {sums}},
                                 {kInt8, {cells, state}},
                                 {kInt32, {state}}};
  for (size_t i = 0; i < in.size(); ++i) expect_operand(in, i, expected[i]);
  return {{kInt8, {steps, batch, state}}, expected[kHidden], expected[kMemory], {kInt16, {5, cells}}};
}

void IntegerLstm::evaluate(const Operands& in, std::span<Tensor> out) const {
  const auto [steps, batch, cells, state, sums] = recurrent_sizes(in, gates(), in.has(kProjection));
  std::ranges::copy(in[kHidden].values<int8_t>(), out[1].values<int8_t>().begin());
  std::ranges::copy(in[kMemory].values<int16_t>(), out[2].values<int16_t>().begin());
  Checkpoints checkpoints;
  for (int64_t row = 0; row < steps * batch; ++row) {
    int8_t* h = out[1].values<int8_t>().data() + row % batch * state;
    int16_t* c = out[2].values<int16_t>().data() + row % batch * cells;
    const Sequence sequence{*this, in, cells, h, c, out[3].values<int16_t>().data()};
    sequence.step(in[kX].values<int32_t>().data() + row * sums);
    std::copy_n(h, state, out[0].values<int8_t>().data() + row * state);
    checkpoints.after(sums * state);
  }
}

}  // namespace halfpixel
