#include <gtest/gtest.h>

#include <limits>

#include "ops/unary.hpp"
#include "support/backends.hpp"

namespace halfpixel::test {
namespace {

Unary any_unary(RandomGraph& g) {
  const auto kind = static_cast<Unary::Kind>(g.between(0, static_cast<int64_t>(Unary::Kind::kLog1p)));
  return {kind, g.pick({0.2F, 1.0F, 1.702F}), g.pick({0.5F, 3.0F})};
}

TEST(CpuUnary, EveryFunctionAtEveryScale) {
  expect_cpu_matches_reference({.seeds = 800, .kernel = "on elementwise"}, [](RandomGraph& g) {
    const float bound = g.pick({0.01F, 1.0F, 6.0F, 30.0F, 200.0F});
    const ValueId x =
        g.one_in(3) ? g.random_operand(g.random_shape(0, 5)) : g.random_input(g.random_shape(1, 4), -bound, bound);
    const ValueId y = g.add(any_unary(g), {x});
    return std::vector{g.one_in(4) ? binary(g, Binary::Kind::kAdd, y, g.random_input(g.shape(y))) : y};
  });
}

TEST(CpuUnary, PassesOnNanAndInfinity) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  expect_cpu_matches_reference({.seeds = 200, .kernel = "on chain"}, [&](RandomGraph& g) {
    const ValueId x = g.random_input({5});
    g.inputs[0] = Tensor::from<float>({5}, {std::numeric_limits<float>::quiet_NaN(), kInfinity, 0, 1, -1});
    return std::vector{g.add(any_unary(g), {x})};
  });
}

TEST(CpuBinary, EveryBroadcast) {
  expect_cpu_matches_reference({.seeds = 1000, .kernel = "on chain"}, [](RandomGraph& g) {
    using enum Binary::Kind;
    const Shape shape = g.random_shape(0, 5);
    const auto operand = [&] {
      Shape own = shape.slice(g.one_in(3) ? g.between(0, static_cast<int64_t>(shape.size())) : 0, shape.size());
      const bool is_broadcast = g.one_in(2);
      for (int64_t& dim : own) dim = is_broadcast && g.one_in(2) ? 1 : dim;
      return own;
    };
    const Binary::Kind kind = g.pick({kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu, kPow});
    const ValueId a = g.random_operand(operand());
    const Shape b = operand();
    if (kind == kPow) return std::vector{binary_scalar(g, kind, a, static_cast<double>(g.between(-12, 20)) / 4)};
    return std::vector{g.epilogue(binary(g, kind, a,
                                         kind == kDiv  ? g.random_input(b, 0.5F, 2)
                                         : g.one_in(3) ? g.random_constant(b)
                                                       : g.random_operand(b)))};
  });
}

TEST(CpuBinary, ComparingAndChoosing) {
  expect_cpu_matches_reference({.seeds = 300, .kernel = "on chain"}, [](RandomGraph& g) {
    using enum Binary::Kind;
    const Shape shape = g.random_shape(0, 5);
    const auto operand = [&] {
      Shape own = shape.slice(g.one_in(3) ? g.between(0, std::ssize(shape)) : 0, shape.size());
      for (int64_t& dim : own) dim = g.one_in(3) ? 1 : dim;
      return g.one_in(2) ? g.random_operand(own) : g.add(Unary{Unary::Kind::kRound}, {g.random_input(own)});
    };
    const ValueId a = operand();
    const ValueId b = operand();
    const ValueId mask = binary(g, g.pick({kEqual, kLess, kLessEqual}), a, b);
    return std::vector{mask, g.add(Select{}, {mask, operand(), operand()})};
  });
}

}  // namespace
}  // namespace halfpixel::test
