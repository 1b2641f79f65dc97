#include <gtest/gtest.h>

#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/generate.hpp"
#include "ops/lookup.hpp"
#include "ops/matmul.hpp"
#include "ops/pad.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_binary.hpp"
#include "ops/quantized_mean.hpp"
#include "ops/quantized_rows.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"
#include "pass_checks.hpp"
#include "passes/passes.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

using enum Binary::Kind;

ValueId convolved(RandomGraph& g, ValueId x, int64_t outputs) {
  return channels_first_layer(g, x, [&](ValueId image) { return g.conv(image, {3, 3}, outputs, 1, kSameSize); });
}

// Through integers and back, with scales along one axis.
ValueId quantized_detour(RandomGraph& g, ValueId x, int64_t axis) {
  const ValueId scales = g.random_constant({g.shape(x)[axis]}, 0.01F, 0.03F);
  ValueId q = g.add(Quantize{DType::kInt8, Quantize::Tie::kEven, axis}, {x, scales});
  const ValueId looked_up = g.add(Lookup{"Noise"}, {q, cast(g, g.random_constant({256}, -100, 100), DType::kInt8)});
  q = g.add(QuantizedBinary{kSub, QuantizedBinary::Arithmetic::kFloat, {}, {}, {}, bounds_of(DType::kInt8)},
            {q, looked_up});
  // With one scale, the axis need not exist.
  return g.one_in(2) ? g.add(Dequantize{axis}, {q, scales})
                     : g.add(Dequantize{9}, {q, g.scalar(DType::kFloat32, 0.02)});
}

// Keeps the rank.
ValueId node_without_layout(RandomGraph& g, ValueId x) {
  const int64_t axis = g.between(0, static_cast<int64_t>(g.rank(x)) - 1);
  switch (g.between(0, 8)) {
    case 0: return g.activation(x);
    case 1: return binary(g, kMul, g.random_constant({g.shape(x).back()}), x);
    case 2: return binary(g, kAdd, x, reduce(g, Reduce::Kind::kMax, x, {axis}));
    case 3: return g.add(Softmax{axis}, {x});
    case 4: return g.add(Concat{axis}, {x, slice_axis(g, x, axis, -1, kToEnd)});
    case 5: return g.add(Pad{}, {x, g.ints({1, 2}), kAbsent, g.ints({axis})});
    case 6: return g.shape(x)[axis] > 2 ? g.add_node(Split{axis, 2}, {x}).back() : x;
    case 7: return random_resize(g, x, {axis});
    default: return quantized_detour(g, x, axis);
  }
}

TEST(SinkTransposes, LeavesOnlyThoseAtTheEndsOfAChannelsFirstNetwork) {
  const auto body = [](RandomGraph& g) {
    ValueId x = convolved(g, g.random_input({g.between(1, 2), 3, g.between(2, 6), g.between(2, 6)}), 4);
    for (int64_t nodes = g.between(2, 8); nodes > 0; --nodes) {
      x = g.one_in(3) ? convolved(g, x, g.between(2, 6)) : node_without_layout(g, x);
    }
    EXPECT_LE(count(checked(sink_transposes, g, {x}), "Transpose"), 2);
  };
  for_each_seed(150, body, /*specialized=*/false);
  for_each_seed(150, body);
}

TEST(SinkTransposes, KeepsTheAnswerOfAnyRearrangement) {
  const auto body = [](RandomGraph& g) {
    ValueId x = g.random_input(g.random_shape(2, 4));
    std::vector<ValueId> outputs;
    for (int64_t nodes = g.between(2, 6); nodes > 0 && g.shape(x).element_count() < 20000; --nodes) {
      if (g.one_in(2)) x = transpose(g, x, g.permutation(g.rank(x)));
      if (g.one_in(6)) outputs.push_back(g.add(ShapeOf{}, {x}));
      if (g.one_in(6)) outputs.push_back(reduce(g, Reduce::Kind::kSum, x, {-1}, /*keep_dims=*/false));
      if (g.one_in(6)) outputs.push_back(g.add(ArgReduce{ArgReduce::Kind::kMax, 0}, {x}));
      x = g.one_in(2) ? random_movement(g, x) : node_without_layout(g, x);
    }
    outputs.push_back(x);
    checked(sink_transposes, g, outputs);
  };
  for_each_seed(300, body, /*specialized=*/false);
  for_each_seed(300, body);
}

TEST(SinkTransposes, KeepsAChannelShuffleChannelsLast) {
  RandomGraph g(0);
  const ValueId x = convolved(g, g.random_input({1, 3, 4, 5}), 6);
  const ValueId shuffled = reshape(g, transpose(g, reshape(g, x, {1, 2, 3, 4, 5}), {0, 2, 1, 3, 4}), {1, 6, 4, 5});
  const Graph graph = checked(sink_transposes, g, {convolved(g, shuffled, 2)});
  EXPECT_EQ(count(graph, "Transpose"), 3);  // The shuffle's own, and one at each end.
}

TEST(SinkTransposes, PassesAQuantizedMeanAndASoftmaxWhoseRowsStayWhole) {
  for_each_seed(40, [](RandomGraph& g) {
    const Quantization form{DType::kInt8, 0.05F, 3};
    const Shape order = g.permutation(4);
    const ValueId x = transpose(g, cast(g, g.random_input({2, 3, 4, 5}, -99, 99), DType::kInt8), order);
    const bool is_mean = g.one_in(2);
    const ValueId y = is_mean ? g.add(QuantizedMean{form, form}, {x, g.ints({g.between(0, 3)})})
                              : g.add(QuantizedSoftmax{form, DType::kInt8}, {x});
    const ValueId dropped = g.add(QuantizedMean{form, form, /*keep_dims=*/false}, {x, g.ints({0, 1, 3})});
    const Graph graph = checked(sink_transposes, g, {transpose(g, y, inverse(order)), dropped});
    EXPECT_EQ(count(graph, "Transpose"), is_mean || order.back() == 3 ? 0 : 2);
  });
}

// The second pass finds x already in order, and only the mask still to be transposed.
TEST(SinkTransposes, FollowsTheLargerOperandRatherThanAMask) {
  RandomGraph g(0);
  const ValueId mask = transpose(g, g.random_input({2, 1, 5}), {0, 2, 1});
  const ValueId y = binary(g, Binary::Kind::kMul, g.random_input({2, 5, 8}), mask);
  EXPECT_EQ(operators(checked(sink_transposes, g, {y})), (Names{"Reshape", "Mul"}));
}

TEST(SinkTransposes, PutsTokensInOrderOnceForAllTheirLayers) {
  RandomGraph g(0);
  ValueId x = transpose(g, g.random_input({8, 5, 4}), {2, 1, 0});
  for (int layer = 0; layer < 3; ++layer) {
    const ValueId centred = binary(g, Binary::Kind::kSub, x, reduce(g, Reduce::Kind::kMean, x, {-1}));
    x = binary(g, Binary::Kind::kAdd, x, g.add(MatMul{}, {centred, g.random_constant({8, 8})}));
  }
  EXPECT_EQ(count(checked(sink_transposes, g, {x}), "Transpose"), 1);
}

TEST(SinkTransposes, CancelsAPairEntirely) {
  RandomGraph g(0);
  const ValueId x = transpose(g, g.random_input({2, 3, 4}), {1, 2, 0});
  const ValueId y = transpose(g, g.add(Softmax{0}, {x}), {2, 0, 1});
  EXPECT_EQ(operators(checked(sink_transposes, g, {y})), Names{"Softmax"});
}

}  // namespace
}  // namespace halfpixel::test
