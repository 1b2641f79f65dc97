// Recurrent cells that compute in floats, with weights of float32 or int8.
#include "formats/tflite/cells.hpp"

#include "ops/matmul.hpp"
#include "ops/quantize_by_range.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel::tflite {
namespace {

struct Weights {
  Var values;  // [outputs, depth]
  Var scales;
};

Weights weights_at(const NodeReader& node, size_t i) {
  const Var values = required(node, i);
  node.expect_rank(i, 2, "weights");
  return {values, row_scales(node, i)};
}

// The square matrix that has these on its diagonal.
Var diagonal_matrix(Var diagonal) {
  const Var places = positions(diagonal, 0);
  return where(equal(places, places.with_trailing_axes(1)), diagonal, diagonal.number(0));
}

// One after the other. Without an input gate, it is 1 - sigmoid(f), which is sigmoid(-f).
class GateStacker {
 public:
  GateStacker(const NodeReader& node, const Pass& pass) : node_(node), couples_gates_(!node.var(pass.weights)) {}

  Var vectors(size_t first, size_t count, bool keeps_sign = false) const {
    std::vector<Var> gates;
    for (size_t gate = 0; gate < count; ++gate) {
      const Var own = required(node_, source(first, gate)).other(dequantized(node_, source(first, gate)));
      gates.push_back(keeps_sign ? own : with_sign(own, gate));
    }
    return join(gates);
  }

  Weights matrices(size_t first) const {
    std::vector<Var> values;
    std::vector<Var> scales;
    for (size_t gate = 0; gate < 4; ++gate) {
      const size_t i = source(first, gate);
      const Var stored = required(node_, i);
      const Weights own = stored.rank() == 1
                              ? Weights{diagonal_matrix(stored.other(dequantized(node_, i))), stored.other(kAbsent)}
                              : weights_at(node_, i);
      values.push_back(own.scales ? own.values : with_sign(own.values, gate));
      if (own.scales) scales.push_back(with_sign(own.scales, gate));
    }
    return {join(values), scales.empty() ? values[0].other(kAbsent) : join(scales)};
  }

 private:
  size_t source(size_t first, size_t gate) const { return first + (gate == 0 && couples_gates_ ? 1 : gate); }
  Var with_sign(Var x, size_t gate) const { return gate == 0 && couples_gates_ ? x.apply(Unary::Kind::kNeg) : x; }

  const NodeReader& node_;
  bool couples_gates_;
};

Var times(Var x, const Weights& weights, const Pass& pass) {
  return times_weights(x, weights.values, weights.scales, pass.asymmetric_inputs);
}

}  // namespace

Var required(const NodeReader& node, size_t i) {
  if (!node.var(i)) throw invalid("input {} is missing", i);
  return node.var(i);
}

Var state_for_batch(const NodeReader& node, size_t i, Var batch, Var units) {
  const Var state = node.var(i);
  if (!state) return batch.other(batch.builder->scalar(DType::kFloat32, 0)).expanded({batch, units});
  const Var rows = state.reshaped(std::vector{state.ints({-1}), units});
  const Var kept = batch * equal(rows.size(0), batch).as(DType::kInt64);
  const int32_t zero = node.is_quantized(i) ? node.quantization(i).zero_point : 0;
  return rows.sliced(0, state.ints({0}), kept).resized(0, batch, zero);
}

// A file may store a state under any shape of the right size, and a variable keeps its rank.
void keep_state(const NodeReader& node, size_t i, Var after) {
  const Var before = node.var(i);
  if (!before) return;
  Shape sizes = Shape::filled(before.rank(), 1);
  if (!sizes.empty()) sizes.back() = -1;
  node.remember(i, (before.rank() == 2 ? after : after.reshaped(sizes)).id);
}

Var times_weights(Var x, Var weights, Var scales, bool asymmetric_inputs) {
  const MatMul product = {.transpose_b = true};
  if (!scales) return x.apply(product, {weights});
  const std::vector<Var> quantized = x.results(QuantizeByRange{-1, !asymmetric_inputs});
  return quantized[0].apply(product, {weights.as(DType::kFloat32)}) * (scales * quantized[1]);
}

