#pragma once

#include <span>
#include <vector>

#include "arith/lstm.h"
#include "ops/op.hpp"
#include "ops/quantization.hpp"

namespace halfpixel {

// One pass of the LSTM cell of arith/lstm.h over T steps. As for Recurrent, the input's share of the gates comes as a
// product already. There are H cells, and the state has P elements, which is H unless there is a projection.
//
// (int32 x [T, N, G*H], int8 weights [P, G*H], int8 h [N, P], int16 c [N, H], and optionally: int16 peepholes [G*H];
//  int16 weights and int32 biases of layer normalisation, both [G*H]; an int8 projection [H, P] and its int32 bias [P])
//   -> (each step's h [T, N, P], the last h, the last c, working space)
struct IntegerLstm {
  enum OperandIndex : size_t {
    kX,
    kWeights,
    kHidden,
    kMemory,
    kPeepholes,
    kNormWeights,
    kNormBias,
    kProjection,
    kProjectionBias
  };
  // The order of the gates in each operand.
  enum GateIndex { kForget, kCandidate, kOutput, kInput };

  HpLstmGate forget = {};
  HpLstmGate candidate = {};
  HpLstmGate output = {};
  HpLstmGate input = {};
  bool couples_gates = false;  // The input gate is 1 - the forget gate, and G is 3.
  HpLstmCell cell = {};
  int32_t state_zero_point = 0;
  HpMultiplier for_projection = {};
  Bounds projection_bounds = {INT8_MIN, INT8_MAX};

  static std::string_view name() { return "Recurrent"; }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out) const;
  static int64_t multiply_adds(const Operands& in, const Shape& out) {
    if (!out.is_static()) return 0;
    return out.element_count() * (in.shape(kWeights)[1] + (in.has(kProjection) ? in.shape(kProjection)[0] : 0));
  }

  int64_t gates() const { return couples_gates ? 3 : 4; }
  const HpLstmGate& gate(int64_t index) const {
    const HpLstmGate* const all[] = {&forget, &candidate, &output, &input};
    return *all[index];
  }
};

}  // namespace halfpixel
