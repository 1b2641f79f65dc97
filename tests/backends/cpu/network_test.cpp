// Whole networks, where fusion, bands and the arena's plan all come into play.
#include <gtest/gtest.h>

#include "backends/cpu/cpu.hpp"
#include "ops/conv.hpp"
#include "ops/resize.hpp"
#include "support/backends.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

TEST(CpuNetwork, RandomNetworksMatch) {
  expect_cpu_matches_reference({.seeds = 300, .tolerance = 1e-4, .kernel = "in bands"}, [](RandomGraph& g) {
    return random_network(g, g.random_input({g.between(1, 2), g.between(20, 70), g.between(4, 14), g.between(1, 24)}));
  });
}

// One reader of a ring lags far behind the other, under nothing but padding.
TEST(CpuNetwork, RingsKeepRowsForAReaderThatIsStillInPadding) {
  expect_cpu_matches_reference({.seeds = 60, .kernel = "in bands"}, [](RandomGraph& g) {
    const ValueId x = g.conv(g.random_input({1, 256, g.between(8, 32), 8}), {1, 1}, 32, 1, {});
    const Shape pads = {g.between(4, 32), 0};
    return std::vector{binary(g, Binary::Kind::kAdd, g.conv(x, {1, 1}, 4, 1, {.pads_begin = pads}),
                              g.conv(x, {1, 1}, 4, 1, {.pads_end = pads}))};
  });
}

// With this edge, the first rows of the output read further down than those after them.
TEST(CpuNetwork, RingsDoNotFeedAResizeThatTurnsBack) {
  expect_cpu_matches_reference({.seeds = 100, .kernel = "in bands"}, [](RandomGraph& g) {
    const int64_t rows = g.between(40, 80);
    const ValueId x = g.conv(g.random_input({1, rows, 24, 8}), {1, 1}, 16, 1, {});
    const Resize op{
        .axes = {1, 2}, .filter = static_cast<Resize::Filter>(g.between(0, 2)), .edge = Resize::Edge::kTruncate};
    return std::vector{g.add(op, {g.conv(x, {1, 1}, 16, 1, {}), kAbsent, g.ints({g.between(rows, 3 * rows), 1})})};
  });
}

TEST(CpuNetwork, VastStridesNeedLittleMemory) {
  RandomGraph g(0);
  const ValueId x = g.random_input({1, 1, 1, 1});
  const ValueId spread = g.add(ConvTranspose{{.strides = {20000, 20000}}}, {x, g.random_constant({1, 1, 1, 1})});
  const ValueId sampled = g.conv(x, {1, 1}, 1, 1, {.strides = {1 << 27, 1}, .pads_end = {INT32_MAX - 1, 0}});
  WeightCache weights;
  EXPECT_LT(make_cpu_backend(cpu::preferred_machine())
                ->compile(std::move(g).finish({spread, sampled}), weights)
                ->arena_bytes(1),
            1 << 20);
}

TEST(CpuNetwork, FusesResidualAndActivationIntoTheConvolution) {
  RandomGraph g(0);
  const ValueId x = g.random_input({1, 8, 8, 16});
  const ValueId y =
      g.add(relu(), {binary(g, Binary::Kind::kAdd, g.conv(x, {1, 1}, 16, 1, {}), g.random_constant({1, 8, 8, 16}))});
  WeightCache weights;
  const auto steps = make_cpu_backend(cpu::preferred_machine())->compile(std::move(g).finish({y}), weights)->steps();
  ASSERT_EQ(steps.size(), 1);
  EXPECT_EQ(steps[0].op, "Conv+Add+Relu");
}

TEST(CpuNetwork, ScalesAndShiftsBySingleNumbersInOneStep) {
  expect_cpu_matches_reference({.seeds = 20, .kernel = "Mul+Add"}, [](RandomGraph& g) {
    const ValueId x = g.random_input({g.between(1, 2), g.between(2, 9), g.between(1, 9), g.between(8, 40)});
    const ValueId scaled = binary(g, Binary::Kind::kMul, g.random_constant({1}), x);
    return std::vector{binary(g, Binary::Kind::kAdd, scaled, g.random_constant({1}))};
  });
}

TEST(CpuNetwork, ScalesAndShiftsAHardSwishInItsConvolution) {
  expect_cpu_matches_reference({.seeds = 30, .kernel = "Conv+HardSwish+Mul+Add"}, [](RandomGraph& g) {
    const ValueId x =
        g.conv(g.random_input({1, g.between(2, 9), g.between(1, 9), 8}, -9, 9), {1, 1}, g.between(6, 40), 1, {});
    const ValueId active = g.add(Unary{Unary::Kind::kHardSwish, 1.0F / 6, 0.5F}, {x});
    const ValueId scaled = binary(g, Binary::Kind::kMul, g.random_constant({1}, -0.5F, 3), active);
    return std::vector{binary(g, Binary::Kind::kAdd, scaled, g.random_constant({1}))};
  });
}

TEST(CpuNetwork, RestoresTheCallersDenormals) {
  RandomGraph g(0);
  const ValueId y = g.add(relu(), {g.random_input({4})});
  const std::vector<Tensor> inputs = g.inputs;
  const Graph graph = std::move(g).finish({y});
  WeightCache weights;
  run_guarded(*make_cpu_backend(cpu::preferred_machine())->compile(graph, weights), graph, inputs, 1);
  const volatile float tiny = 1e-38F;
  EXPECT_GT(tiny / 100, 0);
}

}  // namespace
}  // namespace halfpixel::test
