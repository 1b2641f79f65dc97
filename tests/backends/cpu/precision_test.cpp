#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu.hpp"
#include "core/text.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "support/backends.hpp"

namespace halfpixel::test {
namespace {

using cpu::Machine;

bool any_machine_has(uint32_t feature) {
  return std::ranges::any_of(cpu::available_machines(), [&](const Machine& machine) { return machine.has(feature); });
}

ValueId matmul_by(RandomGraph& g, ValueId x, const Tensor& weights, bool transpose_b) {
  return g.add(MatMul{.transpose_b = transpose_b}, {x, g.constant(weights)});
}

TEST(CpuRelaxed, Bfloat16Products) {
  if (!any_machine_has(cpu::kBfloat16Dot)) GTEST_SKIP() << "the processor has no fast bfloat16 dot product";
  const Property property = {.seeds = 150,
                             .tolerance = 2e-2,
                             .kernel = "on bfloat16 matrix",
                             .precision = Precision::kRelaxed,
                             .hides_float16 = true};
  expect_cpu_matches_reference(property, [](RandomGraph& g) {
    if (g.one_in(4)) {
      const int64_t depth = 2 * g.between(3, 70);
      const int64_t outputs = g.channels() * g.between(1, 3);
      const bool transpose_b = g.one_in(2);
      const Tensor weights = g.floats(transpose_b ? Shape{outputs, depth} : Shape{depth, outputs}, -0.2F, 0.2F);
      return std::vector{g.epilogue(matmul_by(g, g.random_operand({g.between(1, 40), depth}), weights, transpose_b))};
    }
    const int64_t groups = g.pick<int64_t>({1, 1, 2, 3});
    const ValueId x = g.random_operand({g.between(1, 2), g.between(1, 9), g.between(1, 20), groups * g.between(2, 24)});
    const Shape kernel = g.one_in(2) ? Shape{1, 1} : Shape{g.between(1, 3), g.between(1, 4)};
    return std::vector{g.epilogue(g.conv(x, kernel, groups * g.channels(), groups, g.window(g.shape(x), kernel)))};
  });
}

// Each machine's results for one graph, wherever a step runs on such a kernel.
std::vector<std::vector<Tensor>> results_on(std::string_view kernel, const Graph& graph,
                                            const std::vector<Tensor>& inputs, int64_t cache_bytes = 1 << 20) {
  std::vector<std::vector<Tensor>> results;
  for (Machine machine : cpu::available_machines()) {
    machine.features &= ~uint32_t{cpu::kBfloat16Dot};
    machine.cache_bytes = cache_bytes;
    WeightCache weights;
    const auto executable = make_cpu_backend(machine, {Precision::kRelaxed})->compile(graph, weights);
    const auto is_on_it = [&](const StepProfile& step) { return step.kernel.starts_with(kernel); };
    if (std::ranges::any_of(executable->steps(), is_on_it))
      results.push_back(run_guarded(*executable, graph, inputs, 2));
  }
  return results;
}

class CpuBlockFloats : public testing::Test {
 protected:
  void SetUp() override {
    if (!any_machine_has(cpu::kAvx2)) GTEST_SKIP() << "block floating point needs AVX2";
  }

