// Every scale is a power of two, so the float operators are exact, and fusing them must change no bit.
#include <gtest/gtest.h>

#include <algorithm>

#include "ops/concat.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"
#include "ops/quantize.hpp"
#include "ops/unary.hpp"
#include "pass_checks.hpp"
#include "passes/passes.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

using enum Binary::Kind;

// Few enough forms that neighbours often share one.
ValueId requantized(RandomGraph& g, ValueId x) {
  const DType dtype = g.one_in(4) ? DType::kUint8 : DType::kInt8;
  const ValueId scale = g.scalar(DType::kFloat32, g.one_in(3) ? 0x1p-4 : 0x1p-5);
  const ValueId zero_point = g.one_in(2) ? kAbsent : g.scalar(dtype, dtype == DType::kUint8 ? 130 : -9);
  return g.add(Dequantize{}, {g.add(Quantize{dtype, Quantize::Tie::kEven}, {x, scale, zero_point}), scale, zero_point});
}

ValueId weights(RandomGraph& g, const Shape& shape, int64_t axis) {
  Tensor scales(DType::kFloat32, g.one_in(2) ? Shape{} : Shape{shape[axis]});
  for (float& scale : scales.values<float>()) scale = g.pick({0x1p-7F, 0x1p-8F});
  const ValueId zero_points = cast(g, g.random_constant(scales.shape(), -5, 5), DType::kInt8);
  return g.add(Dequantize{axis},
               {cast(g, g.random_constant(shape, -40, 40), DType::kInt8), g.constant(scales), zero_points});
}

ValueId bias(RandomGraph& g, int64_t channels, double scale) {
  const ValueId integers = cast(g, g.random_constant({channels}, -100, 100), DType::kInt32);
  return g.add(Dequantize{}, {integers, g.scalar(DType::kFloat32, scale)});
}

// On a channels-first image.
ValueId convolved(RandomGraph& g, ValueId x, double bias_scale) {
  const int64_t outputs = g.between(1, 6);
  const ValueId filter = transpose(g, weights(g, {outputs, g.shape(x)[1], 3, 2}, 0), {0, 2, 3, 1});
  return channels_first_layer(g, x, [&](ValueId image) {
    return g.add(Conv{kSameSize}, {image, filter, g.one_in(4) ? kAbsent : bias(g, outputs, bias_scale)});
  });
}

ValueId multiplied(RandomGraph& g, ValueId x, double bias_scale) {
  const int64_t columns = g.between(1, 6);
  const ValueId y = g.add(MatMul{}, {x, weights(g, {g.shape(x).back(), columns}, 1)});
  return g.one_in(2) ? y : binary(g, kAdd, y, bias(g, columns, bias_scale));
}

ValueId maybe_clamped(RandomGraph& g, ValueId x) {
  return g.one_in(2) ? x : g.add(g.pick<Unary>({relu(), {Unary::Kind::kClamp, -0.3F, 0.9F}}), {x});
}

ValueId block_that_fuses(RandomGraph& g, ValueId x) {
  switch (g.between(0, 5)) {
    case 0: return maybe_clamped(g, convolved(g, x, 0x1p-8));
    case 1: return maybe_clamped(g, multiplied(g, x, 0x1p-8));
    case 2:
      return maybe_clamped(g, binary(g, g.pick({kAdd, kSub, kMul}), x, requantized(g, g.random_input(g.shape(x)))));
    case 3: return binary(g, kMul, x, g.add(Unary{Unary::Kind::kSigmoid}, {binary_scalar(g, kAdd, x, 0.25)}));
    case 4: return g.add(Concat{1}, {x, maybe_clamped(g, convolved(g, x, 0x1p-8))});
    default:
      return channels_first_layer(
          g, x, [&](ValueId image) { return g.add(Pool{Pool::Kind::kMax, {2, 2}, kSameSize}, {image}); });
  }
}

Graph sink_and_fuse(Graph graph) { return fuse_quantized(sink_transposes(std::move(graph))); }

TEST(FuseQuantized, LeavesNoFloatsInsideAQuantizedNetwork) {
  const auto body = [](RandomGraph& g) {
    g.keep_dequantize();
    ValueId x = requantized(g, g.random_input({g.between(1, 2), 3, 5, 4}, -3, 3));
    for (int64_t blocks = g.between(1, 6); blocks > 0; --blocks) x = requantized(g, block_that_fuses(g, x));
    const Graph graph = checked(sink_and_fuse, g, {x}, /*tolerance=*/0);
    const auto gives_floats = [&](const Node& node) { return graph.dtype(node.outputs[0]) == DType::kFloat32; };
    EXPECT_EQ(std::ranges::count_if(graph.nodes, gives_floats), 1) << dump(graph);
  };
  for_each_seed(200, body, /*specialized=*/false);
}

TEST(FuseQuantized, KeepsTheAnswerWhereverTheConversionsAre) {
  const auto body = [](RandomGraph& g) {
    g.keep_dequantize();
    ValueId x = requantized(g, g.random_input({g.between(1, 2), 3, 5, 4}, -3, 3));
    std::vector<ValueId> outputs;
    for (int64_t blocks = g.between(1, 5); blocks > 0 && g.shape(x).element_count() < 3000; --blocks) {
      while (g.one_in(2)) x = random_movement(g, x);
      // A bias this fine is mostly no whole number of the sum's units.
      const double bias_scale = g.pick({0x1p-8, 0x1p-15});
      if (g.rank(x) == 4 && g.one_in(2)) x = convolved(g, g.one_in(2) ? x : requantized(g, x), bias_scale);
      if (g.rank(x) > 1 && g.one_in(4)) x = multiplied(g, requantized(g, x), bias_scale);
      if (g.one_in(5)) outputs.push_back(x);
      if (g.one_in(2)) x = g.activation(x);
      while (g.one_in(3)) x = random_movement(g, x);
      if (g.one_in(5)) outputs.push_back(requantized(g, x));
      x = requantized(g, x);
    }
    outputs.push_back(x);
    const Graph graph = checked(sink_and_fuse, g, outputs, /*tolerance=*/0);
    for (const Node& node : graph.nodes) {
      EXPECT_FALSE(node.op.is<Dequantize>() && graph.constant(node.inputs[0]) != nullptr) << "weights left unfolded";
    }
  };
  for_each_seed(300, body, /*specialized=*/false);
  for_each_seed(300, body);
}

TEST(FuseQuantized, KeepsATieRuleThatProductsLack) {
  RandomGraph g(0);
  g.keep_dequantize();
  const ValueId y = multiplied(g, requantized(g, g.random_input({300, 2})), 0x1p-8);
  const ValueId q = g.add(Quantize{DType::kInt8, Quantize::Tie::kAway}, {y, g.scalar(DType::kFloat32, 0x1p-9)});
  EXPECT_EQ(count(checked(fuse_quantized, g, {q}), "Quantize"), 2);
}

}  // namespace
}  // namespace halfpixel::test
