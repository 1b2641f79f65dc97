// One device must stand for all, so each test also runs with the tiles, storage and memory that others would choose.
#include <gtest/gtest.h>

#include <cmath>

#include "backends/reference/reference.hpp"
#include "core/elements.hpp"
#include "offload/offload.hpp"
#include "offload/plugin.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/integer_products.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_mean.hpp"
#include "ops/quantized_rows.hpp"
#include "ops/resize.hpp"
#include "support/backends.hpp"
#include "support/environment.hpp"
#include "support/plugin_folder.hpp"
#include "support/random_integer_nodes.hpp"
#include "support/random_integers.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

// Few lanes give small tensors the large tiles, and many have them shared.
constexpr const char* kTunings[] = {"", "lanes=1,sums=32,load_cost=16,team=1,halves=1,shared_memory=1",
                                    "lanes=1,sums=128,load_cost=96,team=8,halves=0,shared_memory=0,storage16=0",
                                    "lanes=64,sums=64,load_cost=96,team=4,halves=0,shared_memory=0",
                                    "lanes=32768,sums=64,load_cost=16,team=1,halves=1,shared_memory=0"};

const Window kSame{.padding = Window::Padding::kSameUpper};

struct Expectation {
  int seeds;
  double tolerance = 0;
  Precision precision = Precision::kExact;
  const char* may_decline = "nothing";  // Part of the one reason that the device may give.
  const char* step = "";                // Part of the operator and kernel of some step of some graph.
};

BackendList vulkan_and_reference(const char* tuning, Precision precision) {
  set_variable("HALFPIXEL_VULKAN_TUNING", tuning);
  BackendList list;
  list.backends = {{"vulkan", load_accelerator("vulkan", "run `make test`", {"", {.precision = precision}})},
                   {"host", make_reference_backend()}};
  list.warn = [](std::string_view warning) { ADD_FAILURE() << warning; };
  set_variable("HALFPIXEL_VULKAN_TUNING", "");
  return list;
}

void expect_matches(const Expectation& expected, const std::function<std::vector<ValueId>(RandomGraph&)>& make) {
  if (!is_plugin_built("vulkan")) GTEST_SKIP() << "needs the plug-in of vulkan";
  std::vector<BackendList> lists;
  for (const char* tuning : kTunings) lists.push_back(vulkan_and_reference(tuning, expected.precision));
  std::string steps;
  for (int seed = 0; seed < seeds_to_run(expected.seeds); ++seed) {
    RandomGraph g(seed);
    const std::vector<ValueId> outputs = make(g);
    const std::vector<Tensor> inputs = g.inputs;
    const Graph graph = std::move(g).finish(outputs);
    const BackendList& list = lists[seed % lists.size()];
    const Backend& device = *list.backends[0].backend;
    bool takes_all = true;
    for (const std::string& reason : device.declines(graph)) {
      takes_all &= reason.empty();
      EXPECT_TRUE(reason.empty() || reason.find(expected.may_decline) != std::string::npos) << reason;
    }
    // Offloading would leave a small graph to the host.
    WeightCache weights;
    const std::shared_ptr<const Executable> executable =
        takes_all ? device.compile(graph, weights) : offload_all(graph, list, weights).executable;
    for (const StepProfile& step : executable->steps()) steps += text("{} on {}\n", step.op, step.kernel);
    EXPECT_EQ(
        test::mismatch(run_guarded(*executable, graph, inputs, 1), run_reference(graph, inputs), expected.tolerance),
        "")
        << "seed " << seed << "\n"
        << dump(graph);
  }
  EXPECT_NE(steps.find(expected.step), std::string::npos) << steps;
}

ValueId image_bytes(RandomGraph& g, int64_t channels) {
  return input_bytes(g, byte_type(g), {g.pick<int64_t>({1, 1, 2}), g.between(1, 10), g.between(1, 22), channels});
}