  // A tenth of bfloat16's error.
  static constexpr double kTolerance = 5e-4;
};

TEST_F(CpuBlockFloats, PointwiseLayersAndWinograd) {
  int on_matrix = 0;
  int on_winograd = 0;
  for (int seed = 0; seed < seeds_to_run(40); ++seed) {
    RandomGraph g(seed);
    const bool is_3x3 = seed % 2 == 0;
    const ValueId x = g.random_operand({g.between(1, 2), g.between(4, 13), g.between(4, 17), g.between(30, 90)});
    const Window window = {.pads_begin = {is_3x3, is_3x3}, .pads_end = {is_3x3, is_3x3}};
    const ValueId y = g.epilogue(g.conv(x, is_3x3 ? Shape{3, 3} : Shape{1, 1}, g.between(30, 100), 1, window));
    const std::vector<Tensor> inputs = g.inputs;
    const int64_t cache_bytes = int64_t{1} << g.between(16, 21);
    const Graph graph = std::move(g).finish({y});
    const std::vector<Tensor> expected = run_reference(graph, inputs);
    for (const auto& actual : results_on("scaled int16", graph, inputs, cache_bytes)) {
      ++(is_3x3 ? on_winograd : on_matrix);
      ASSERT_EQ(test::mismatch(actual, expected, is_3x3 ? 8 * kTolerance : kTolerance), "") << "seed " << seed;
    }
  }
  EXPECT_GT(on_matrix, 0);
  EXPECT_GT(on_winograd, 0);
}

// Raw pixels, whose mean the weights cancel. In bfloat16 the error would be a hundredth.
TEST_F(CpuBlockFloats, FirstLayers) {
  int on_image = 0;
  for (int seed = 0; seed < seeds_to_run(60); ++seed) {
    RandomGraph g(seed);
    const Shape size = {g.between(1, 2), g.between(7, 12), g.between(7, 70), 3};
    const ValueId x = g.one_in(2)
                          ? g.random_input(size, 100, 255)
                          : transpose(g, g.random_input({size[0], 3, size[1], size[2]}, 100, 255), {0, 2, 3, 1});
    const Shape kernel = {g.between(3, 7), g.between(3, 7)};
    const ValueId y = g.conv(x, kernel, g.between(30, 100), 1, g.window(size, kernel));
    const ValueId result = g.one_in(2) ? y : g.add(relu(), {y});
    const std::vector<Tensor> inputs = g.inputs;
    const Graph graph = std::move(g).finish({result});
    for (const auto& actual : results_on("scaled int16 image", graph, inputs)) {
      ++on_image;
      ASSERT_EQ(test::mismatch(actual, run_reference(graph, inputs), kTolerance), "") << "seed " << seed;
    }
  }
  EXPECT_GT(on_image, 0);
}

// Equal signs make the largest sum that there can be. What is not finite spoils the rows whose windows hold it.
TEST_F(CpuBlockFloats, FirstLayersNeitherOverflowNorHideAnInfinity) {
  constexpr int64_t kSide = 7;
  constexpr int64_t kOutputs = 64;
  for (const float level : {1e-12F, 1.0F, 255.0F, 1e30F}) {
    RandomGraph g(1);
    const ValueId x = g.random_input({1, 3 * kSide, kSide, 3}, level, level);
    const Conv op = {.window = {.strides = {kSide, kSide}}};
    const ValueId y = g.add(op, {x, g.constant(g.floats({kOutputs, kSide, kSide, 3}, 1, 1))});
    const std::vector<Tensor> inputs = g.inputs;
    g.inputs[0].values<float>().front() = -INFINITY;
    g.inputs[0].values<float>().back() = NAN;
    const auto results = results_on("scaled int16 image", std::move(g).finish({y}), inputs);
    ASSERT_FALSE(results.empty());
    for (const std::vector<Tensor>& actual : results) {
      for (int64_t i = 0; i < 3 * kOutputs; ++i) {
        const float result = actual[0].values<float>()[i] / level / (kSide * kSide * 3);
        ASSERT_TRUE(i / kOutputs == 1 ? std::abs(result - 1) < kTolerance : std::isnan(result)) << i << ": " << result;
      }
    }
  }
}

TEST(CpuRelaxed, ActivationsStayWithinTheirBound) {
  constexpr int64_t kCount = 4001;
  for (const Unary& activation :
       {Unary{Unary::Kind::kSwish, 1}, Unary{Unary::Kind::kSwish, 1.702F}, Unary{Unary::Kind::kGelu}}) {
    RandomGraph g(1);
    const ValueId x = g.random_input({kCount, 1}, -12, 12);
    const ValueId y = g.add(activation, {matmul_by(g, x, g.floats({1, 1}, 1, 1), false)});
    std::ranges::copy(std::array{0.0F, 100.0F, -100.0F, 1e4F, -1e4F, 1e-3F}, g.inputs[0].values<float>().begin());
    const std::vector<Tensor> inputs = g.inputs;
    const Graph graph = std::move(g).finish({y});
    const Tensor expected = run_reference(graph, inputs)[0];
    const auto results = results_on("matrix", graph, inputs);
    ASSERT_FALSE(results.empty());
    for (const std::vector<Tensor>& actual : results) {
      for (int64_t i = 0; i < kCount; ++i) {
        const float input = inputs[0].values<float>()[i];
        ASSERT_NEAR(actual[0].values<float>()[i], expected.values<float>()[i], 2e-4 * std::abs(input)) << input;
      }
    }
  }
}

// Each row is judged by its own magnitude.
TEST_F(CpuBlockFloats, RowsAndChannelsMayHaveAnyScale) {
  constexpr int64_t kDepth = 203;
  constexpr int64_t kOutputs = 70;
  const std::vector<float> row_scales = {1, 1e-24F, 1e25F, 0, 1e-12F, 7e4F, 1e19F};
  RandomGraph g(1);
  Tensor weights = g.floats({kDepth, kOutputs});
  const ValueId x = g.random_input({std::ssize(row_scales), kDepth});
  for (int64_t k = 0; k < kDepth; ++k) {
    const float channel_scale = std::pow(10.0F, static_cast<float>(k % 9 - 4));
    for (float& weight : weights.values<float>().subspan(k * kOutputs, kOutputs))
      weight *= k == 5 ? 0 : 1 / channel_scale;
    for (size_t row = 0; row < row_scales.size(); ++row)
      g.inputs[0].values<float>()[row * kDepth + k] *= channel_scale * row_scales[row];
  }
  const ValueId y = matmul_by(g, x, weights, false);
  const std::vector<Tensor> inputs = g.inputs;
  const Graph graph = std::move(g).finish({y});
  const Tensor expected = run_reference(graph, inputs)[0];
  const auto results = results_on("scaled int16", graph, inputs);
  ASSERT_FALSE(results.empty());
  for (const std::vector<Tensor>& actual : results) {
    for (size_t i = 0; i < expected.size(); ++i) {
      const double bound = kTolerance * 15 * row_scales[i / kOutputs];
      ASSERT_NEAR(actual[0].values<float>()[i], expected.values<float>()[i], bound) << "element " << i;
    }
  }
}

// Equal signs make the largest sum that there can be. What is not finite spoils its own row, and no other.
TEST_F(CpuBlockFloats, NeitherOverflowsNorHidesAnInfinity) {
  constexpr int64_t kDepth = 5000;
  constexpr int64_t kOutputs = 64;
  RandomGraph g(1);
  const ValueId y = matmul_by(g, g.random_input({3, kDepth}, 1, 1), g.floats({kOutputs, kDepth}, 1, 1), true);
  const std::vector<Tensor> inputs = g.inputs;
  g.inputs[0].values<float>()[kDepth - 1] = INFINITY;
  g.inputs[0].values<float>()[2 * kDepth] = NAN;
  const auto results = results_on("scaled int16", std::move(g).finish({y}), inputs);
  ASSERT_FALSE(results.empty());
  for (const std::vector<Tensor>& actual : results) {
    for (int64_t i = 0; i < 3 * kOutputs; ++i) {
      const float result = actual[0].values<float>()[i];
      ASSERT_TRUE(i / kOutputs == 1 ? std::abs(result / kDepth - 1) < 5e-3 : std::isnan(result)) << i << ": " << result;
    }
  }
}

// The twin's weights differ in one that 16 bits cannot hold, and that only ever meets zeros.
TEST(CpuNarrowWeights, GiveTheBitsOfFloat32Weights) {
  for (int seed = 0; seed < seeds_to_run(24); ++seed) {
    const DType stored = seed % 2 == 0 ? DType::kFloat16 : DType::kBfloat16;
    const auto run = [&](Machine machine, bool is_twin) {
      RandomGraph g(seed);
      const int64_t depth = g.pick<int64_t>({401, 1024, 1600, 4200});
      const int64_t outputs = depth > 2000 ? 70 : g.pick<int64_t>({176, 199, 224});
      // bfloat16's range tells it from float16.
      const float size = stored == DType::kFloat16 ? 0.01F : 1e-7F;
      Tensor weights = g.floats({depth, outputs}, -size, size).cast(stored).cast(DType::kFloat32);
      if (is_twin) weights.values<float>()[0] = 0.1F;
      const ValueId x = g.random_input({g.pick<int64_t>({1, 2, 3, 7, 16, 24, 25, 50}), depth});
      for (size_t i = 0; i < g.inputs[0].size(); i += depth) g.inputs[0].values<float>()[i] = 0;
      const ValueId y = g.epilogue(matmul_by(g, x, weights, false));
      const std::vector<Tensor> inputs = g.inputs;
      machine.cache_bytes = int64_t{1} << g.between(17, 21);
      const Graph graph = std::move(g).finish({y});
      WeightCache cache;
      const auto executable = make_cpu_backend(machine)->compile(graph, cache);
      const auto is_narrow = [&](const StepProfile& step) {
        return step.kernel.starts_with(text("matrix of {} weights", stored));
      };
      EXPECT_NE(std::ranges::any_of(executable->steps(), is_narrow), is_twin);
      return run_guarded(*executable, graph, inputs, 2);
    };
    for (const Machine& machine : cpu::available_machines())
      ASSERT_EQ(test::mismatch(run(machine, false), run(machine, true), 0), "")
          << "seed " << seed << ", " << machine.name;
  }
}

}  // namespace
}  // namespace halfpixel::test
