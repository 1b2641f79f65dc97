// RNN, GRU and LSTM. (x, input weights, state weights, optional biases, lengths, h, and an LSTM's c and peepholes)
// ONNX Runtime's DynamicQuantizeLSTM has transposed 8-bit weights, and then a scale and a zero point for each matrix.
#include <algorithm>
#include <cctype>

#include "formats/onnx/quantized.hpp"
#include "formats/onnx/rules.hpp"
#include "ops/gather.hpp"
#include "ops/integer_products.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel::onnx {
namespace {

using Cell = Recurrent::Cell;

// The functions that a node lists, in order. Each that has parameters takes the next of activation_alpha and
// activation_beta.
std::vector<Unary> read_functions(NodeReader& n) {
  using enum Unary::Kind;
  struct Function {
    std::string_view name;
    Unary with_defaults;
    int parameters = 0;
  };
  const Function known[] = {{"relu", relu()},
                            {"tanh", {kTanh}},
                            {"sigmoid", {kSigmoid}},
                            {"softplus", {kSoftplus}},
                            {"leakyrelu", {kLeakyRelu, 0.01F}, 1},
                            {"elu", {kElu, 1}, 1},
                            {"hardsigmoid", {kHardSigmoid, 0.2F, 0.5F}, 2}};
  auto alphas = n.has("activation_alpha") ? n.reals("activation_alpha") : std::span<const float>();
  auto betas = n.has("activation_beta") ? n.reals("activation_beta") : std::span<const float>();
  const auto take = [](std::span<const float>& list, float& parameter) {
    if (list.empty()) return;
    parameter = list.front();
    list = list.subspan(1);
  };
  std::vector<Unary> functions;
  for (const std::string_view name :
       n.has("activations") ? n.strings("activations") : std::span<const std::string_view>()) {
    const auto* found = std::ranges::find_if(known, [&](const Function& function) {
      return std::ranges::equal(name, function.name, [](unsigned char a, char b) { return std::tolower(a) == b; });
    });
    if (found == std::end(known)) throw unsupported("the activation {} is not supported", quote(name));
    Unary& function = functions.emplace_back(found->with_defaults);
    if (found->parameters > 0) take(alphas, function.alpha);
    if (found->parameters > 1) take(betas, function.beta);
  }
  return functions;
}

Recurrent read_cell(NodeReader& n, Cell cell, int64_t direction) {
  Recurrent op{cell};
  op.clears_empty = true;  // As in ONNX Runtime. The definition is silent.
  op.input_limit = n.real("clip", Recurrent::kNoLimit);
  op.couples_gates = cell == Cell::kLstm && n.flag("input_forget");
  op.resets_first = cell == Cell::kGru && !n.flag("linear_before_reset");
  const std::vector<Unary> functions = read_functions(n);
  if (functions.empty()) return op;
  std::vector<Unary*> roles = {&op.candidate};
  if (cell != Cell::kPlain) roles.insert(roles.begin(), &op.gate);
  if (cell == Cell::kLstm) roles.push_back(&op.output);
  if (functions.size() < (direction + 1) * roles.size()) throw invalid("lists too few activations");
  for (size_t i = 0; i < roles.size(); ++i) *roles[i] = functions[direction * roles.size() + i];
  return op;
}

// ONNX's gates are i, o, f, g and z, r, h. `stacked` has them along its first axis.
Var in_our_order(Var stacked, Cell cell) {
  if (cell == Cell::kPlain) return stacked;
  const Var order = stacked.ints(cell == Cell::kLstm ? Shape{0, 2, 3, 1} : Shape{1, 0, 2});
  return stacked.reshaped({order.shape()[0], -1}).apply(Gather{0}, {order}).reshaped_like(stacked);
}

// One direction's matrix [G*H, depth], which if it is quantised has a scale for each row and one zero point.
struct Weights {
  Var values;
  Var scales;
  Var zero_point;
};

Weights read_weights(NodeReader& n, size_t i, Cell cell, int64_t direction, bool is_quantized) {
  const Var stored = n.var(i).at(0, direction);
  if (!is_quantized) return {in_our_order(stored, cell), stored.other(kAbsent), stored.other(kAbsent)};
  if (!is_byte(stored.dtype())) throw invalid("the weights must be int8 or uint8, got {}", stored.dtype());
  const size_t scales = 6 + 2 * i;
  const Var zero_points = n.var(scales + 1).at(0, direction).reshaped({-1}).as(DType::kInt64);
  const auto extreme = [&](Reduce::Kind kind) {
    return constant_int(n.builder(), zero_points.reduced(kind, {0}).id, "zero point of the weights");
  };
  const int64_t zero_point = extreme(Reduce::Kind::kMin);
  if (zero_point != extreme(Reduce::Kind::kMax))
    throw invalid("the weights must have one zero point for each direction");
  check_zero_point(zero_point, stored.dtype());
  return {in_our_order(stored.moved(0, 1), cell),
          in_our_order(n.var(scales).at(0, direction).expanded({stored.size(1)}), cell),
          stored.number(static_cast<double>(zero_point))};
}

// All of x is quantised by one range.
Var times(Var x, const Weights& weights) {
  const MatMul product = {.transpose_b = true};
  if (!weights.scales) return x.apply(product, {weights.values});
  const auto [integers, parameters] = quantize_dynamically(*x.builder, x.id);
  const Var sums =
      x.other(integers).apply(IntegerMatMul{product, std::nullopt},
                              {weights.values, x.other(kAbsent), x.other(parameters.zero_point), weights.zero_point});
  return sums.as(DType::kFloat32) * (x.other(parameters.scale) * weights.scales);
}

// The same steps about a zero point that is 128 lower, if they are unsigned.
Var as_int8(Var bytes) {
  return bytes.dtype() == DType::kUint8 ? (bytes.as(DType::kInt32) + INT8_MIN).as(DType::kInt8) : bytes;
}

// One direction over x [T, N, I].
std::vector<Var> pass(NodeReader& n, Var x, Recurrent op, int64_t direction, bool is_batch_first, bool is_quantized) {
  const auto own = [&](size_t i) { return n.var(i).at(0, direction); };
  const Weights recalling = read_weights(n, 2, op.cell, direction, is_quantized);
  const Var weights = (is_quantized ? as_int8(recalling.values) : recalling.values).moved(0, 1);
  if (is_quantized) op.weight_zero_point = n.builder().value(as_int8(recalling.zero_point).id).values<int8_t>()[0];
  const Var biases =
      n.optional_var(3) ? own(3).reshaped({2, -1}) : x.number(0).expanded({x.ints({2}), weights.size(1)});
  const Var sums =
      times(x, read_weights(n, 1, op.cell, direction, is_quantized)) + in_our_order(biases.at(0, 0), op.cell);
  const auto state = [&](size_t i) {
    if (!n.optional_var(i)) return x.number(0).expanded({x.size(1), weights.size(0)});
    return n.var(i).at(is_batch_first ? 1 : 0, direction);
  };
  const bool is_lstm = op.cell == Cell::kLstm;
  const Var absent = x.other(kAbsent);
  const Var peepholes =
      is_lstm && n.optional_var(7) ? own(7).reshaped({3, -1}).apply(Gather{0}, {x.ints({0, 2, 1})}) : absent;
  return sums.results(op, {weights, in_our_order(biases.at(0, 1), op.cell), state(5), is_lstm ? state(6) : absent,
                           n.optional_var(4), peepholes, recalling.scales});
}

ValueId recurrent(NodeReader& n, Cell cell, bool is_quantized = false) {
  enum class Direction { kForward, kReverse, kBoth };
  constexpr Choice<Direction> kDirections[] = {
      {"forward", Direction::kForward}, {"reverse", Direction::kReverse}, {"bidirectional", Direction::kBoth}};
  const Direction direction = n.choice("direction", kDirections);
  const int64_t passes = direction == Direction::kBoth ? 2 : 1;
  const bool is_batch_first = n.flag("layout");
  n.ignore("hidden_size");  // The weights say it.
  for (size_t i = 0; i < 3; ++i) expect_rank(n.builder(), n.input(i), i == 0 ? "the input" : "the weights", 3, 3);
  const Var x = is_batch_first ? n.var(0).moved(1, 0) : n.var(0);
  std::vector<Var> results[3];
  for (int64_t i = 0; i < passes; ++i) {
    Recurrent op = read_cell(n, cell, i);
    op.reverse = i == 1 || direction == Direction::kReverse;
    const std::vector<Var> made = pass(n, x, op, i, is_batch_first, is_quantized);
    for (size_t j = 0; j < 3; ++j) results[j].push_back(made[j].unsqueezed({-3}));
  }
  ValueIds outputs;
  for (size_t j = 0; j < (cell == Cell::kLstm ? 3U : 2U); ++j) {
    const Var y = join(results[j], -3);
    outputs.push_back((is_batch_first ? y.moved(-2, 0) : y).id);
  }
  return n.set_outputs(outputs);
}

constexpr Rule kRules[] = {
    {"DynamicQuantizeLSTM", 1, [](NodeReader& n) { return recurrent(n, Cell::kLstm, true); }, kMicrosoft},
    {"GRU", 7, [](NodeReader& n) { return recurrent(n, Cell::kGru); }},
    {"LSTM", 7, [](NodeReader& n) { return recurrent(n, Cell::kLstm); }},
    {"RNN", 7, [](NodeReader& n) { return recurrent(n, Cell::kPlain); }},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return kRules; }

}  // namespace halfpixel::onnx