Var row_scales(const NodeReader& node, size_t i) {
  const Var weights = node.var(i);
  if (!node.is_quantized(i)) return weights.other(kAbsent);
  const Quantization stored = node.quantization(i);
  if (stored.dtype != DType::kInt8 || stored.zero_point != 0)
    throw unsupported("the weights of input {} must be float, or int8 with a zero point of 0", i);
  return weights.other(node.builder().scalar(DType::kFloat32, stored.scale)).expanded({weights.size(0)});
}

Unary cell_function(schema::Activation activation) {
  return activation == schema::Activation::TANH ? Unary{Unary::Kind::kTanh} : clamp_of(activation);
}

Var float_lstm(const NodeReader& node, const Pass& pass, Var x, Var second_x) {
  const GateStacker stack(node, pass);
  const Var absent = x.other(kAbsent);
  Var sums = times(x, stack.matrices(pass.weights + kInputWeights), pass);
  if (second_x) sums = sums + times(second_x, stack.matrices(pass.second_weights), pass);
  const Weights recalling = stack.matrices(pass.weights + kStateWeights);
  const size_t peepholes = pass.weights + kPeepholeWeights;
  const size_t norms = pass.weights + kNormWeights;
  const size_t projecting = pass.weights + kProjectionWeights;
  const bool is_one_way = norms == pass.state + 2;
  const bool normalizes = is_one_way && node.var(norms + 1);
  const Weights projection = node.var(projecting) ? weights_at(node, projecting) : Weights{absent, absent};
  const auto limit = [](float given) { return given > 0 ? given : Recurrent::kNoLimit; };
  const Recurrent op{.cell = Recurrent::Cell::kLstm,
                     .reverse = pass.reverse,
                     .candidate = cell_function(pass.activation),
                     .output = cell_function(pass.activation),
                     .memory_limit = limit(pass.memory_limit),
                     .projection_limit = limit(pass.projection_limit),
                     .symmetric = !pass.asymmetric_inputs};
  const std::vector<Var> results =
      sums.results(op, {recalling.values.moved(0, 1), stack.vectors(pass.weights + kGateBiases, 4),
                        state_for_batch(node, pass.state, x.size(1), recalling.values.size(1)),
                        state_for_batch(node, pass.state + 1, x.size(1), recalling.values.size(0) / 4), absent,
                        node.var(peepholes + 2) ? stack.vectors(peepholes, 3).reshaped({3, -1}) : absent,
                        recalling.scales, normalizes ? stack.vectors(norms, 4, /*keeps_sign=*/true) : absent,
                        projection.values ? projection.values.moved(0, 1) : absent,
                        projection.values ? node.var(pass.weights + kProjectionBiases) : absent, projection.scales});
  keep_state(node, pass.state, results[1]);
  keep_state(node, pass.state + 1, results[2]);
  return results[0];
}

// The operands are the input's weights, the state's, and a bias.
Var plain_cells(const NodeReader& node, const Pass& pass, Var x, Var second_x) {
  const Var absent = x.other(kAbsent);
  Var sums = times(x, weights_at(node, pass.weights), pass);
  if (second_x) sums = sums + times(second_x, weights_at(node, pass.second_weights), pass);
  const Weights recalling = weights_at(node, pass.weights + 1);
  const Recurrent op{.cell = Recurrent::Cell::kPlain,
                     .reverse = pass.reverse,
                     .candidate = cell_function(pass.activation),
                     .symmetric = !pass.asymmetric_inputs};
  const std::vector<Var> results =
      sums.results(op, {recalling.values.moved(0, 1), required(node, pass.weights + 2),
                        state_for_batch(node, pass.state, x.size(1), recalling.values.size(1)), absent, absent, absent,
                        recalling.scales});
  keep_state(node, pass.state, results[1]);
  return results[0];
}

}  // namespace halfpixel::tflite
