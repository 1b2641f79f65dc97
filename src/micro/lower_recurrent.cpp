// LSTM and SVDF in integers.
#include <algorithm>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "micro/lowering.hpp"
#include "micro/packing.hpp"
#include "ops/integer_lstm.hpp"
#include "ops/integer_products.hpp"
#include "ops/integer_svdf.hpp"

namespace halfpixel::micro {
namespace {

// The lists of an LSTM's scratch space are whole vectors of so many int16.
constexpr int64_t kGateLanes = 8;

struct LstmProduct {
  const Tensor& matrix;  // [inputs, gates * cells]
  bool is_transposed;
  const Tensor* bias;
  int64_t zero_point;  // The vector's.
  int64_t gates;
};

// HpLstmProduct.
Fields product_fields(LayerBuilder& layer, std::string_view role, const LstmProduct& p) {
  const int64_t inputs = p.matrix.shape()[p.is_transposed ? 1 : 0];
  const int64_t outputs = p.matrix.shape()[p.is_transposed ? 0 : 1];
  const int64_t cells = outputs / p.gates;
  const std::span<const int8_t> stored = p.matrix.values<int8_t>();
  std::vector<int8_t> weights;
  std::vector<int32_t> biases;
  for (int64_t first = 0; first < outputs; first += cells) {
    const auto weight = [&](int64_t o, int64_t k) {
      return int64_t{stored[p.is_transposed ? (first + o) * inputs + k : k * outputs + first + o]};
    };
    pack_panels(layer.target, inputs, cells, weight, weights);
    for (int64_t o = 0; o < cells; ++o) {
      int64_t sum = p.bias != nullptr ? read_integer(*p.bias, first + o) : 0;
      for (int64_t k = 0; k < inputs; ++k) sum -= p.zero_point * weight(o, k);
      biases.push_back(static_cast<int32_t>(sum));
    }
    biases.resize(round_up(std::ssize(biases), kPanelChannels));
  }
  layer.may_read_past_the_end(vector_overrun(layer.target, inputs));
  Fields fields = Fields().set("weights", layer.array(text("{}_weights", role), weights));
  return fields.set("biases", layer.array(text("{}_biases", role), biases));
}

// Adds x as the first operand, and the fields that say what it is.
void read_lstm_input(LayerBuilder& layer, int64_t gates, int64_t rows, Fields& fields) {
  const Graph& graph = layer.graph;
  const Node* product = graph.producer(layer.node.inputs[IntegerLstm::kX]);
  if (product == nullptr || !is_left_to_lstm(graph, layer.storage(), *product)) {
    layer.read_in_step(IntegerLstm::kX, rows);
    fields.set("inputs", kWordBytes);  // Only the start of that vector matters.
    return;
  }
  const ValueId x = product->inputs[0];
  layer.read(layer.place(x), graph.type(x), rows, [](int64_t row) { return Interval{row, row + 1}; });
  const Tensor* zero = graph.constant(product->input(kInputZeroOperand));
  const LstmProduct input = {*graph.constant(product->inputs[1]), product->op.as<IntegerMatMul>()->matmul.transpose_b,
                             graph.constant(product->input(kBiasOperand)), zero != nullptr ? read_integer(*zero, 0) : 0,
                             gates};
  fields.set("inputs", graph.shape(x).back()).set("input", product_fields(layer, "input", input));
}

Fields cell_fields(const IntegerLstm& op) {
  std::vector<std::string> gates;
  for (int64_t i = 0; i < op.gates(); ++i) {
    const HpLstmGate& gate = op.gate(i);
    Fields fields = Fields().set("for_input", gate.for_input).set("for_state", gate.for_state);
    fields.set("for_peephole", gate.for_peephole).set("for_norm", gate.for_norm);
    gates.push_back(fields.set("flat_variance", gate.flat_variance).code());
  }
  Fields cell = Fields().set("memory_integer_bits", op.cell.memory_integer_bits);
  cell.set("memory_limit", op.cell.memory_limit).set("for_output", op.cell.for_output);
  cell.set("output_zero_point", op.cell.output_zero_point);
  return Fields().set("couples_gates", op.couples_gates).set("gates", text("{{{}}}", join(gates))).set("cell", cell);
}

Tensor sigmoid_table() {
  Tensor table(DType::kInt16, {UINT16_MAX + 1});
  const std::span<int16_t> entries = table.values<int16_t>();
  for (int32_t a = 1; a <= UINT16_MAX; ++a)
    entries[a] = static_cast<int16_t>(hp_twice_sigmoid_16(a, kHpGateIntegerBits));
  entries[0] = 1 << 13;  // Exactly 1.
  return table;
}

void lower_lstm(LayerBuilder& layer, const IntegerLstm& op) {
  using enum IntegerLstm::OperandIndex;
  const int64_t batch = layer.out.shape[1];
  const int64_t rows = layer.out.shape[0] * batch;
  const int64_t state = layer.out.shape[2];
  const int64_t cells = layer.in->shape(kMemory)[1];
  Fields fields = cell_fields(op).set("batch", batch).set("cells", cells).set("state", state);
  read_lstm_input(layer, op.gates(), rows, fields);
  if (!layer.target.computes_sigmoids) fields.set("sigmoids", layer.packed_table(sigmoid_table()));
  const Tensor& weights = *layer.constant(kWeights, "weights");
  fields.set("recurrence",
             product_fields(layer, "recurrence", {weights, false, nullptr, op.state_zero_point, op.gates()}));
  for (const auto& [operand, role] :
       {std::pair(kPeepholes, "peepholes"), {kNormWeights, "norm_weights"}, {kNormBias, "norm_biases"}}) {
    if (const Tensor* list = layer.constant(operand, "weights")) fields.set(role, layer.array(role, *list));
  }
  if (const Tensor* projection = layer.constant(kProjection, "weights")) {
    const Tensor* bias = layer.constant(kProjectionBias, "bias");
    fields.set("projection",
               product_fields(layer, "projection", {*projection, false, bias, op.cell.output_zero_point, 1}));
    fields.set("for_projection", op.for_projection).set("state_zero_point", op.state_zero_point);
    fields.set("low", op.projection_bounds.low - op.state_zero_point);
    fields.set("high", op.projection_bounds.high - op.state_zero_point);
  }

  for (const size_t operand : {kHidden, kMemory}) {
    layer.read(operand, batch, [batch](int64_t row) { return row < batch ? Interval{row, row + 1} : Interval{}; });
  }
  const int64_t scratch_bytes = 3 * int64_t{sizeof(int16_t)} * round_up(cells, kGateLanes);
  if (layer.update_in_place({{kHidden, 1}, {kMemory, 2}})) {
    layer.call("lstm", "HpLstm", fields, rows, scratch_bytes);
    return;
  }
  const int64_t hidden_offset = rows * state;
  const int64_t memory_offset = round_up(hidden_offset + batch * state, kWordBytes);
  layer.accumulate(memory_offset + 2 * batch * cells);
  fields.set("hidden_offset", hidden_offset).set("memory_offset", memory_offset);
  const Place all = layer.call("lstm", "HpLstm", fields, rows, scratch_bytes);
  layer.unpack(1, all, hidden_offset);
  layer.unpack(2, all, memory_offset);
}

void lower_svdf(LayerBuilder& layer, const IntegerSvdf& op) {
  using enum IntegerSvdf::OperandIndex;
  const Tensor& weights = *layer.constant(kWeights, "weights");
  const Tensor* bias = layer.constant(kBias, "bias");
  const TensorType& state = layer.in->type(kState);
  const int64_t batch = state.shape[0];
  const int64_t units = weights.shape()[1];

  layer.read_in_step(kX, batch);
  layer.read_in_step(kState, batch).may_be_overwritten = true;
  layer.write_output(1);
  Fields shift = Fields().set("filters", layer.in->shape(kX)[1]).set("length", state.shape[1]);
  const Place next = layer.call("svdf_shift", "HpSvdfShift", shift.set("multiplier", op.for_state), batch);

  layer.read(next, state, batch, [](int64_t row) { return Interval{row, row + 1}; });
  Fields fields = Fields().set("units", units).set("taps", weights.shape()[0]).set("zero_point", op.output_zero_point);
  fields.set("multiplier", op.for_output).set("weights", layer.array("weights", weights));
  fields.set("biases", layer.array("biases", bias != nullptr ? *bias : Tensor(DType::kInt32, {units})));
  layer.call("svdf", "HpSvdf", fields, batch);
}

}  // namespace

bool is_left_to_lstm(const Graph& graph, const Storage& storage, const Node& node) {
  const auto* op = node.op.as<IntegerMatMul>();
  const ValueId sums = node.outputs[0];
  if (op == nullptr || op->rescale || !storage.has_one_reader(sums)) return false;
  const GraphOperands in(graph, node.inputs);
  // A variable might have changed by the time that the LSTM runs.
  if (storage.place(node.inputs[0]).buffer == kNoBuffer || in->dtype(0) != DType::kInt8) return false;
  if (in->dtype(1) != DType::kInt8 || in->shape(1).size() != 2 || in->has(kWeightZeroOperand)) return false;
  if (!in->known(1) || !in->known(kBiasOperand) || !in->known(kInputZeroOperand)) return false;
  return std::ranges::any_of(graph.nodes, [sums](const Node& reader) {
    return reader.op.is<IntegerLstm>() && reader.inputs[IntegerLstm::kX] == sums;
  });
}

bool lower_recurrent(LayerBuilder& layer) {
  if (const auto* lstm = layer.node.op.as<IntegerLstm>()) {
    lower_lstm(layer, *lstm);
  } else if (const auto* svdf = layer.node.op.as<IntegerSvdf>()) {
    lower_svdf(layer, *svdf);
  } else {
    return false;
  }
  return true;
}

}  // namespace halfpixel::micro
