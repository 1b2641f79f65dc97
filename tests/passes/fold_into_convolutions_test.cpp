#include <gtest/gtest.h>

#include "ops/integer_products.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "pass_checks.hpp"
#include "passes/passes.hpp"

namespace halfpixel::test {
namespace {

using enum Binary::Kind;

ValueId padded(RandomGraph& g, ValueId x, const Shape& axes, ValueId value = kAbsent, Pad::Mode mode = {}) {
  const Shape amounts = {g.between(0, 2), g.between(1, 2), g.between(0, 2), g.between(0, 2)};
  return g.add(Pad{mode}, {x, g.ints(amounts), value, g.ints(axes)});
}

Window explicit_window(RandomGraph& g, ValueId x) {
  Window window = g.window(g.shape(x), {2, 3});
  window.padding = Window::Padding::kExplicit;
  return window;
}

// As an importer spells a batch normalisation, and other arithmetic by channel.
ValueId scaled_and_shifted(RandomGraph& g, ValueId y, const Shape& per_channel) {
  for (int64_t nodes = g.between(1, 4); nodes > 0; --nodes) {
    const Binary::Kind kind = g.pick({kAdd, kSub, kMul, kDiv});
    const ValueId constant = g.random_constant(g.one_in(4) ? Shape{} : per_channel, 0.5F, 2);
    y = (kind == kAdd || kind == kMul) && g.one_in(2) ? binary(g, kind, constant, y) : binary(g, kind, y, constant);
  }
  return y;
}

TEST(FoldIntoConvolutions, TakesPaddingBeforeAndArithmeticAfter) {
  for_each_seed(100, [](RandomGraph& g) {
    const int64_t groups = g.between(1, 2);
    const ValueId x = padded(g, g.random_input({2, 5, 6, 4}), {1, 2});
    const ValueId y = scaled_and_shifted(g, g.conv(x, {2, 3}, 6, groups, explicit_window(g, x)), {6});
    EXPECT_EQ(operators(checked(fold_into_convolutions, g, {y})), Names{"Conv"});
  });
}

TEST(FoldIntoConvolutions, TakesArithmeticAfterATransposedConvolution) {
  for_each_seed(20, [](RandomGraph& g) {
    const ValueId x = g.random_input({1, 3, 4, 4});
    const ValueId y = g.add(ConvTranspose{{.strides = {2, 2}}, 2}, {x, g.random_constant({6, 3, 3, 2})});
    EXPECT_EQ(operators(checked(fold_into_convolutions, g, {scaled_and_shifted(g, y, {6})})), Names{"ConvTranspose"});
  });
}

TEST(FoldIntoConvolutions, TakesPaddingIntoAnAverageButNotAMaximum) {
  for (const Pool::Kind kind : {Pool::Kind::kAverage, Pool::Kind::kMax}) {
    RandomGraph g(0);
    const ValueId y = g.add(Pool{kind, {3, 3}}, {padded(g, g.random_input({1, 5, 6, 2}), {1, 2})});
    EXPECT_EQ(count(checked(fold_into_convolutions, g, {y}), "Pad"), kind == Pool::Kind::kMax ? 1 : 0);
  }
}

TEST(FoldIntoConvolutions, TakesOnlyTheZeroPointIntoAnIntegerConvolution) {
  for_each_seed(40, [](RandomGraph& g) {
    const auto number = [&](int64_t value) { return value == 0 ? kAbsent : g.scalar(DType::kInt8, 7); };
    const int64_t zero_point = g.between(0, 1);
    const int64_t filler = g.between(0, 1);
    const ValueId x = padded(g, cast(g, g.random_input({1, 5, 6, 3}, -99, 99), DType::kInt8), {1, 2}, number(filler));
    const ValueId weights = cast(g, g.random_constant({4, 2, 3, 3}, -99, 99), DType::kInt8);
    const ValueId y = g.add(IntegerConv{{explicit_window(g, x)}, {}}, {x, weights, kAbsent, number(zero_point)});
    EXPECT_EQ(count(checked(fold_into_convolutions, g, {y}), "Pad"), filler == zero_point ? 0 : 1);
  });
}

TEST(FoldIntoConvolutions, LeavesOtherPadding) {
  for_each_seed(20, [](RandomGraph& g) {
    ValueId x = g.random_input({1, 5, 6, 2});
    Window window;
    switch (g.between(0, 3)) {
      case 0: x = padded(g, x, {1, 2}, g.scalar(DType::kFloat32, 1)); break;
      case 1: x = padded(g, x, {1, 2}, kAbsent, Pad::Mode::kReflect); break;
      case 2: x = padded(g, x, {1, 3}); break;
      default: x = padded(g, x, {1, 2}), window = kSameSize;
    }
    EXPECT_EQ(count(checked(fold_into_convolutions, g, {g.conv(x, {3, 3}, 2, 1, window)}), "Pad"), 1);
  });
}

TEST(FoldIntoConvolutions, LeavesOtherArithmetic) {
  for_each_seed(20, [](RandomGraph& g) {
    const ValueId y = g.conv(g.random_input({1, 4, 4, 2}), {1, 1}, 4, 1, {});
    std::vector<ValueId> outputs;
    switch (g.between(0, 3)) {
      case 0: outputs = {binary(g, kMul, y, g.random_constant({4, 1}))}; break;
      case 1: outputs = {binary(g, kSub, g.random_constant({4}), y)}; break;
      case 2: outputs = {binary(g, kAdd, y, g.random_input({4}))}; break;
      default: outputs = {y, binary(g, kMul, y, g.random_constant({4}))};
    }
    EXPECT_EQ(checked(fold_into_convolutions, g, outputs).nodes.size(), 2);
  });
}

TEST(Simplify, LeavesOnlyTheLayersOfAChannelsFirstNetwork) {
  const auto body = [](RandomGraph& g) {
    ValueId x = g.random_input({1, 3, 6, 7});
    for (int layer = 0; layer < 2; ++layer) {
      x = channels_first_layer(g, padded(g, x, {2, 3}), [&](ValueId image) { return g.conv(image, {3, 3}, 4, 1, {}); });
      x = scaled_and_shifted(g, x, {4, 1, 1});
    }
    EXPECT_EQ(operators(checked(simplify, g, {x})), (Names{"Transpose", "Conv", "Conv", "Transpose"}));
  };
  for_each_seed(30, body, /*specialized=*/false);
}

}  // namespace
}  // namespace halfpixel::test
