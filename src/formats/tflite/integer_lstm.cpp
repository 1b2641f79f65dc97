// The LSTM of a fully quantised model: int8 values and weights, with gates and a cell state of 16 bits.
#include "ops/integer_lstm.hpp"

#include <cmath>

#include "formats/tflite/cells.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::tflite {
namespace {

// The operator lists these tensors for their scales alone: the four gates before layer normalisation, and h before
// a projection.
constexpr size_t kIntermediates = 5;
constexpr float kGateScale = 0x1p-12F;

// Where each of IntegerLstm's gates is in the file's lists.
constexpr size_t kPlaces[] = {1, 2, 3, 0};
constexpr size_t kCandidatePlace = 2;

// The multipliers are rounded to float32 wherever LiteRT's are.
class IntegerLstmReader {
 public:
  IntegerLstmReader(const NodeReader& node, const Pass& pass)
      : node_(node),
        pass_(pass),
        x_(node.quantization(pass.x)),
        state_(quantization(pass.state)),
        memory_(quantization(pass.state + 1)),
        gates_(has(kInputWeights) ? 4 : 3) {}

  Var read(Var x) const {
    const Var absent = x.other(kAbsent);
    const Var bias = stacked(kGateBiases);
    const Var sums = x.apply(IntegerMatMul{{.transpose_b = true}, std::nullopt},
                             {stacked(kInputWeights), normalizes() ? absent : bias, x.number(x_.zero_point)});
    const Var weights = stacked(kStateWeights);
    const Var cells = weights.size(0) / static_cast<double>(gates_);
    const std::vector<Var> results = sums.results(
        attributes(),
        {weights.moved(0, 1), state_for_batch(node_, pass_.state, x.size(1), weights.size(1)),
         state_for_batch(node_, pass_.state + 1, x.size(1), cells),
         has_peepholes() ? peepholes(cells, weights.size(1)) : absent, normalizes() ? stacked(kNormWeights) : absent,
         normalizes() ? bias : absent, projects() ? own(kProjectionWeights).moved(0, 1) : absent,
         projects() && has(kProjectionBiases) ? own(kProjectionBiases) : absent});
    keep_state(node_, pass_.state, results[1]);
    keep_state(node_, pass_.state + 1, results[2]);
    return results[0];
  }

 private:
  bool has(size_t operand) const { return node_.input(pass_.weights + operand) != kAbsent; }
  bool has_peepholes() const { return has(kPeepholeWeights + 2); }
  bool normalizes() const { return has(kNormWeights + 1); }
  bool projects() const { return has(kProjectionWeights); }
  Var own(size_t operand) const { return required(node_, pass_.weights + operand); }
  float scale(size_t operand) const { return quantization(pass_.weights + operand).scale; }
  static size_t peephole_at(size_t place) { return kPeepholeWeights + std::min(place, kCandidatePlace); }

  Quantization quantization(size_t i) const {
    required(node_, i);
    return node_.quantization(i);
  }

  Var stacked(size_t first) const {
    std::vector<Var> parts(gates_, own(first + 1));
    for (size_t gate = 0; gate < gates_; ++gate) parts[gate] = own(first + kPlaces[gate]);
    return join(parts);
  }

  // Under a projection, LiteRT gives peepholes to only as many cells as h has elements.
  Var peepholes(Var cells, Var state) const {
    std::vector<Var> parts(gates_, cells);
    for (size_t gate = 0; gate < gates_; ++gate) {
      const Var kept = kPlaces[gate] == kCandidatePlace ? cells.ints({0}) : state;
      parts[gate] = own(peephole_at(kPlaces[gate])).sliced(0, cells.ints({0}), kept).resized(0, cells);
    }
    return join(parts);
  }

  HpLstmGate gate(size_t place) const {
    const float sum_scale = normalizes() ? node_.intermediate_quantization(place).scale : kGateScale;
    HpLstmGate gate = {};
    gate.for_input = split_multiplier(scale(kInputWeights + place) * x_.scale / sum_scale);
    gate.for_state = split_multiplier(scale(kStateWeights + place) * state_.scale / sum_scale);
    if (has_peepholes() && place != kCandidatePlace)
      gate.for_peephole = split_multiplier(std::ldexp(scale(peephole_at(place)), memory_exponent()) / sum_scale);
    if (!normalizes()) return gate;
    const float norm_scale = scale(kNormWeights + place);
    gate.for_norm = split_multiplier(norm_scale / kGateScale);
    gate.flat_variance = static_cast<int32_t>(std::clamp(10000 * norm_scale, 1.0F, 0x1p30F));
    return gate;
  }

  int32_t memory_exponent() const {
    const std::optional<int32_t> exponent = power_of_two(memory_.scale);
    if (!exponent) throw invalid("the cell state's scale must be a power of two, got {}", memory_.scale);
    return *exponent;
  }

  // In steps, or 0 for none.
  static int32_t limit_in_steps(float limit, float step, int32_t most) {
    return limit > 0 ? static_cast<int32_t>(std::min(limit / step, static_cast<float>(most))) : 0;
  }

  IntegerLstm attributes() const {
    const Quantization shown = node_.intermediate_quantization(kIntermediates - 1);
    const int32_t memory_limit = limit_in_steps(pass_.memory_limit, memory_.scale, INT16_MAX);
    IntegerLstm op = {.forget = gate(kPlaces[IntegerLstm::kForget]),
                      .candidate = gate(kPlaces[IntegerLstm::kCandidate]),
                      .output = gate(kPlaces[IntegerLstm::kOutput]),
                      .couples_gates = gates_ == 3,
                      .cell = {.memory_integer_bits = 15 + memory_exponent(),
                               .memory_limit = memory_limit > 0 ? memory_limit : -INT16_MIN,
                               .for_output = split_multiplier(0x1p-30F / shown.scale),
                               .output_zero_point = projects() ? -shown.zero_point : shown.zero_point},
                      .state_zero_point = state_.zero_point};
    if (!op.couples_gates) op.input = gate(kPlaces[IntegerLstm::kInput]);
    if (!projects()) return op;
    op.for_projection = split_multiplier(scale(kProjectionWeights) * shown.scale / state_.scale);
    const int32_t limit = limit_in_steps(pass_.projection_limit, node_.output_quantization().scale, INT8_MAX);
    if (limit > 0) op.projection_bounds = {-limit, limit};
    return op;
  }

  const NodeReader& node_;
  const Pass& pass_;
  Quantization x_;
  Quantization state_;
  Quantization memory_;
  size_t gates_;
};

}  // namespace

// As in LiteRT, its function is tanh whatever the options say.
Var integer_lstm(const NodeReader& node, const Pass& pass, Var x) {
  if (x.dtype() != DType::kInt8) throw unsupported("a quantised input must be int8, got {}", x.dtype());
  const size_t intermediates = length(node.stored().intermediates());
  if (intermediates != kIntermediates) {
    throw unsupported("needs the {} intermediate tensors of 16-bit gates, got {}", kIntermediates, intermediates)
        .remedy("quantise the model again with a current converter");
  }
  return IntegerLstmReader(node, pass).read(x);
}

}  // namespace halfpixel::tflite
