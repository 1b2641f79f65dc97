#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "backends/cpu/cpu.hpp"
#include "ops/fourier.hpp"
#include "ops/integer_lstm.hpp"
#include "ops/integer_svdf.hpp"
#include "ops/recurrent.hpp"
#include "support/backends.hpp"
#include "support/random_integers.hpp"

namespace halfpixel::test {
namespace {

using enum Unary::Kind;

ValueId fed(RandomGraph& g, Tensor values) { return g.input(type_of(g.inputs.emplace_back(std::move(values)))); }

std::vector<ValueId> without_working_space(const ValueIds& results) { return {results.begin(), results.end() - 1}; }

// There are seldom more sequences than one block holds.
Shape steps_and_batch(RandomGraph& g) { return {g.between(1, 4), g.one_in(30) ? 53 : g.pick({1, 1, 2, 3, 7})}; }

Recurrent random_cell(RandomGraph& g) {
  using enum Recurrent::Cell;
  Recurrent op{.cell = g.pick({kLstm, kLstm, kGru, kPlain}), .reverse = g.one_in(2), .clears_empty = g.one_in(2)};
  op.couples_gates = op.cell == kLstm && g.one_in(4);
  op.resets_first = op.cell == kGru && g.one_in(2);
  for (float* limit : {&op.input_limit, &op.memory_limit, &op.projection_limit}) {
    if (g.one_in(4)) *limit = 0.7F;
  }
  for (Unary* function : {&op.gate, &op.candidate, &op.output}) {
    if (!g.one_in(5)) continue;
    *function = g.pick<Unary>(
        {{kTanh}, {kSigmoid}, {kSoftplus}, {kElu, 0.8F}, {kLeakyRelu, 0.1F}, {kHardSigmoid, 0.2F, 0.5F}, relu()});
  }
  return op;
}

// With `multiplies_once`, only the state that it is given is multiplied.
std::vector<ValueId> random_recurrent(RandomGraph& g, bool has_bytes, bool multiplies_once = false) {
  using enum Recurrent::OperandIndex;
  Recurrent op = random_cell(g);
  const bool is_lstm = op.cell == Recurrent::Cell::kLstm;
  const bool projects = is_lstm && !multiplies_once && g.one_in(3);
  op.resets_first &= !multiplies_once;
  Shape leading = steps_and_batch(g);
  if (multiplies_once) leading[0] = 1;
  const int64_t cells = g.channels();
  const int64_t state = projects ? g.channels() : cells;
  const int64_t sums = op.gates() * cells;
  ValueIds in(kProjectionScales + 1, kAbsent);
  const auto add_matrix = [&](size_t matrix, size_t scales, const Shape& shape) {
    const float reach = 1 / std::sqrt(static_cast<float>(shape[0]));
    if (has_bytes) {
      in[matrix] = g.constant(integers(g, DType::kInt8, shape, {INT8_MIN, INT8_MAX}));
      in[scales] = g.random_constant({shape[1]}, -reach / INT8_MAX, reach / INT8_MAX);
    } else {
      in[matrix] = g.one_in(5) ? g.random_input(shape, -reach, reach) : g.random_constant(shape, -reach, reach);
    }
  };
  op.symmetric = has_bytes && g.one_in(2);
  op.weight_zero_point = has_bytes && g.one_in(3) ? -9 : 0;
  in[kX] = g.random_operand({leading[0], leading[1], sums});
  add_matrix(kWeights, kWeightScales, {state, sums});
  in[kBias] = g.one_in(5) ? g.random_input({sums}) : g.random_constant({sums});
  in[kHidden] = g.random_operand({leading[1], state});
  if (is_lstm) in[kMemory] = g.random_operand({leading[1], cells});
  if (g.one_in(3)) in[kLengths] = fed(g, integers(g, g.pick({DType::kInt32, DType::kInt64}), {leading[1]}, {-1, 5}));
  if (is_lstm && g.one_in(3)) in[kPeepholes] = g.random_constant({3, cells});
  if (is_lstm && cells > 3 && g.one_in(3)) in[kNormScales] = g.random_constant({sums});
  if (projects) add_matrix(kProjection, kProjectionScales, {cells, state});
  if (projects && g.one_in(2)) in[kProjectionBias] = g.random_constant({state});
  return without_working_space(g.add_node(op, in));
}

TEST(CpuSequences, Cells) {
  expect_cpu_matches_reference({.seeds = 400, .kernel = "on cells"},
                               [](RandomGraph& g) { return random_recurrent(g, false); });
}

TEST(CpuSequences, OneStepWithByteWeights) {
  expect_cpu_matches_reference({.seeds = 200, .kernel = "on cells with 8-bit weights"},
                               [](RandomGraph& g) { return random_recurrent(g, true, true); });
}

// The last bit of a computed state can move it a step when it is rounded, and later steps then differ too.
TEST(CpuSequences, CellsWithByteWeights) {
  expect_cpu_matches_reference({.seeds = 200, .tolerance = 2e-2, .kernel = "on cells with 8-bit weights"},
                               [](RandomGraph& g) { return random_recurrent(g, true); });
}

HpMultiplier multiplier_near(RandomGraph& g, double typical) {
  return split_multiplier(typical * static_cast<double>(g.between(100, 4000)) / 1000);
}

IntegerLstm random_integer_cell(RandomGraph& g) {
  IntegerLstm op{.couples_gates = g.one_in(3),
                 .cell = {.memory_integer_bits = static_cast<int32_t>(g.between(0, 6)),
                          .memory_limit = g.pick({32768, 32767, 9000}),
                          .for_output = multiplier_near(g, 0x1p-23),
                          .output_zero_point = static_cast<int32_t>(g.between(-128, 128))},
                 .state_zero_point = static_cast<int32_t>(g.between(-128, 127)),
                 .for_projection = multiplier_near(g, 0.001)};
  for (HpLstmGate* gate : {&op.forget, &op.candidate, &op.output, &op.input})
    *gate = {multiplier_near(g, 0.5), multiplier_near(g, 0.2), multiplier_near(g, 1e-5), multiplier_near(g, 0.1), 1};
  if (g.one_in(2)) op.projection_bounds = {-50, 50};
  return op;
}

TEST(CpuSequences, IntegerCells) {
  expect_cpu_matches_reference({.seeds = 300, .kernel = "on 8-bit cells"}, [](RandomGraph& g) {
    using enum DType;
    const IntegerLstm op = random_integer_cell(g);
    const bool projects = g.one_in(3);
    const bool normalizes = g.one_in(3);
    const Shape leading = steps_and_batch(g);
    const int64_t cells = g.channels();
    const int64_t state = projects ? g.channels() : cells;
    const int64_t sums = op.gates() * cells;
    const auto any = [&](DType dtype, const Shape& shape) {
      const int32_t most = dtype == kInt8 ? INT8_MAX : INT16_MAX;
      return integers(g, dtype, shape, {-most - 1, most});
    };
    const auto optional = [&](bool is_given, DType dtype, const Shape& shape) {
      return is_given ? g.constant(any(dtype, shape)) : kAbsent;
    };
    return without_working_space(
        g.add_node(op, {fed(g, any(kInt32, {leading[0], leading[1], sums})), g.constant(any(kInt8, {state, sums})),
                        fed(g, any(kInt8, {leading[1], state})), fed(g, any(kInt16, {leading[1], cells})),
                        optional(g.one_in(3), kInt16, {sums}), optional(normalizes, kInt16, {sums}),
                        optional(normalizes, kInt32, {sums}), optional(projects, kInt8, {cells, state}),
                        optional(projects && g.one_in(2), kInt32, {state})}));
  });
}

TEST(CpuSequences, IntegerFilters) {
  expect_cpu_matches_reference({.seeds = 200, .kernel = "on 16-bit filters"}, [](RandomGraph& g) {
    const int64_t batch = g.between(1, 3);
    const int64_t units = g.channels();
    const int64_t rank = g.between(1, 3);
    const int64_t taps = rank * g.between(1, 9);
    const IntegerSvdf op = {multiplier_near(g, 0.5), multiplier_near(g, 1e-7),
                            static_cast<int32_t>(g.between(-128, 127))};
    const auto any = [&](DType dtype, const Shape& shape) { return integers(g, dtype, shape, {INT16_MIN, INT16_MAX}); };
    const ValueIds results = g.add_node(
        op, {fed(g, any(DType::kInt32, {batch, rank * units})), fed(g, any(DType::kInt16, {batch, taps * units})),
             g.constant(any(DType::kInt16, {taps, units})),
             g.one_in(2) ? g.constant(any(DType::kInt32, {units})) : kAbsent});
    return std::vector{results[0], results[1]};
  });
}

TEST(CpuSequences, FourierTransforms) {
  expect_cpu_matches_reference({.seeds = 400, .kernel = "on fourier"}, [](RandomGraph& g) {
    const int64_t length = g.one_in(8) ? g.pick({256, 257, 400, 441}) : g.between(1, 64);
    const bool has_frames = g.one_in(2);
    const int64_t samples = length + (has_frames ? g.between(0, 90) : 0);
    const ValueId x = g.random_input({has_frames ? g.between(1, 3) : g.between(1, 40), samples, g.between(1, 2)});
    const ValueId framing = has_frames ? g.ints({length, g.between(1, 20)}) : kAbsent;
    const ValueId window = g.one_in(2) ? g.random_constant({length}) : kAbsent;
    return std::vector{g.add(Fourier{g.one_in(2), g.one_in(2)}, {x, framing, window})};
  });
}

// A vocoder takes the phase of a signal that is flat wherever the voice is silent.
TEST(CpuSequences, NoBinOfAFlatSignalLosesItsPhase) {
  RandomGraph g(0);
  const ValueId x = g.random_input({64, 20, 1});
  const std::span<float> samples = g.inputs[0].values<float>();
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = samples[i / 20 * 20];
  Tensor hann(DType::kFloat32, {20});
  for (int i = 0; i < 20; ++i)
    hann.values<float>()[i] = static_cast<float>(0.5 - 0.5 * std::cos(std::numbers::pi * i / 10));
  const ValueId bins = g.add(Fourier{false, true}, {x, kAbsent, g.constant(hann)});
  const ValueId slope = binary(g, Binary::Kind::kDiv, slice_axis(g, bins, 2, 1, 2), slice_axis(g, bins, 2, 0, 1));
  const ValueId phase = g.add(Unary{Unary::Kind::kAtan}, {slope});
  const std::vector<Tensor> inputs = g.inputs;
  const Graph graph = std::move(g).finish({phase});
  for (const cpu::Machine& machine : cpu::available_machines()) {
    WeightCache weights;
    const Tensor phases = run_guarded(*make_cpu_backend(machine)->compile(graph, weights), graph, inputs, 1)[0];
    EXPECT_NE(phases.values<float>()[0], 0) << "the first bin's imaginary part has no sign";
    EXPECT_TRUE(std::ranges::none_of(phases.values<float>(), [](float angle) { return std::isnan(angle); }))
        << machine.name;
  }
}

}  // namespace
}  // namespace halfpixel::test
