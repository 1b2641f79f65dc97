// Recurrent layers: of one step, of sequences, and of sequences in both directions.
#include "formats/tflite/cells.hpp"

namespace halfpixel::tflite {
namespace {

using Cells = Var (*)(const NodeReader& node, const Pass& pass, Var x, Var second_x);

Var lstm_cells(const NodeReader& node, const Pass& pass, Var x, Var second_x) {
  return node.is_quantized(pass.x) ? integer_lstm(node, pass, x) : float_lstm(node, pass, x, second_x);
}

Var over_sequence(const NodeReader& node, Cells cells, const Pass& pass) {
  const auto time_first = [&](size_t i) {
    if (!node.var(i)) return node.var(i);
    node.expect_rank(i, 3, "input");
    return pass.time_major ? node.var(i) : node.var(i).moved(1, 0);
  };
  const Var y = cells(node, pass, time_first(pass.x), time_first(pass.second_x));
  return pass.time_major ? y : y.moved(1, 0);
}

Results one_step(const NodeReader& node, Cells cells, const Pass& pass) {
  node.expect_rank(0, 2, "input");
  return {cells(node, pass, node.var(0).unsqueezed({0}), node.var(SIZE_MAX)).squeezed({0}).id};
}

template <class Options>
Pass plain_pass(const Options& options) {
  Pass pass = {.state = 4, .activation = options.activation(), .asymmetric_inputs = options.asymmetric_inputs()};
  if constexpr (requires { options.time_major(); }) pass.time_major = options.time_major();
  return pass;
}

template <class Options>
Pass lstm_pass(const Options& options) {
  Pass pass = plain_pass(options);
  pass.state = 18;
  pass.memory_limit = options.memory_limit();
  pass.projection_limit = options.projection_limit();
  return pass;
}

// Where a bidirectional layer has the operands of each direction. If its other input has no weights, then the backward
// direction reads that in place of the first.
struct Directions {
  size_t backward_weights;
  size_t states[2];
  size_t other_x;
  size_t other_weights[2];
  size_t needed_weights;  // One of the forward direction's for the other input, that is never optional.
};

Results both_ways(const NodeReader& node, Cells cells, Pass pass, const Directions& places, bool merges_outputs) {
  std::vector<Var> outputs;
  for (const size_t direction : {0, 1}) {
    pass.reverse = direction == 1;
    pass.state = places.states[direction];
    if (pass.reverse) pass.weights = places.backward_weights;
    if (node.var(places.needed_weights)) {
      pass.second_x = places.other_x;
      pass.second_weights = places.other_weights[direction];
    } else if (pass.reverse && node.var(places.other_x)) {
      pass.x = places.other_x;
    }
    outputs.push_back(over_sequence(node, cells, pass));
  }
  return merges_outputs ? Results{join(outputs, 2).id} : Results{outputs[0].id, outputs[1].id};
}

Results lstm(const NodeReader& node) {
  const auto& options = node.options<schema::LstmOptions>();
  if (options.is_basic()) {
    throw unsupported("the basic kernel, with all its weights in one matrix, is not supported")
        .remedy("convert the model again with a current converter");
  }
  return one_step(node, lstm_cells, lstm_pass(options));
}

Results sequence_lstm(const NodeReader& node) {
  return {over_sequence(node, lstm_cells, lstm_pass(node.options<schema::SequenceLstmOptions>())).id};
}

Results bidirectional_lstm(const NodeReader& node) {
  const auto& options = node.options<schema::BidirectionalLstmOptions>();
  return both_ways(node, float_lstm, lstm_pass(options), {18, {35, 37}, 39, {40, 44}, 41}, options.merges_outputs());
}

Results rnn(const NodeReader& node) {
  return one_step(node, plain_cells, plain_pass(node.options<schema::RnnOptions>()));
}

Results sequence_rnn(const NodeReader& node) {
  return {over_sequence(node, plain_cells, plain_pass(node.options<schema::SequenceRnnOptions>())).id};
}

Results bidirectional_rnn(const NodeReader& node) {
  const auto& options = node.options<schema::BidirectionalRnnOptions>();
  return both_ways(node, plain_cells, plain_pass(options), {5, {4, 8}, 9, {10, 11}, 10}, options.merges_outputs());
}

using enum schema::Builtin;
constexpr Rule kRules[] = {
    {BIDIRECTIONAL_SEQUENCE_LSTM, {1, 47}, bidirectional_lstm},
    {BIDIRECTIONAL_SEQUENCE_RNN, {9, 3}, bidirectional_rnn},
    {LSTM, {1, 23}, lstm},
    {RNN, {5}, rnn},
    {SVDF, {3, 2}, svdf},
    {UNIDIRECTIONAL_SEQUENCE_LSTM, {1, 23}, sequence_lstm},
    {UNIDIRECTIONAL_SEQUENCE_RNN, {5}, sequence_rnn},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return kRules; }

}  // namespace halfpixel::tflite
