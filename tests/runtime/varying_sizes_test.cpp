// A model is compiled once and bound to each size. Whatever the order of the sizes, and whatever coincides among them,
// the answer must be that of the graph as written, specialised for that size alone and run on the reference.
#include <gtest/gtest.h>

#include "halfpixel/error.hpp"
#include "ops/gather.hpp"
#include "ops/matmul.hpp"
#include "ops/quantize.hpp"
#include "ops/resize.hpp"
#include "ops/softmax.hpp"
#include "passes/pass_checks.hpp"
#include "passes/passes.hpp"
#include "runtime/varying_sizes.hpp"
#include "support/backends.hpp"

namespace halfpixel::test {
namespace {

TEST(VaryingSizes, EverySizeGivesTheAnswerOfTheGraphAsWritten) {
  int64_t answers = 0;
  int64_t compilations = 0;
  const auto find_fault = [](const std::vector<Tensor>& actual, const Graph& graph, const std::vector<Tensor>& inputs) {
    return mismatch(actual, run_reference(graph, inputs), 1e-4);
  };
  const auto body = [&](RandomGraph& g) {
    const StreamOutcome outcome = try_random_stream(g, 16, find_fault);
    EXPECT_EQ(outcome.fault, "");
    answers += outcome.answers;
    compilations += outcome.compilations;
  };
  for_each_seed(seeds_to_run(200), body, /*specialized=*/false);
  EXPECT_LT(compilations, answers * 2 / 3);  // Otherwise little was bound.
}

TEST(VaryingSizes, AStreamIsCompiledOnce) {
  RandomGraph g(1, /*specialized=*/false);
  const Var x = {&g, g.input({DType::kFloat32, {1, 3, kUnknown, kUnknown}})};
  const Var y = transposed_convolution(g, self_attention(g, mixed(g, x, 3)));
  const Graph graph = Builder(g).finish({y.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.threads = 1});
  for (int64_t size = 2; size < 40; ++size) run_on(runner, g.floats({1, 3, size, 3 + size * 7 % 5}));
  EXPECT_EQ(model->compiler(0).compilations(), 1);
}

TEST(VaryingSizes, ASquareFirstImageDoesNotCostASecondCompilation) {
  RandomGraph g(1, /*specialized=*/false);
  const Var x = {&g, g.input({DType::kFloat32, {1, 3, kUnknown, kUnknown}})};
  const Var y = transposed_convolution(g, mixed(g, x, 3));
  const std::unique_ptr<LoadedModel> model = model_of(Builder(g).finish({y.id}));
  Runner runner(*model, {.threads = 1});
  for (const int64_t width : {8, 13, 5}) run_on(runner, g.floats({1, 3, 8, width}));
  EXPECT_EQ(model->compiler(0).compilations(), 1);
}

// As in decoding: one token goes through many layers, and only its attention sees how long the past is.
TEST(VaryingSizes, MostLayersAreFixed) {
  RandomGraph g(3, /*specialized=*/false);
  const Var past = {&g, g.input({DType::kFloat32, {2, kUnknown, 8}})};
  Var token = past.sliced(1, 0, 1);
  Var present = past;
  for (int block = 0; block < 3; ++block) {
    for (int i = 0; i < 12; ++i)
      token = token.apply(MatMul{}, {past.other(g.random_constant({8, 8}))}).apply(Softmax{-1});
    present = join({past, token}, 1);
    token = token + token.apply(MatMul{true}, {present}).apply(Softmax{-1}).apply(MatMul{}, {present});
  }
  const Var y = join({present, token}, 1);
  const Graph graph = Builder(g).finish({y.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.threads = 1});
  for (int64_t length = 2; length < 40; ++length) {
    const Tensor input = g.floats({2, length, 8});
    EXPECT_EQ(mismatch({run_on(runner, input)}, run_reference(specialized_for(graph, {input}), {input}), 1e-5), "");
  }
  EXPECT_EQ(model->compiler(0).compilations(), 1);
}

// Each layer looks up a row of the past. The lookups are alike, so they share their steps.
TEST(VaryingSizes, LayersThatAreAlikeKeepTheirNames) {
  RandomGraph g(5, /*specialized=*/false);
  const Var past = {&g, g.input({DType::kFloat32, {kUnknown, 8}})};
  Var token = past.sliced(0, 0, 1);
  for (int layer = 0; layer < 4; ++layer) {
    g.set_name("fixed");
    for (int i = 0; i < 12; ++i)
      token = token.apply(MatMul{}, {past.other(g.random_constant({8, 8}))}).apply(Softmax{-1});
    const Var row = (token.sliced(1, 0, 1) * 0.5 + (2 * layer + 0.25)).as(DType::kInt64).reshaped({1});
    g.set_name(text("lookup {}", layer));
    token = past.apply(Gather{0}, {row});
  }
  const Graph graph = Builder(g).finish({token.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.threads = 1});
  const Tensor input = g.floats({9, 8});
  EXPECT_EQ(mismatch({run_on(runner, input)}, run_reference(specialized_for(graph, {input}), {input}), 0.0), "");
  Names lookups;
  for (const StepProfile& step : runner.profile({{"x", input}}, 1)) {
    if (step.op == "Gather") lookups.push_back(step.name);
  }
  EXPECT_EQ(lookups, (Names{"lookup 0", "lookup 1", "lookup 2", "lookup 3"}));
  try {
    run_on(runner, g.floats({4, 8}));
    ADD_FAILURE() << "row 4 of 4 was read";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("lookup 2"), std::string::npos) << error.what();
  }
}

// The mask is added to [batch, heads, ...], and the products are of [batch * heads, ...].
TEST(VaryingSizes, AMaskForAllHeadsIsNotCopiedForEach) {
  RandomGraph g(6, /*specialized=*/false);
  const Var x = {&g, g.input({DType::kFloat32, {6, kUnknown, 4}})};
  const Var square = join({x.size(1), x.size(1)});
  const Var scores = x.apply(MatMul{true}, {x}).reshaped(std::vector{x.ints({2, 3}), square});
  const Var mask = where(positions(scores, 3) <= positions(scores, 2), x.number(0), x.number(-1e9));
  const Var y = (scores + mask).reshaped(std::vector{x.ints({6}), square}).apply(Softmax{-1}).apply(MatMul{}, {x});
  const Graph graph = Builder(g).finish({y.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.threads = 1});
  for (const int64_t length : {7, 30, 2}) {
    const Tensor input = g.floats({6, length, 4});
    const Graph for_one_size = specialized_for(graph, {input});
    EXPECT_EQ(mismatch({run_on(runner, input)}, run_reference(for_one_size, {input}), 1e-5), "");
    const Graph fused = recognize_attention(for_one_size);
    ASSERT_EQ(operators(fused).back(), "Attention");
    EXPECT_EQ(fused.shape(fused.nodes.back().inputs[3]), (Shape{length, length}));
  }
}

// Both the depth and the columns of the second product vary. Float sums of that depth would round otherwise.
TEST(VaryingSizes, QuantizedProductsGiveTheIntegersOfOneSize) {
  RandomGraph g(4, /*specialized=*/false);
  const Var x = {&g, g.input({DType::kFloat32, {1, kUnknown, 24}})};
  const auto requantized = [&](Var real, double scale) {
    const Var integers = real.apply(Quantize{DType::kInt8, Quantize::Tie::kEven}, {x.number(scale)});
    return integers.apply(Dequantize{}, {x.number(scale)});
  };
  const Var rows = requantized(x, 0.0081);
  const Var scores = requantized(rows.apply(MatMul{true}, {rows}), 0.07);
  const Var y = requantized(scores.apply(MatMul{}, {scores}), 1.3);
  const Graph graph = Builder(g).finish({y.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.threads = 1});
  for (int64_t length = 5; length < 200; length += 23) {
    const Tensor input = g.floats({1, length, 24});
    const Graph for_one_size = simplify(specialized_for(graph, {input}));
    EXPECT_EQ(mismatch({run_on(runner, input)}, run_reference(for_one_size, {input}), 0.0), "");
    const auto is_integer_product = [](const StepProfile& step) { return step.kernel == "batched matrix of bytes"; };
    EXPECT_EQ(std::ranges::count_if(runner.profile({{"x", input}}, 1), is_integer_product), 2);
  }
  EXPECT_EQ(model->compiler(0).compilations(), 1);
}

// The batch is large enough to be run item by item.
TEST(VaryingSizes, BatchesOfLargeImages) {
  RandomGraph g(2, /*specialized=*/false);
  const Var x = {&g, g.input({DType::kFloat32, {kUnknown, 3, kUnknown, kUnknown}})};
  const Var y = padded_to_even(g, mixed(g, x, 3));
  const Var doubled = y.apply(Resize{.axes = {0, 2, 3}}, {x.other(kAbsent), join({x.size(0), x.sizes(2)})});
  const Var rows = doubled.reshaped({0, -1});
  const Graph graph = Builder(g).finish({rows.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.threads = 2});
  for (const Shape& shape : {Shape{4, 3, 200, 180}, Shape{3, 3, 150, 220}, Shape{2, 3, 201, 199}, Shape{5, 3, 9, 8}}) {
    const Tensor input = g.floats(shape);
    EXPECT_EQ(mismatch({run_on(runner, input)}, run_reference(specialized_for(graph, {input}), {input}), 1e-5), "");
    if (shape[2] > 100) {
      EXPECT_TRUE(runner.profile({{"x", input}}, 1)[0].kernel.ends_with("item by item"));
    }
  }
}

}  // namespace
}  // namespace halfpixel::test