TEST(Vulkan, DenseAndDepthwiseBytes) {
  expect_matches({.seeds = 20, .step = "teams of"}, [](RandomGraph& g) {
    const bool is_depthwise = g.one_in(3);
    const int64_t groups = is_depthwise ? g.channels() : g.pick<int64_t>({1, 1, 2});
    const ValueId x = image_bytes(g, is_depthwise ? groups : groups * g.between(1, 19));
    const Shape kernel = {g.between(1, 3), g.between(1, 5)};
    const int64_t outputs = is_depthwise ? groups : groups * g.channels();
    return std::vector{integer_conv(g, x, kernel, outputs, groups, g.window(g.shape(x), kernel), true)};
  });
}

// The sums pass 2^24 and come back, and the bias leaves a result in which their last bit shows.
TEST(Vulkan, SumsOfBytesPastWhatAFloatHolds) {
  expect_matches({.seeds = 12}, [](RandomGraph& g) {
    const bool is_depthwise = g.one_in(3);
    const int64_t side = is_depthwise ? g.between(40, 60) : 3;
    const Shape weights = {4, side, is_depthwise ? 7 : 3, is_depthwise ? 1 : g.between(70, 200)};
    const ValueId x = input_bytes(g, DType::kUint8, {1, side, weights[2] + 2, is_depthwise ? 4 : weights[3]});
    std::ranges::fill(g.inputs[0].values<uint8_t>(), 255);
    Tensor factors = integers(g, DType::kUint8, weights, {245, 255});
    Tensor bias(DType::kInt32, {4});
    const int64_t depth = weights.element_count() / 4;
    for (int64_t i = 0; i < 4 * depth; ++i) bias.values<int32_t>()[i / depth] -= 255 * factors.values<uint8_t>()[i];
    const Rescale rescale{.weight_scales = {1}, .output = {}, .bounds = {-128, 127}};
    const Op op = is_depthwise || g.one_in(2)
                      ? Op(IntegerConv{{{}, is_depthwise ? 4 : 1}, rescale})
                      : Op(IntegerConvTranspose{{{.pads_begin = {2, 2}, .pads_end = {2, 2}}}, rescale});
    return std::vector{g.add(op, {x, g.constant(factors), g.constant(bias)})};
  });
}

// Factors that are nearly ties, times sums that a float cannot hold.
TEST(Vulkan, RescalingInFloats) {
  expect_matches({.seeds = 4}, [](RandomGraph& g) {
    constexpr int64_t kOutputs = 4096;
    const Tensor bias = integers(g, DType::kInt32, {kOutputs}, {-(1 << 27), 1 << 27});
    Rescale rescale{
        .rounding = Rescale::Rounding::kFloatEven, .weight_scales = {}, .output = {}, .bounds = {-128, 127}};
    for (const int32_t sum : bias.values<int32_t>())
      rescale.weight_scales.push_back((static_cast<float>(g.between(0, 126)) + 0.5F) /
                                      std::abs(static_cast<float>(sum)));
    const ValueId weights = g.constant(integers(g, DType::kInt8, {1, kOutputs}, {-1, 1}));
    return std::vector{
        g.add(IntegerMatMul{{}, rescale}, {input_bytes(g, DType::kInt8, {9, 1}), weights, g.constant(bias)})};
  });
}

TEST(Vulkan, SumsThatGoOnAsFloats) {
  expect_matches({.seeds = 5}, [](RandomGraph& g) {
    const ValueId x = image_bytes(g, g.between(2, 9));
    const int64_t channels = g.shape(x).back();
    const int64_t groups = g.pick<int64_t>({1, channels});
    RandomProduct product(g, x, {channels, 2, 3, channels / groups}, channels, true);
    product.operands[kBiasOperand] = g.constant(integers(g, DType::kInt32, {channels}, {INT32_MIN, INT32_MAX}));
    const ValueId sums = g.add(IntegerConv{{kSame, groups}, std::nullopt}, product.operands);
    return std::vector{sums, cast(g, sums, DType::kFloat32)};
  });
}

