// Float16 arithmetic, on the processors that have it.
#include <gtest/gtest.h>

#include <cmath>

#include "backend/host.hpp"
#include "backends/cpu/cpu.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "ops/softmax.hpp"
#include "support/backends.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

class CpuFloat16 : public testing::Test {
 protected:
  void SetUp() override {
    if (cpu::preferred_machine().half_kernels == nullptr) GTEST_SKIP() << "needs an Arm core with float16 arithmetic";
  }
};

ValueId pointwise(RandomGraph& g, ValueId x, int64_t outputs) { return g.conv(x, {1, 1}, outputs, 1, {}); }

// So that x is wanted in float16.
std::vector<ValueId> with_head(RandomGraph& g, ValueId x) { return {pointwise(g, x, g.between(4, 20))}; }

// make() is given an image that a product has left in float16.
void expect_close_between_products(int seeds, const std::string& kernel,
                                   const std::function<ValueId(RandomGraph&, ValueId)>& make) {
  const Property property{.seeds = seeds, .tolerance = 2e-2, .kernel = kernel, .precision = Precision::kRelaxed};
  expect_cpu_matches_reference(property, [&](RandomGraph& g) {
    const ValueId x = g.random_input({g.between(1, 2), g.between(2, 9), g.between(2, 20), g.between(1, 9)});
    return with_head(g, make(g, pointwise(g, x, g.channels())));
  });
}

TEST_F(CpuFloat16, DenseAndGroupedConvolutions) {
  expect_close_between_products(100, "on float16 matrix", [](RandomGraph& g, ValueId x) {
    const int64_t groups = g.pick<int64_t>({1, 1, 2});
    if (groups > 1) x = pointwise(g, x, groups * g.between(1, 12));
    const Shape kernel = {g.between(1, 3), g.between(1, 4)};
    return g.epilogue(
        g.conv(x, kernel, groups * g.pick<int64_t>({3, 8, 16, 21}), groups, g.window(g.shape(x), kernel)));
  });
}

TEST_F(CpuFloat16, FirstLayers) {
  const Property property{
      .seeds = 60, .tolerance = 2e-2, .kernel = "on float16 matrix", .precision = Precision::kRelaxed};
  expect_cpu_matches_reference(property, [](RandomGraph& g) {
    const Shape shape = {g.between(1, 2), g.between(2, 4), g.between(3, 14), g.between(2, 21)};
    const ValueId x = g.one_in(2) ? transpose(g, g.random_input(shape), to_channels_last(4)) : g.random_operand(shape);
    const Shape kernel = {g.between(1, 5), g.between(1, 5)};
    return with_head(g, g.conv(x, kernel, g.channels(), 1, g.window(g.shape(x), kernel)));
  });
}

TEST_F(CpuFloat16, DepthwiseConvolutions) {
  expect_close_between_products(100, "on float16 depthwise", [](RandomGraph& g, ValueId x) {
    const int64_t side = g.pick<int64_t>({2, 3, 3, 3, 5, 7});
    const int64_t channels = g.shape(x).back();
    return g.epilogue(g.conv(x, {side, side}, channels, channels, g.window(g.shape(x), {side, side})));
  });
}

TEST_F(CpuFloat16, Winograd) {
  expect_close_between_products(24, "on float16 winograd", [](RandomGraph& g, ValueId x) {
    const Window padded{.pads_begin = {1, 1}, .pads_end = {1, g.between(1, 2)}};
    return g.epilogue(g.conv(pointwise(g, x, g.between(40, 50)), {3, 3}, g.between(40, 50), 1, padded));
  });
}

TEST_F(CpuFloat16, Pools) {
  expect_close_between_products(60, "on float16 pool", [](RandomGraph& g, ValueId x) {
    const Shape kernel = {g.between(1, 2), g.between(1, 3)};
    const Window window{.strides = {g.between(1, 2), g.between(1, 2)}, .pads_end = {0, kernel[1] - 1}};
    return g.add(Pool{g.pick({Pool::Kind::kMax, Pool::Kind::kAverage}), kernel, window}, {x});
  });
}

TEST_F(CpuFloat16, Resizes) {
  expect_close_between_products(60, "on float16 resample",
                                [](RandomGraph& g, ValueId x) { return g.epilogue(random_resize(g, x, {1, 2})); });
}

