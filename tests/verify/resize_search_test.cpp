#include "verify/resize_search.hpp"

#include <gtest/gtest.h>

#include "graph/control_flow.hpp"
#include "halfpixel/error.hpp"
#include "ops/resize.hpp"
#include "ops/unary.hpp"
#include "support/random_graph.hpp"

namespace halfpixel::test {
namespace {

// It passes over settings that give an Error, but not over this one.
TEST(ResizeSearch, EndsWhenARunIsCancelled) {
  RandomGraph g(1, /*specialized=*/false);
  const ValueId resized = g.add(Resize{.axes = {1}}, {g.random_input({1, 3}), kAbsent, g.ints({5})});
  const ValueIds results =
      add_loop(g, g.scalar(DType::kInt64, 2), kAbsent, {resized}, {},
               [](Builder& b, ValueId, const ValueIds& carried, const ValueIds&) {
                 return ValueIds{b.scalar(DType::kBool, 1), b.add(Unary{Unary::Kind::kNeg}, carried)};
               });
  const std::vector<Tensor> inputs = g.inputs;
  const Graph graph = std::move(g).finish(results);
  try {
    search_resize_settings(graph, inputs, {.should_cancel = [] { return true; }}, [](auto) { return false; });
    ADD_FAILURE() << "the search went on";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kCancelled);
  }
}

}  // namespace
}  // namespace halfpixel::test