TEST(Vulkan, QuantizeAtTiesAndDequantize) {
  expect_matches({.seeds = 40, .step = "thresholds"}, [](RandomGraph& g) {
    const Quantization q = random_quantization(g, byte_type(g));
    const ValueId x = g.random_input({g.between(1, 700)}, -8, 8);
    for (float& value : g.inputs[0].values<float>()) {
      if (g.one_in(2)) value = (std::floor(value / q.scale) + 0.5F) * q.scale;
      if (g.one_in(3)) value = std::nextafter(value, g.pick({-9.0F, 9.0F}));
      if (g.one_in(30)) value = g.pick({std::nanf(""), -std::nanf(""), INFINITY, -INFINITY, -0.0F, 1e-42F});
    }
    const ValueId scale = g.scalar(DType::kFloat32, q.scale);
    const ValueId bytes = g.add(Quantize{q.dtype, g.pick({Quantize::Tie::kEven, Quantize::Tie::kAway})},
                                {x, scale, g.scalar(q.dtype, q.zero_point)});
    const ValueId mapped = maybe_lookup(g, bytes);
    return std::vector{bytes, g.add(Dequantize{}, {mapped, scale, constant_bytes(g, g.dtype(mapped), {})})};
  });
}

TEST(Vulkan, PoolsAndMeansOfBytes) {
  expect_matches({.seeds = 20}, [](RandomGraph& g) {
    const ValueId x = image_bytes(g, g.channels());
    Pool pool{g.pick({Pool::Kind::kMax, Pool::Kind::kAverage}), {g.between(1, 4), g.between(1, 4)}};
    pool.window = g.window(g.shape(x), pool.kernel);
    pool.window.rounding = g.pick({Window::Rounding::kFloor, Window::Rounding::kCeilKeepingLast});
    pool.divisor = g.pick({Pool::Divisor::kInsideImage, Pool::Divisor::kInsidePadding});
    const QuantizedMean mean{random_quantization(g, g.dtype(x)), random_quantization(g, g.dtype(x)), g.one_in(2),
                             !g.one_in(4), g.one_in(2)};
    return std::vector{maybe_lookup(g, g.add(pool, {x})), g.add(mean, {x, g.ints(g.pick<Shape>({{2, 1}, {3}, {1}}))})};
  });
}

TEST(Vulkan, SoftmaxOfBytes) {
  expect_matches({.seeds = 40}, [](RandomGraph& g) {
    const DType dtype = byte_type(g);
    const ValueId x = input_bytes(g, dtype, {g.between(1, 70), g.pick<int64_t>({1, 2, 12, 1001, 4095})});
    return std::vector{g.add(QuantizedSoftmax{{dtype, random_scale(g, -14, 5)}, dtype}, {x})};
  });
}

TEST(Vulkan, ResizeOfBytes) {
  expect_matches({.seeds = 80, .may_decline = "interpolates integers"}, [](RandomGraph& g) {
    const ValueId x = image_bytes(g, g.channels());
    const Resize doubling{
        .axes = {1, 2}, .filter = Resize::Filter::kLinear, .arithmetic = Resize::Arithmetic::kRoundedFloat};
    return std::vector{byte_resize(g, x),
                       g.add(doubling, {x, kAbsent, g.ints({2 * g.shape(x)[1], 4 * g.shape(x)[2]})})};
  });
}

TEST(Vulkan, ResidualBlocksOfBytes) {
  expect_matches({.seeds = 8, .may_decline = "no shader", .step = "Conv+Sub"}, [](RandomGraph& g) {
    const ValueId x = image_bytes(g, g.channels());
    const int64_t channels = g.shape(x).back();
    RandomProduct product(g, x, {channels, 1, 3, channels}, channels, true);
    product.rescale->output = random_quantization(g, g.dtype(x));
    product.rescale->bounds = bounds_of(g.dtype(x));
    ValueId y = g.add(IntegerConv{{kSame}, product.rescale}, product.operands);
    y = maybe_lookup(g, g.one_in(2) ? quantized_binary(g, x, y) : quantized_binary(g, y, x));
    const ValueId gate = constant_bytes(g, g.dtype(y), {g.shape(y).back()});
    return std::vector{random_movement(g, quantized_binary(g, y, gate))};
  });
}