TEST_F(CpuFloat16, Activations) {
  expect_close_between_products(80, "on float16 elementwise", [](RandomGraph& g, ValueId x) {
    using enum Unary::Kind;
    const Unary::Kind kind =
        g.pick({kSigmoid, kSwish, kTanh, kGelu, kGeluTanh, kElu, kSoftplus, kHardSigmoid, kAbs, kNeg});
    const ValueId wide = binary_scalar(g, Binary::Kind::kMul, x, g.pick({1, 4, 60}));
    return binary(g, Binary::Kind::kAdd, g.add(Unary{kind, 1, 0.5F}, {wide}), x);
  });
}

TEST_F(CpuFloat16, GatesByTheMeanOfEachChannel) {
  expect_close_between_products(40, "on float16 reduce", [](RandomGraph& g, ValueId x) {
    const ValueId mean = reduce(g, Reduce::Kind::kMean, x, g.pick<Shape>({{1, 2}, {1, 2}, {1}, {2}}));
    const ValueId gate = pointwise(g, mean, g.one_in(4) ? 1 : g.shape(x).back());
    return binary(g, Binary::Kind::kMul, x, g.add(Unary{Unary::Kind::kSigmoid}, {gate}));
  });
}

TEST_F(CpuFloat16, ShufflesAndSlicesChannels) {
  expect_close_between_products(100, "on float16 shuffle", [](RandomGraph& g, ValueId x) {
    const Shape shape = g.shape(x);
    const ValueId both = g.add(Concat{3}, {x, pointwise(g, x, shape[3])});
    const ValueId halves = reshape(g, both, {shape[0], shape[1], shape[2], 2, shape[3]});
    const ValueId mixed = reshape(g, transpose(g, halves, {0, 1, 2, 4, 3}), g.shape(both));
    const int64_t first = std::min(g.pick<int64_t>({0, 1, 8}), shape[3] - 1);
    return slice_axis(g, g.pick({x, both, mixed}), 3, first, first + g.between(1, 40));
  });
}

TEST_F(CpuFloat16, AddsAResidualWithFewerChannels) {
  expect_close_between_products(40, "Conv+Add", [](RandomGraph& g, ValueId x) {
    const int64_t more = g.between(1, 12);
    const ValueId padded = g.add(Pad{}, {x, g.ints({0, 0, 0, 0, 0, 0, 0, more})});
    return binary(g, Binary::Kind::kAdd, pointwise(g, x, g.shape(x).back() + more), padded);
  });
}

TEST_F(CpuFloat16, TransposedConvolutions) {
  expect_close_between_products(30, "on float16 rearrange", [](RandomGraph& g, ValueId x) {
    const int64_t channels = g.shape(x).back();
    const ValueId weights = g.random_constant({g.pick<int64_t>({8, 8, 12, 16, 3}), 2, 2, channels}, -0.3F, 0.3F);
    return g.add(ConvTranspose{{.strides = {2, 2}}}, {x, weights});
  });
}

TEST_F(CpuFloat16, AnyMovement) {
  expect_close_between_products(100, "on to float32", [](RandomGraph& g, ValueId x) {
    const ValueId moved = random_movement(g, x);
    const int64_t channels = g.shape(moved).empty() ? 1 : g.shape(moved).back();
    return reshape(g, moved, {1, 1, -1, channels});
  });
}

TEST_F(CpuFloat16, RandomNetworksInBands) {
  const Property property{.seeds = 60, .tolerance = 5e-2, .kernel = "in bands", .precision = Precision::kRelaxed};
  expect_cpu_matches_reference(property, [](RandomGraph& g) {
    return random_network(g, g.random_input({g.between(1, 2), g.between(20, 40), g.between(4, 14), g.between(1, 24)}));
  });
}

// A graph, compiled for relaxed precision.
class Relaxed {
 public:
  Relaxed(RandomGraph&& g, const std::vector<ValueId>& outputs, std::vector<std::string> kept = {})
      : inputs(g.inputs),
        graph_(std::move(g).finish(outputs)),
        executable_(make_cpu_backend(cpu::preferred_machine(),
                                     {Precision::kRelaxed, std::move(kept), std::make_shared<Lineage>(graph_)})
                        ->compile(graph_, weights_)) {}

