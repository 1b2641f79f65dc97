// Values at which fast float kernels go wrong: flat and long rows, the ends of the range, subnormals and outliers.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "backends/cpu/cpu.hpp"
#include "formats/common/decompositions.hpp"
#include "formats/common/var.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/softmax.hpp"
#include "platform/processor.hpp"
#include "support/backends.hpp"

namespace halfpixel::test {
namespace {

using enum Unary::Kind;
using Float = std::numeric_limits<float>;

Var flat_input(RandomGraph& g, const Shape& shape, float value) { return {&g, g.random_input(shape, value, value)}; }

// An input in which a few elements are `value`.
ValueId spoilt_input(RandomGraph& g, const Shape& shape, float value) {
  const ValueId x = g.random_input(shape);
  for (int64_t left = g.between(1, 3); left > 0; --left)
    g.inputs.back().values<float>()[g.between(0, shape.element_count() - 1)] = value;
  return x;
}

// Answers are compared by their largest magnitude, so a huge one would hide the errors of the others.
ValueId clamped(RandomGraph& g, ValueId x) { return g.add(Unary{kClamp, -3, 3}, {x}); }

float not_finite(RandomGraph& g) { return g.pick({Float::quiet_NaN(), Float::infinity(), -Float::infinity()}); }

TEST(CpuExtremes, FlatRowsNormalizeToExactlyZero) {
  expect_cpu_matches_reference({.seeds = 60, .tolerance = 0, .kernel = "on normalize"}, [](RandomGraph& g) {
    const Shape shape = {2, g.between(1, 9), g.between(1, 19), g.pick<int64_t>({3, 13, 100, 384})};
    const Var x = flat_input(g, shape, g.pick({0.1F, 200.3F, -987.6F, 1e7F / 3}));
    const Shape axes = g.pick<Shape>({{3}, {3}, {1, 2}, {1, 2, 3}, {0, 2}});
    const Moments m = moments(g, x.id, axes, 1e-12F);
    const Var mean = x.reduced(Reduce::Kind::kMean, axes);
    const Var by_hand = (x * x).reduced(Reduce::Kind::kMean, axes) - mean * mean;
    return std::vector{binary(g, Binary::Kind::kMul, m.centred, m.factor), by_hand.id};
  });
}

TEST(CpuExtremes, LongSumsDoNotDrift) {
  expect_cpu_matches_reference({.seeds = 4, .tolerance = 1e-6, .kernel = "on reduce"}, [](RandomGraph& g) {
    const int64_t inner = g.pick<int64_t>({1, 3});
    const Var x = flat_input(g, {1, 60001, inner}, -0.1F);
    g.inputs[0].values<float>()[0] = 0;
    const Var rows = x.reshaped({1, -1});
    const Pool pool{.kind = Pool::Kind::kAverage, .kernel = {30000}, .window = {.strides = {20000}}};
    return std::vector{x.reduced(Reduce::Kind::kSum, {1}).id, (x.apply(Softmax{1}) * 6e4).id, (x.apply(pool) * 10).id,
                       moments(g, rows.id, {1}, 0).factor};
  });
}

TEST(CpuExtremes, LargeAverageWindows) {
  expect_cpu_matches_reference({.seeds = 30, .kernel = "on pool"}, [](RandomGraph& g) {
    const ValueId x = g.random_operand({1, g.between(9, 20), g.between(9, 20), g.between(1, 20)});
    const Shape kernel = {g.between(8, 12), g.between(8, 12)};
    return std::vector{g.add(Pool{Pool::Kind::kAverage, kernel, g.window(g.shape(x), kernel)}, {x})};
  });
}

TEST(CpuExtremes, DeepProductsDoNotDrift) {
  expect_cpu_matches_reference({.seeds = 8, .kernel = "on matrix"}, [](RandomGraph& g) {
    const int64_t depth = g.between(20000, 30000);
    const Shape right = {depth, g.pick<int64_t>({3, 16})};
    const Var a = flat_input(g, {2, depth}, 0.1F);
    const Var b = g.one_in(2) ? flat_input(g, right, 0.7F) : a.other(g.random_constant(right, 0.7F, 0.7F));
    return std::vector{a.apply(MatMul{}, {b}).id};
  });
}

TEST(CpuExtremes, DeepConvolutionsAreSummedInSlices) {
  expect_cpu_matches_reference({.seeds = 6, .kernel = "on matrix"}, [](RandomGraph& g) {
    const ValueId x = g.random_input({1, 3, g.pick<int64_t>({42, 80}), 2801});
    return std::vector{g.epilogue(g.conv(x, {2, 3}, g.between(1, 5), 1, {}))};
  });
}

TEST(CpuExtremes, ActivationsAtTheEndsOfTheRange) {
  expect_cpu_matches_reference({.seeds = 100, .kernel = "on chain"}, [](RandomGraph& g) {
    const Unary op{g.pick({kSwish, kGelu, kGeluTanh, kSoftplus, kHardSwish, kElu, kSigmoid, kTanh, kErf, kExp}),
                   g.pick({0.2F, 1.0F, 1.702F}), 0.5F};
    std::vector<ValueId> outputs;
    for (const float size : {Float::infinity(), Float::max(), 1e37F, 1e19F, 1e10F, 1000.0F, 89.0F, 88.5F}) {
      for (const float value : {size, -size}) {
        const Var x{&g, g.random_input({1})};
        g.inputs.back().values<float>()[0] = value;
        outputs.push_back(x.apply(op).id);
        outputs.push_back((x * x.apply(kSoftplus).apply(kTanh)).id);  // Mish.
      }
    }
    return outputs;
  });
}

// A reciprocal shows the sign of a zero.
TEST(CpuExtremes, PowersOfZerosAndInfinities) {
  expect_cpu_matches_reference({.seeds = 40, .kernel = "on elementwise"}, [](RandomGraph& g) {
    const double exponent = g.pick({0.25, 0.5, 0.75, 1.5, 2.0, 3.0}) * g.pick({-1, 1});
    std::vector<ValueId> outputs;
    for (const float size : {Float::infinity(), 0.0F, 2.0F}) {
      for (const float value : {size, -size}) {
        const Var x{&g, g.random_input({1})};
        g.inputs.back().values<float>()[0] = value;
        const Var y = x.apply(Binary::Kind::kPow, x.number(exponent));
        outputs.insert(outputs.end(), {y.id, y.apply(kReciprocal).id});
      }
    }
    return outputs;
  });
}

TEST(CpuExtremes, SoftmaxOfNanAndInfinity) {
  expect_cpu_matches_reference({.seeds = 60, .kernel = "on softmax"}, [](RandomGraph& g) {
    const ValueId x = spoilt_input(g, {g.between(2, 9), g.pick<int64_t>({2, 2, 3, 21})}, not_finite(g));
    return std::vector{g.add(Softmax{g.between(0, 1)}, {x})};
  });
}

TEST(CpuExtremes, MaxPoolSkipsNanWhateverItsWindow) {
  expect_cpu_matches_reference({.seeds = 40, .kernel = "on pool"}, [](RandomGraph& g) {
    const Shape shape = {1, g.between(2, 5), g.between(2, 5), g.between(1, 20)};
    const Shape kernel = {g.pick<int64_t>({2, shape[1]}), g.pick<int64_t>({2, shape[2]})};
    return std::vector{g.add(Pool{Pool::Kind::kMax, kernel}, {spoilt_input(g, shape, not_finite(g))})};
  });
}

bool always_flushes() { return cpu::preferred_machine().has(cpu::kNeonVfp4); }

// A logarithm shows each one's relative error. The least of them have too few bits for that, and stay out.
TEST(CpuExtremes, FunctionsGiveSubnormals) {
  if (always_flushes()) GTEST_SKIP() << "ARMv7's NEON flushes subnormals";
  expect_cpu_matches_reference({.seeds = 20, .kernel = "on softmax"}, [](RandomGraph& g) {
    const Shape shape = {g.between(2, 20), g.pick<int64_t>({2, 5, 40})};
    const Var x{&g, g.random_input(shape, -95, -85)};
    const Var scores{&g, g.random_input(shape, -95, -85)};
    g.inputs[1].values<float>()[0] = 0;
    return std::vector{x.apply(kExp).apply(kLog).id, x.apply(kSigmoid).apply(kLog).id,
                       x.apply(kSoftplus).apply(kLog).id, scores.apply(Softmax{g.between(0, 1)}).apply(kLog).id};
  });
}

TEST(CpuExtremes, SubnormalsAreNotZero) {
  if (always_flushes()) GTEST_SKIP() << "ARMv7's NEON flushes subnormals";
  expect_cpu_matches_reference({.seeds = 10, .kernel = "on elementwise"}, [](RandomGraph& g) {
    const Var x{&g, g.random_input({g.between(1, 300), 40}, 1e-42F, 1e-39F)};
    return std::vector{x.apply(kLog).id,
                       x.apply(kRsqrt).id,
                       x.apply(kCeil).id,
                       (x / (x + x)).id,
                       (x * 1e38).id,
                       (x.number(0) < x).id,
                       x.reduced(Reduce::Kind::kMean, {1}).apply(kLog).id};
  });
}

TEST(CpuExtremes, ProductsKeepSubnormalsThatWouldShow) {
  if (always_flushes()) GTEST_SKIP() << "ARMv7's NEON flushes subnormals";
  expect_cpu_matches_reference({.seeds = 40, .kernel = "on matrix"}, [](RandomGraph& g) {
    const Var x = flat_input(g, {1, 4, 5, 8}, g.pick({0.0F, 0x1p-135F}));
    const Var y = x.apply(MatMul{}, {x.other(g.random_constant({8, 16}, 1, 1))});
    switch (g.between(0, 3)) {
      case 0: return std::vector{(y + 1e-40).apply(kLog).id};
      case 1: return std::vector{y.apply(Unary{kClamp, Float::denorm_min(), 1}).moved(1, 2).apply(kLog).id};
      case 2: return std::vector{(y + y.other(g.random_constant({16}, -92, -90))).apply(kSigmoid).apply(kLog).id};
      default: return std::vector{(y.apply(kSqrt) * 1e20).id};
    }
  });
}

TEST(CpuExtremes, ProductsFlushSubnormalsElsewhere) {
  if (platform::kFlushSubnormals == 0 && !always_flushes()) GTEST_SKIP() << "this processor always keeps subnormals";
  RandomGraph g(0);
  const Var x = flat_input(g, {4, 8}, 1e-40F);
  const ValueId y = x.apply(MatMul{}, {x.other(g.random_constant({8, 16}, 1, 1))}).id;
  const std::vector<Tensor> inputs = g.inputs;
  const Graph graph = std::move(g).finish({y});
  WeightCache weights;
  const auto executable = make_cpu_backend(cpu::preferred_machine())->compile(graph, weights);
  EXPECT_EQ(run_guarded(*executable, graph, inputs, 1)[0].values<float>()[0], 0);
}

TEST(CpuExtremes, WinogradKeepsOutliersInTheirWindows) {
  expect_cpu_matches_reference({.seeds = 60, .kernel = "on winograd"}, [](RandomGraph& g) {
    const Shape shape = {g.between(1, 2), g.between(3, 17), g.between(3, 22), g.between(14, 36)};
    const float value = g.one_in(3) ? not_finite(g) : g.pick({-9999.0F, -1e5F, 1e9F, -1e30F});
    const Window window{.pads_begin = {g.between(0, 2), g.between(0, 2)},
                        .pads_end = {g.between(0, 2), g.between(0, 2)}};
    // With no weight near 0, every window that holds the value is clamped.
    const ValueId weights = g.random_constant({g.between(8, 40), 3, 3, shape[3]}, 0.02F, 0.15F);
    const ValueId y =
        g.add(Conv{window}, {spoilt_input(g, shape, value), weights, g.random_constant({g.shape(weights)[0]})});
    return std::vector{clamped(g, g.one_in(2) ? y : binary(g, Binary::Kind::kAdd, y, g.random_input(g.shape(y))))};
  });
}

TEST(CpuExtremes, SmallWinogradTilesKeepInfinities) {
  expect_cpu_matches_reference({.seeds = 3, .kernel = "on winograd"}, [](RandomGraph& g) {
    const ValueId x = spoilt_input(g, {1, 8, 8, 130}, Float::infinity());
    return std::vector{g.conv(x, {3, 3}, 130, 1, {.pads_begin = {1, 1}, .pads_end = {1, 1}})};
  });
}

TEST(CpuExtremes, ConvolutionsKeepNanAndInfinityInTheirWindows) {
  expect_cpu_matches_reference({.seeds = 200, .kernel = "on matrix"}, [](RandomGraph& g) {
    const int64_t groups = g.pick<int64_t>({1, 1, 3});
    const Shape shape = {1, g.between(3, 9), g.between(3, 12), groups * g.between(1, 7)};
    const ValueId x = spoilt_input(g, shape, not_finite(g));
    const Shape kernel = {g.between(1, 5), g.between(1, 5)};
    const int64_t outputs = groups * g.between(1, 9);
    if (g.one_in(3)) return std::vector{g.conv(x, kernel, outputs, groups, g.window(shape, kernel))};
    const Window window{.strides = {g.between(1, 4), g.between(1, 4)},
                        .dilations = {g.pick<int64_t>({1, 1, 2}), g.pick<int64_t>({1, 1, 2, 3})},
                        .pads_begin = {g.between(0, kernel[0] / 2), g.between(0, kernel[1] / 2)},
                        .pads_end = {g.between(0, kernel[0] / 2), g.between(0, kernel[1] / 2)}};
    const ValueId weights = g.random_constant({outputs, kernel[0], kernel[1], shape[3] / groups});
    const ValueId bias = g.one_in(2) ? g.random_constant({outputs}) : kAbsent;
    const ValueId y = g.add(ConvTranspose{window, groups}, {x, weights, bias});
    return std::vector{g.one_in(2) ? y : clamped(g, y)};
  });
}

}  // namespace
}  // namespace halfpixel::test
