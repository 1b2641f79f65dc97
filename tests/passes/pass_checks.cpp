#include "pass_checks.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "ops/rearrange.hpp"
#include "passes/passes.hpp"
#include "support/backends.hpp"

namespace halfpixel::test {

Graph checked(const Pass& pass, RandomGraph& g, const std::vector<ValueId>& outputs, double tolerance) {
  const std::vector<Tensor> inputs = g.inputs;
  const Graph before = std::move(g).finish(outputs);
  Graph after = pass(before);
  const auto answer = [&](const Graph& graph) { return run_reference(specialized_for(graph, inputs), inputs); };
  EXPECT_EQ(mismatch(answer(after), answer(before), tolerance), "") << dump(before) << "became\n" << dump(after);
  return after;
}

void for_each_seed(int seeds, const std::function<void(RandomGraph&)>& body, bool specialized) {
  for (int seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    RandomGraph g(seed, specialized);
    body(g);
  }
}

Graph specialized_for(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Sized> operands;
  for (const Tensor& input : inputs) operands.push_back({type_of(input)});
  return specialize(graph, operands);
}

Names operators(const Graph& graph) {
  Names names;
  for (const Node& node : graph.nodes) names.emplace_back(node.op.name());
  return names;
}

int64_t count(const Graph& graph, std::string_view op) { return std::ranges::count(operators(graph), op); }

ValueId channels_first_layer(RandomGraph& g, ValueId x, const std::function<ValueId(ValueId)>& layer) {
  const size_t rank = g.rank(x);
  return transpose(g, layer(transpose(g, x, to_channels_last(rank))), to_channels_first(rank));
}

}  // namespace halfpixel::test