  std::string fault(double tolerance) const {
    return mismatch(run_guarded(*executable_, graph_, inputs, 2), run_reference(graph_, inputs), tolerance);
  }
  std::vector<std::string> in_float16() const {
    std::vector<std::string> names;
    for (const StepProfile& step : executable_->steps()) {
      if (step.kernel.starts_with("float16")) names.push_back(step.name);
    }
    return names;
  }

  std::vector<Tensor> inputs;

 private:
  Graph graph_;
  WeightCache weights_;
  std::unique_ptr<Executable> executable_;
};

ValueId times(RandomGraph& g, const std::string& name, ValueId x, int64_t outputs, float low, float high) {
  g.set_name(name);
  return g.add(MatMul{}, {x, g.random_constant({g.shape(x).back(), outputs}, low, high)});
}

// One chain of float16 would stop growing at 2,048.
TEST_F(CpuFloat16, LongSumsDoNotStall) {
  for (const int64_t depth : {3000, 8000, 20000}) {
    RandomGraph g(0);
    const ValueId sums = times(g, "deep", g.random_input({3, depth}, 0.9F, 1), 8, 0.9F, 1);
    const ValueId y = times(g, "head", sums, 4, 0, 1);
    EXPECT_EQ(Relaxed(std::move(g), {y}).fault(1e-2), "") << depth;
  }
}

TEST_F(CpuFloat16, ReportsAnOverflowThatAClampWouldHide) {
  RandomGraph g(0);
  const ValueId sums = times(g, "large", g.random_input({4, 32}, 900, 1000), 8, 9, 10);
  const ValueId y = times(g, "head", g.add(Unary{Unary::Kind::kClamp, 0, 6}, {sums}), 4, 0, 1);
  EXPECT_THROW(Relaxed(std::move(g), {y}).fault(1), Float16Overflow);
}

TEST_F(CpuFloat16, ReportsAnInputThatItCannotHold) {
  RandomGraph g(0);
  const ValueId y = times(g, "head", times(g, "first", g.random_input({4, 13}), 8, -0.1F, 0.1F), 4, 0, 1);
  Relaxed model(std::move(g), {y});
  for (const float value : {7e4F, -INFINITY, NAN}) {
    for (const size_t place : {0, 51}) {
      const float before = std::exchange(model.inputs[0].values<float>()[place], value);
      EXPECT_THROW(model.fault(1), Float16Overflow) << value;
      model.inputs[0].values<float>()[place] = before;
    }
  }
  EXPECT_EQ(model.fault(1e-2), "");
}

TEST_F(CpuFloat16, RoundsAValueOnlyForTheStepsThatComputeInIt) {
  RandomGraph g(0);
  const ValueId x = slice_axis(g, g.random_input({4, 24}), 1, 3, 19);
  const ValueId shift = g.random_constant({4, 16});
  const ValueId sums = binary(g, Binary::Kind::kAdd, times(g, "first", x, 16, -1, 1), shift);
  const ValueId zeros = binary_scalar(g, Binary::Kind::kMul, times(g, "head", sums, 16, -1, 1), 0);
  g.set_name("late");
  const ValueId y = binary(g, Binary::Kind::kAdd, binary(g, Binary::Kind::kAdd, zeros, x), shift);
  const Relaxed model(std::move(g), {y});
  EXPECT_EQ(model.in_float16().back(), "first");
  EXPECT_EQ(model.fault(1e-6), "");
}

TEST_F(CpuFloat16, KeepsInFloat32WhatItCannotHoldOrIsToldTo) {
  RandomGraph g(0);
  ValueId x = times(g, "plain", g.random_input({4, 16}), 16, -1, 1);
  x = times(g, "tiny", x, 16, -1e-6F, 1e-6F);
  x = times(g, "vast", x, 16, -1e5F, 1e5F);
  x = times(g, "kept", x, 16, -1, 1);
  g.set_name("softmax");
  x = times(g, "after", g.add(Softmax{0}, {x}), 16, -1, 1);
  x = times(g, "head", x, 4, -1, 1);
  g.set_name("decoding");
  const ValueId y = binary_scalar(g, Binary::Kind::kMul, x, 1e6);
  const Relaxed model(std::move(g), {y}, {"kept"});
  EXPECT_EQ(model.in_float16(), (std::vector<std::string>{"plain", "after"}));
  EXPECT_EQ(model.fault(2e-2), "");
}

}  // namespace
}  // namespace halfpixel::test
