#include <gtest/gtest.h>

#include <numbers>

#include "ops/unary.hpp"
#include "pass_checks.hpp"
#include "passes/passes.hpp"

namespace halfpixel::test {
namespace {

using enum Binary::Kind;
using enum Unary::Kind;

// In either order, or as a division.
ValueId times(RandomGraph& g, ValueId x, double factor) {
  if (g.one_in(3)) return binary_scalar(g, kDiv, x, 1 / factor);
  return g.one_in(2) ? binary_scalar(g, kMul, x, factor) : binary(g, kMul, g.scalar(DType::kFloat32, factor), x);
}

// factor * x * gate, with the factor applied to either, or last.
ValueId gated(RandomGraph& g, ValueId x, ValueId gate, double factor) {
  const int64_t place = factor == 1 ? -1 : g.between(0, 2);
  if (place == 0) x = times(g, x, factor);
  if (place == 1) gate = times(g, gate, factor);
  const ValueId y = g.one_in(2) ? binary(g, kMul, x, gate) : binary(g, kMul, gate, x);
  return place == 2 ? times(g, y, factor) : y;
}

ValueId relu6_of_shifted(RandomGraph& g, ValueId x) {
  return g.add(Unary{kClamp, 0, 6}, {binary_scalar(g, kAdd, x, 3)});
}

ValueId erf_gate(RandomGraph& g, ValueId x, double slope = 1 / std::numbers::sqrt2) {
  return binary_scalar(g, kAdd, g.add(Unary{kErf}, {times(g, x, slope)}), 1);
}

void expect_becomes(const Names& expected, const std::function<ValueId(RandomGraph&, ValueId)>& spell) {
  for_each_seed(30, [&](RandomGraph& g) {
    const ValueId y = spell(g, g.random_input({3, 40}, -8, 8));
    const Names names = operators(checked(recognize_activations, g, {y}));
    // An empty list stands for no change.
    EXPECT_TRUE(expected.empty() ? names.size() > 1 : names == expected) << testing::PrintToString(names);
  });
}

TEST(RecognizeActivations, FindsEachHoweverItIsSpelled) {
  expect_becomes({"Swish"}, [](RandomGraph& g, ValueId x) {
    return gated(g, x, g.add(Unary{kSigmoid}, {g.one_in(2) ? x : times(g, x, 1.702)}), 1);
  });
  expect_becomes({"HardSwish"}, [](RandomGraph& g, ValueId x) { return gated(g, x, relu6_of_shifted(g, x), 1.0 / 6); });
  expect_becomes({"HardSwish"},
                 [](RandomGraph& g, ValueId x) { return gated(g, x, g.add(Unary{kHardSigmoid, 0.2F, 0.5F}, {x}), 1); });
  expect_becomes({"HardSigmoid"}, [](RandomGraph& g, ValueId x) { return times(g, relu6_of_shifted(g, x), 1.0 / 6); });
  expect_becomes({"Gelu"}, [](RandomGraph& g, ValueId x) { return gated(g, x, erf_gate(g, x), 0.5); });
}

TEST(RecognizeActivations, LeavesNearMisses) {
  expect_becomes({}, [](RandomGraph& g, ValueId x) { return gated(g, x, relu6_of_shifted(g, x), 0.167); });
  expect_becomes({}, [](RandomGraph& g, ValueId x) { return gated(g, x, erf_gate(g, x, 0.707), 0.5); });
  expect_becomes({}, [](RandomGraph& g, ValueId x) {
    return gated(g, x, g.add(Unary{kSigmoid}, {binary_scalar(g, kAdd, x, 0.01)}), 1);
  });
  expect_becomes({}, [](RandomGraph& g, ValueId x) {
    return gated(g, x, g.add(Unary{kSigmoid}, {g.random_input(g.shape(x))}), 1);
  });
}

TEST(RecognizeActivations, DoesNotComputeASharedGateTwice) {
  RandomGraph g(0);
  const ValueId x = g.random_input({8});
  const ValueId gate = g.add(Unary{kSigmoid}, {x});
  EXPECT_EQ(operators(checked(recognize_activations, g, {gate, binary(g, kMul, x, gate)})), (Names{"Sigmoid", "Mul"}));
}

}  // namespace
}  // namespace halfpixel::test