// Side by side, as in a detector's heads and an Inception block.
std::vector<ValueId> concatenated_layers(RandomGraph& g) {
  const ValueId x = g.random_input({g.between(1, 2), g.between(3, 9), g.between(3, 12), g.pick<int64_t>({3, 8, 40})});
  const int64_t channels = g.shape(x).back();
  const bool as_lists = g.one_in(2);
  std::vector<ValueId> parts;
  for (int64_t count = 0; count < 3; ++count) {
    const ValueId y = g.one_in(4) ? g.conv(x, {3, 3}, channels, channels, kSame)
                                  : g.conv(x, {g.between(1, 3), 3}, g.pick<int64_t>({4, 6, 24}), 1, kSame);
    parts.push_back(as_lists ? reshape(g, y, {g.shape(x)[0], g.shape(y).element_count() / g.shape(x)[0]}) : y);
  }
  const ValueId whole = g.add(Concat{as_lists ? 1 : 3}, parts);
  return g.one_in(3) ? std::vector{whole, parts[1]} : std::vector{whole};
}

TEST(Vulkan, ConcatenatedLayers) { expect_matches({.seeds = 8, .tolerance = 1e-5}, concatenated_layers); }

TEST(Vulkan, ConcatenatedLayersInFloat16) {
  expect_matches({.seeds = 8, .tolerance = 3e-3, .precision = Precision::kRelaxed, .step = "float16"},
                 concatenated_layers);
}

TEST(Vulkan, DeepLayersInParts) {
  expect_matches({.seeds = 10, .tolerance = 1e-5, .step = "parts"}, [](RandomGraph& g) {
    const Shape shape = {1, g.between(1, 3), g.between(1, 3), g.between(100, 700)};
    return std::vector{g.conv(g.random_input(shape), {1, 2}, g.between(1, 9), 1, kSame),
                       integer_conv(g, input_bytes(g, byte_type(g), shape), {1, 1}, g.between(1, 9), 1, {}, true)};
  });
}

TEST(Vulkan, TransposedWindows) {
  expect_matches({.seeds = 30}, [](RandomGraph& g) {
    const ValueId x = image_bytes(g, 3);
    const RandomProduct product(g, x, {g.between(1, 5), g.between(1, 5), g.between(3, 4), 3}, 1, true);
    ConvTranspose op{{.strides = {g.between(1, 4), g.between(1, 3)}, .dilations = {g.between(1, 2), 1}}};
    if (g.one_in(2)) {
      op.window.padding = Window::Padding::kSameUpper;
    } else {
      op.window.pads_begin = {0, g.between(0, 2)};
    }
    return std::vector{g.add(IntegerConvTranspose{op, product.rescale}, {x, product.operands[1]})};
  });
}

TEST(Vulkan, PadsAndGathersOfChannels) {
  expect_matches({.seeds = 60}, [](RandomGraph& g) {
    const ValueId x = g.random_input({2, g.between(1, 5), g.pick<int64_t>({8, 12, 13})});
    const auto amount = [&] { return g.pick<int64_t>({0, 4, 4, -4, 3}); };
    const Pad pad{g.pick({Pad::Mode::kConstant, Pad::Mode::kReflect})};
    return std::vector{
        g.add(pad, {x, g.ints({0, 0, std::abs(amount()), 0, 0, amount()})}),
        g.add(Gather{2}, {x, g.ints(g.pick<Shape>({{4, 5, 6, 7, 0, 1, 2, 3}, {7, 5, 3}, {1, 3, 5, 7}, {2, 2}}))})};
  });
}

TEST(Vulkan, SqueezeExciteAndAdd) {
  expect_matches({.seeds = 10, .tolerance = 1e-5, .step = "Mul+Add"}, [](RandomGraph& g) {
    const Shape image = {g.pick<int64_t>({3, 70}), 65};
    const ValueId x = g.random_input({2, image[0], image[1], g.between(3, 4)}, 0, 1);
    const ValueId means = g.add(Pool{Pool::Kind::kAverage, image}, {x});
    return std::vector{binary(g, Binary::Kind::kAdd, x, binary(g, Binary::Kind::kMul, means, x))};
  });
}

TEST(Vulkan, APartitionThatOnlyReshapes) {
  expect_matches({.seeds = 5}, [](RandomGraph& g) { return std::vector{reshape(g, g.random_input({3, 5}), {15})}; });
}

}  // namespace
}  // namespace halfpixel::test
