// What the rules for recurrent layers share.
#pragma once

#include <span>
#include <vector>

#include "formats/tflite/rules.hpp"

namespace halfpixel::tflite {

// Where one direction's operands are among an operator's inputs, and what its options say.
struct Pass {
  size_t weights = 1;  // The first of them.
  size_t state;        // h. An LSTM's c comes next.
  size_t x = 0;
  size_t second_x = SIZE_MAX;  // Another input, which has weights of its own.
  size_t second_weights = SIZE_MAX;
  bool reverse = false;
  bool time_major = true;
  schema::Activation activation = schema::Activation::NONE;
  bool asymmetric_inputs = false;
  float memory_limit = 0;  // 0 stands for none.
  float projection_limit = 0;
};

// An LSTM's operands, counted from Pass::weights. Each list has the gates in the order input, forget, candidate and
// output, but the candidate has no peephole. Only an LSTM of one direction has the last list.
enum LstmOperand : size_t {
  kInputWeights = 0,
  kStateWeights = 4,
  kPeepholeWeights = 8,
  kGateBiases = 11,
  kProjectionWeights = 15,
  kProjectionBiases = 16,
  kNormWeights = 19
};

// Throws Error if it is absent.
Var required(const NodeReader& node, size_t i);

// The state that input i holds, as [batch, units]. A state that was left by a batch of another size belongs to other
// sequences, so these start from zeros.
Var state_for_batch(const NodeReader& node, size_t i, Var batch, Var units);
void keep_state(const NodeReader& node, size_t i, Var after);

// x [..., depth] times the weights [outputs, depth]. With `scales` they are int8, and x is quantised row by row.
Var times_weights(Var x, Var weights, Var scales, bool asymmetric_inputs);
// One for each row of input i, or none if it is not quantised.
Var row_scales(const NodeReader& node, size_t i);

Unary cell_function(schema::Activation activation);

// Each gives h for every step of x [T, N, depth].
Var float_lstm(const NodeReader& node, const Pass& pass, Var x, Var second_x);
Var integer_lstm(const NodeReader& node, const Pass& pass, Var x);
Var plain_cells(const NodeReader& node, const Pass& pass, Var x, Var second_x);

Results svdf(const NodeReader& node);

}  // namespace halfpixel::tflite
