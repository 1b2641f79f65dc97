// Paddle's rnn: layers of LSTM, GRU or plain cells, in one direction or both.
#include "formats/paddle/lowering.hpp"
#include "formats/paddle/rules.hpp"
#include "ops/concat.hpp"
#include "ops/matmul.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel::paddle {
namespace {

// WeightList has two matrices for each layer and direction, the input's and the state's, and then two biases for each.
ValueId rnn(NodeReader& n) {
  using enum Recurrent::Cell;
  constexpr Choice<Recurrent::Cell> kCells[] = {
      {"LSTM", kLstm}, {"GRU", kGru}, {"RNN_TANH", kPlain}, {"RNN_RELU", kPlain}};
  Builder& b = n.builder();
  n.ignore({"DropoutStateIn"});
  expect_inference(n.flag("is_test", true) || n.real("dropout_prob", 0) == 0);
  const Recurrent::Cell cell = n.choice("mode", kCells);
  const Unary candidate = n.string("mode") == "RNN_RELU" ? relu() : Unary{Unary::Kind::kTanh};
  const int64_t directions = n.flag("is_bidirec") ? 2 : 1;
  const ValueIds weights = n.inputs("WeightList");
  const ValueIds states = n.inputs("PreState");
  const int64_t passes = std::ssize(weights) / 4;
  if (std::ssize(weights) % (4 * directions) != 0 || passes / directions != n.integer("num_layers", 1)) {
    throw invalid("needs 4 weights for each layer and direction, got {} in all", weights.size());
  }
  if (states.size() != (cell == kLstm ? 2 : 1)) throw invalid("its cells do not have {} states", states.size());

  ValueId x = n.input("Input");
  ValueIds layer;
  std::vector<ValueIds> last_states(states.size());
  for (int64_t pass = 0; pass < passes; ++pass) {
    const auto first_state = [&](size_t i) {
      return i < states.size() ? squeeze(b, slice_axis(b, states[i], 0, pass, pass + 1), {0}) : kAbsent;
    };
    const ValueId product = b.add(MatMul{.transpose_b = true}, {x, weights[2 * pass]});
    const ValueId gates = binary(b, Binary::Kind::kAdd, product, weights[2 * (passes + pass)]);
    const ValueIds results =
        b.add_node(Recurrent{.cell = cell, .reverse = pass % directions == 1, .candidate = candidate},
                   {gates, transpose(b, weights[2 * pass + 1], {1, 0}), weights[2 * (passes + pass) + 1],
                    first_state(0), first_state(1), n.optional_input("SequenceLength")});
    for (size_t i = 0; i < states.size(); ++i) last_states[i].push_back(unsqueeze(b, results[1 + i], {0}));
    layer.push_back(results[0]);
    if (std::ssize(layer) < directions) continue;
    x = directions == 1 ? layer[0] : b.add(Concat{2}, layer);
    layer.clear();
  }
  ValueIds stacked;
  stacked.reserve(last_states.size());
  for (const ValueIds& state : last_states) stacked.push_back(b.add(Concat{0}, state));
  n.set_outputs("State", stacked);
  return x;
}

constexpr Rule kRules[] = {
    {"rnn", "rnn", "Input PreState WeightList SequenceLength DropoutStateIn", "Out DropoutState State Reserve", rnn},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return kRules; }

}  // namespace halfpixel::paddle
