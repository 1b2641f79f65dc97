#include <gtest/gtest.h>

#include <set>

#include "core/error.hpp"
#include "ops/unary.hpp"
#include "support/backends.hpp"
#include "support/test_devices.hpp"

namespace halfpixel::test {
namespace {

const Shape kImage = {1, 8, 8, 8};

ValueId heavy(RandomGraph& g, ValueId x, const char* name = "conv") {
  g.set_name(name);
  return g.conv(x, {3, 3}, 8, 1, {.padding = Window::Padding::kSameUpper});
}

ValueId light(RandomGraph& g, ValueId x, const char* name) {
  g.set_name(name);
  return g.add(Unary{Unary::Kind::kTanh}, {x});
}

// Each node is named by its number, and reads any values before it.
std::vector<ValueId> random_tangle(RandomGraph& g) {
  std::vector<ValueId> values = {g.random_input(kImage), g.random_input(kImage)};
  const auto earlier = [&] {
    return values[g.between(g.one_in(2) ? 0 : std::ssize(values) - 2, std::ssize(values) - 1)];
  };
  for (int64_t n = g.between(1, 25); n > 0; --n) {
    const std::string name = std::to_string(n);
    const int64_t kind = g.between(0, 2);
    g.set_name(name);
    values.push_back(kind == 0   ? heavy(g, earlier(), name.c_str())
                     : kind == 1 ? light(g, earlier(), name.c_str())
                                 : binary(g, Binary::Kind::kSub, earlier(), earlier()));
  }
  return {values.back(), earlier(), earlier(), g.one_in(3) ? g.random_constant({3}) : values.back()};
}

std::vector<std::string> backends_of(const Offloaded& offloaded, const BackendList& list) {
  std::vector<std::string> names;
  for (const Placement& placement : offloaded.placements) names.push_back(list.backends[placement.backend].name);
  return names;
}

TEST(Partition, AnySupportGivesAnAcyclicPlanWithTheSameAnswer) {
  std::set<int32_t> used;
  for (int seed = 0; seed < 150; ++seed) {
    RandomGraph g(seed);
    std::vector<ValueId> outputs = random_tangle(g);
    std::vector<TestDevice> devices;
    for (int64_t n = g.between(1, 3); n > 0; --n) {
      const int64_t declined = g.between(0, 1 << 26) & g.between(0, 1 << 26);
      const size_t rejected_size = g.between(1, 12);
      devices.push_back({[=](const Node& node) { return (declined >> std::stoi(node.name) & 1) == 0; },
                         [=](Graph& graph) {
                           if (graph.nodes.size() == rejected_size) throw unsupported("not today");
                         }});
    }
    const std::vector<Tensor> inputs = g.inputs;
    const Graph graph = std::move(g).finish(outputs);
    const BackendList list = list_of(devices);
    WeightCache weights;
    const Offloaded offloaded = offload_all(graph, list, weights);

    std::map<int32_t, int32_t> backend_of_partition;
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const Placement& placement = offloaded.placements[i];
      used.insert(placement.backend);
      EXPECT_EQ(placement.declined.size(), static_cast<size_t>(placement.backend))
          << "every backend before gives a reason";
      EXPECT_EQ(backend_of_partition.try_emplace(placement.partition, placement.backend).first->second,
                placement.backend);
      for (const ValueId id : graph.nodes[i].inputs) {
        const int32_t producer = id == kAbsent ? -1 : graph.values[id].producer;
        ASSERT_TRUE(producer < 0 || offloaded.placements[producer].partition <= placement.partition) << seed;
      }
    }
    ASSERT_EQ(test::mismatch(run_guarded(*offloaded.executable, graph, inputs, 1), run_reference(graph, inputs), 0), "")
        << "seed " << seed << "\n"
        << dump(graph);
  }
  EXPECT_EQ(used.size(), 4U);
}

const TestDevice kAllButHostNodes = {[](const Node& node) { return node.name != "host"; }};

TEST(Partition, BranchesAroundAHostNodeShareTwoPartitions) {
  RandomGraph g(1);
  const ValueId stem = heavy(g, g.random_input(kImage));
  const ValueId left = heavy(g, light(g, heavy(g, stem), "host"));
  const ValueId right = heavy(g, light(g, heavy(g, stem), "host"));
  g.set_name("sum");
  const ValueId sum = binary(g, Binary::Kind::kAdd, left, right);
  const Graph graph = std::move(g).finish({sum});
  WeightCache weights;
  std::vector<int32_t> partitions;
  for (const Placement& p : offload(graph, list_of({kAllButHostNodes}), weights).placements)
    partitions.push_back(p.partition);
  EXPECT_EQ(partitions, (std::vector<int32_t>{0, 0, 1, 2, 0, 1, 2, 2}));
}

TEST(Partition, ASmallIslandMovesOnOnlyIfALaterBackendIsListed) {
  RandomGraph g(1);
  const ValueId y = light(g, light(g, heavy(g, g.random_input(kImage)), "host"), "island");
  const Graph graph = std::move(g).finish({y});
  WeightCache weights;
  const BackendList list = list_of({kAllButHostNodes});
  const Offloaded offloaded = offload(graph, list, weights);
  EXPECT_EQ(backends_of(offloaded, list), (std::vector<std::string>{"device0", "reference", "reference"}));
  EXPECT_EQ(offloaded.placements[1].declined.at("device0"), "it has no Tanh");
  EXPECT_EQ(offloaded.placements[2].declined.at("device0"), "its island is too small to repay the transfers");

  const BackendList no_host =
      list_of({kAllButHostNodes, {[](const Node& node) { return node.name == "host"; }}}, false);
  EXPECT_EQ(backends_of(offload(graph, no_host, weights), no_host),
            (std::vector<std::string>{"device0", "device1", "device0"}));
}

TEST(Partition, ARejectedPartitionMovesOnWithItsReason) {
  RandomGraph g(1);
  const ValueId y = heavy(g, g.random_input(kImage));
  const Graph graph = std::move(g).finish({y});
  const TestDevice rejecting = {.before_compiling = [](Graph&) { throw unsupported("out of tiles"); }};
  BackendList list = list_of({rejecting, {}});
  std::string warnings;
  list.warn = [&](std::string_view warning) { warnings += warning; };
  WeightCache weights;
  const Offloaded offloaded = offload(graph, list, weights);
  EXPECT_EQ(backends_of(offloaded, list), std::vector<std::string>{"device1"});
  EXPECT_EQ(offloaded.placements[0].declined.at("device0"), "its partition failed to compile: out of tiles");
  EXPECT_NE(warnings.find("out of tiles"), std::string::npos);

  try {
    offload_all(graph, list_of({rejecting}, false), weights);
    FAIL() << "no backend is left";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kUnsupported);
    EXPECT_NE(std::string(error.what()).find("node \"conv\" (Conv), declined by device0: its partition"),
              std::string::npos);
  }
}

}  // namespace
}  // namespace halfpixel::test
