// What is decided once for all input sizes: fusions, and the packed form of weights.
#include "backends/cpu/fusion.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu.hpp"
#include "core/elements.hpp"
#include "graph/compose.hpp"
#include "ops/integer_products.hpp"
#include "ops/resize.hpp"
#include "support/backends.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

using enum Binary::Kind;

// ONNX's DynamicQuantizeLinear, MatMulInteger, and the scaling after them, as its quantiser writes a dense layer.
ValueId dynamic_dense(RandomGraph& g, ValueId x, int64_t outputs) {
  const Shape axes = all_axes(g.rank(x));
  const ValueId low = binary_scalar(g, kMin, reduce(g, Reduce::Kind::kMin, x, axes, false), 0);
  const ValueId high = binary_scalar(g, kMax, reduce(g, Reduce::Kind::kMax, x, axes, false), 0);
  const ValueId step = binary_scalar(g, kDiv, binary(g, kSub, high, low), 255);
  const ValueId scale = g.add(Select{}, {binary_scalar(g, kEqual, step, 0), g.scalar(DType::kFloat32, 1), step});
  const Quantize quantize{DType::kUint8, Quantize::Tie::kEven};
  const ValueId zero_point = g.add(quantize, {g.add(Unary{Unary::Kind::kNeg}, {low}), scale});
  const ValueId weights = g.constant(g.floats({g.shape(x).back(), outputs}, -127, 127).cast(DType::kInt8));
  const ValueId sums = g.add(IntegerMatMul{}, {g.add(quantize, {x, scale, zero_point}), weights, kAbsent, zero_point});
  const ValueId scales = g.random_constant({g.one_in(3) ? 1 : outputs}, 1e-3F, 1e-2F);
  const ValueId factor = g.one_in(5) ? scale : binary(g, kMul, scale, scales);
  const ValueId y = binary(g, kMul, cast(g, sums, DType::kFloat32), factor);
  return g.one_in(3) ? y : binary(g, kAdd, y, g.random_constant({outputs}));
}

ValueId random_tokens(RandomGraph& g) {
  const float low = g.pick({-3.0F, -3.0F, 0.0F, 0.5F});
  return g.random_input({g.between(1, 2), g.between(1, 40), g.between(1, 150)}, low, g.pick({low, low + 1, low + 9}));
}

TEST(CpuFusion, DynamicQuantizationIsExact) {
  expect_cpu_matches_reference({.tolerance = 0, .kernel = "MatMul+Cast+Mul+Add"}, [](RandomGraph& g) {
    const ValueId x = random_tokens(g);
    const Tensor& values = g.inputs.back();
    if (g.one_in(8)) write_real(g.inputs.back(), g.between(0, std::ssize(values) - 1), g.pick<double>({NAN, HUGE_VAL}));
    return std::vector{dynamic_dense(g, x, g.between(1, 150))};
  });
}

TEST(CpuFusion, IntegerProductsTakeAFloatEpilogue) {
  expect_cpu_matches_reference({.kernel = "QuantizationRange"}, [](RandomGraph& g) {
    return std::vector{g.epilogue(dynamic_dense(g, random_tokens(g), g.between(1, 150)))};
  });
}

// A size for which there is no kernel runs the fused operators' own definitions.
TEST(CpuFusion, FusedOperatorsMeanWhatTheyReplace) {
  for (int seed = 0; seed < seeds_to_run(60); ++seed) {
    RandomGraph g(seed);
    const std::vector<ValueId> outputs =
        seed % 2 == 0 ? std::vector{g.epilogue(dynamic_dense(g, random_tokens(g), g.channels()))}
                      : random_network(g, g.random_input({1, g.between(4, 9), g.between(4, 9), g.between(1, 9)}));
    const std::vector<Tensor> inputs = g.inputs;
    const Graph graph = std::move(g).finish(outputs);
    const Graph fused = cpu::fuse_for_kernels(graph, cpu::preferred_machine());
    ASSERT_EQ(mismatch(run_reference(fused, inputs), run_reference(graph, inputs), 1e-6), "") << dump(fused);
  }
}

