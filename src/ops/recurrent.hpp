#pragma once

#include <limits>
#include <span>
#include <vector>

#include "ops/unary.hpp"

namespace halfpixel {

// One pass of a recurrent cell with G gates over T steps. The input's share of the gates comes as a product already.
// There are H cells, and the state h has P elements, which is H unless there is a projection.
//
// (x [T, N, G*H], weights [P, G*H], bias [G*H], h [N, P], c [N, H] for an LSTM, and optionally: lengths [N]; an LSTM's
//  peepholes [3, H]; scales of the weights [G*H]; an LSTM's scales of layer normalisation [4*H]; an LSTM's projection
//  [H, P], its bias [P] and its scales [P])
//   -> (each step's h [T, N, P], the last h, the last c, working space)
//
// Below, s = h * weights + bias. Past a sequence's length its output is 0 and its state stays as it is.
//
// A matrix that has scales is int8, and each row that it multiplies is first rounded as QuantizeByRange does.
struct Recurrent {
  enum class Cell {
    // i, f, g, o = x + s; c = gate(f) * c + gate(i) * candidate(g); h = gate(o) * output(c)
    // Peepholes add their multiples of the old c to i and f, and of the new c to o. Layer normalisation comes next,
    // over each gate, and the bias is then added after it. A projection multiplies h, last of all.
    kLstm,
    // r, z = gate(x + s) on the first two gates; h = z * h + (1 - z) * candidate(x + r * s) on the third.
    kGru,
    kPlain,  // h = candidate(x + s)
  };
  enum OperandIndex : size_t {
    kX,
    kWeights,
    kBias,
    kHidden,
    kMemory,
    kLengths,
    kPeepholes,
    kWeightScales,
    kNormScales,
    kProjection,
    kProjectionBias,
    kProjectionScales
  };
  static constexpr float kNoLimit = std::numeric_limits<float>::infinity();
  static constexpr float kNormEpsilon = 1e-8F;

  Cell cell;
  bool reverse = false;  // From the last step to the first.
  Unary gate = {Unary::Kind::kSigmoid};
  Unary candidate = {Unary::Kind::kTanh};
  Unary output = {Unary::Kind::kTanh};
  float input_limit = kNoLimit;       // On the magnitude of what `gate` and `candidate` are given.
  float memory_limit = kNoLimit;      // And on that of c.
  bool couples_gates = false;         // An LSTM's gate(f) is 1 - gate(i).
  bool resets_first = false;          // A GRU's r multiplies h before the third gate's weights do, rather than s.
  bool clears_empty = false;          // A sequence of no steps ends in a state of zeros, rather than its first.
  float projection_limit = kNoLimit;  // On the magnitude of a projected h.
  bool symmetric = false;             // As in QuantizeByRange.
  int32_t weight_zero_point = 0;      // Of int8 matrices.

  static std::string_view name() { return "Recurrent"; }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out) const;
  static int64_t multiply_adds(const Operands& in, const Shape& out) {
    if (!out.is_static()) return 0;
    return out.element_count() * (in.shape(kWeights)[1] + (in.has(kProjection) ? in.shape(kProjection)[0] : 0));
  }

  int64_t gates() const { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }
  bool has_usual_functions() const;
  // It has no limits, and neither of the variations.
  bool is_simple() const {
    return input_limit == kNoLimit && memory_limit == kNoLimit && !couples_gates && !resets_first;
  }
};

// T, N, H, P and G*H, by the first two operands of a recurrent operator. Throws Error if their ranks are wrong.
struct RecurrentSizes {
  int64_t steps;
  int64_t batch;
  int64_t cells;
  int64_t state;
  int64_t sums;
};
RecurrentSizes recurrent_sizes(const Operands& in, int64_t gates, bool projects);
// Throws Error unless the operand is absent, or could have this type.
void expect_operand(const Operands& in, size_t i, const TensorType& expected);

}  // namespace halfpixel