TEST(CpuFusion, AResizeKeepsItsEpilogueWhicheverAxesChange) {
  expect_cpu_matches_reference({.kernel = "Resize+"}, [](RandomGraph& g) {
    const Shape shape = {g.between(1, 2), g.between(1, 4), g.between(1, 4), g.between(4, 20)};
    const Resize op{.axes = {0, 1, 2}};
    const ValueId sizes = g.ints({g.between(1, 2), g.between(1, 4), g.between(1, 4)});
    return std::vector{g.epilogue(g.add(op, {g.random_operand(shape), kAbsent, sizes}))};
  });
}

TEST(CpuFusion, SequencesTakeAnEpilogue) {
  const auto make = [](RandomGraph& g) {
    const int64_t channels = g.channels();
    const int64_t groups = g.pick<int64_t>({1, 1, channels});
    const int64_t outputs = groups > 1 ? channels : g.channels();
    const ValueId x = g.random_operand({g.between(1, 3), g.pick<int64_t>({1, 7, 40, 500}), channels});
    const ValueId weights = g.random_constant({outputs, g.between(1, 3), channels / groups});
    return std::vector{g.epilogue(g.add(Conv{{.padding = Window::Padding::kSameUpper}, groups}, {x, weights}))};
  };
  expect_cpu_matches_reference({.seeds = 80, .kernel = "Conv+Add"}, make);
}

// They are cut into blocks of columns.
TEST(CpuFusion, LongSounds) {
  expect_cpu_matches_reference({.seeds = 40, .kernel = "on matrix"}, [](RandomGraph& g) {
    const Shape shape = {g.between(1, 2), 1, g.between(400, 1500), g.between(3, 20)};
    const Shape kernel = {1, g.pick<int64_t>({1, 1, 3, 7})};
    const Window window = g.one_in(3) ? Window{}
                                      : Window{.strides = {1, g.between(1, 2)},
                                               .dilations = {1, g.between(1, 12)},
                                               .pads_begin = {0, g.pick<int64_t>({0, 3, 500})},
                                               .pads_end = {0, g.pick<int64_t>({0, 3, 500})}};
    return std::vector{g.epilogue(g.conv(g.random_operand(shape), kernel, g.between(1, 40), 1, window))};
  });
}

// The kernels of some 3x3 layers, on maps of this side.
std::vector<std::string> kernels_of(int64_t side, int64_t channels, int layers, bool has_open_sizes) {
  RandomGraph g(0);
  ValueId y = g.input({DType::kFloat32, {1, side, side, channels}});
  const ValueId weights = g.random_constant({channels, 3, 3, channels});
  for (int i = 0; i < layers; ++i) y = g.add(Conv{{.padding = Window::Padding::kSameUpper}}, {y, weights});
  Graph graph = std::move(g).finish({y});
  graph.has_open_sizes = has_open_sizes;
  WeightCache cache;
  std::vector<std::string> kernels;
  for (const StepProfile& step : make_cpu_backend(cpu::preferred_machine())->compile(graph, cache)->steps()) {
    if (step.op == "Conv") kernels.push_back(step.kernel.substr(0, step.kernel.find(',')));
  }
  return kernels;
}

TEST(CpuFusion, OpenSizesShareOneFormOfTheWeights) {
  EXPECT_EQ(kernels_of(1, 64, 1, false).at(0), "matrix");
  EXPECT_EQ(kernels_of(1, 64, 1, true).at(0), "winograd");
  EXPECT_EQ(kernels_of(60, 64, 1, true).at(0), "winograd");
}

TEST(CpuFusion, WinogradsFormsComeOutOfABudget) {
  EXPECT_EQ(kernels_of(24, 256, 4, true).at(0), "winograd");
  EXPECT_EQ(kernels_of(24, 256, 40, true).at(0), "matrix");
}

}  // namespace
}  // namespace halfpixel::test
