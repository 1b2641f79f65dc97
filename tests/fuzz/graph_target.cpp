#include <stdexcept>

#include "backends/cpu/cpu.hpp"
#include "core/error.hpp"
#include "fuzz/targets.hpp"
#include "graph/rewriter.hpp"
#include "ops/matmul.hpp"
#include "ops/softmax.hpp"
#include "passes/passes.hpp"
#include "runtime/varying_sizes.hpp"
#include "support/backends.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::fuzz {
namespace {

using test::RandomGraph;

constexpr double kTolerance = 1e-3;

ValueId grow(RandomGraph& g, ValueId x) {
  const Shape shape = g.shape(x);
  const int64_t axis = g.between(0, std::ssize(shape) - 1);
  switch (g.between(0, 7)) {
    case 0: return shape.size() == 4 && shape.element_count() < 600 ? random_network(g, x).back() : x;
    case 1: return shape[axis] < 50 ? random_resize(g, x, {axis}) : x;
    case 2: return g.epilogue(x);
    case 3: return reduce(g, g.pick({Reduce::Kind::kMean, Reduce::Kind::kMax}), x, {axis});
    case 4: return g.add(Softmax{axis}, {x});
    case 5: {
      const float size = 1 / static_cast<float>(shape.back());
      return shape.size() < 2 ? x : g.add(MatMul{}, {x, g.random_constant({shape.back(), g.channels()}, -size, size)});
    }
    default: return random_movement(g, x);
  }
}

// The same graph, with each node's results moved at random by a few dozen roundings.
Graph with_noise(const Graph& graph) {
  constexpr float kNoise = 4e-6F;
  RandomGraph random(0);
  Rewriter rewriter(graph);
  Builder& b = rewriter.builder();
  for (const Node& node : graph.nodes) {
    rewriter.copy(node);
    for (const ValueId y : node.outputs) {
      if (graph.type(y).dtype != DType::kFloat32) continue;
      const ValueId factors = b.constant(random.floats(graph.shape(y), 1 - kNoise, 1 + kNoise));
      rewriter.bind(y, binary(b, Binary::Kind::kMul, rewriter[y], factors));
    }
  }
  return std::move(rewriter).finish();
}

// An output that the noise moves past the tolerance, such as the sine of 1e20, has no answer to be held to.
std::string fault_in(std::vector<Tensor> actual, const Graph& graph, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> expected = test::run_reference(graph, inputs);
  if (test::mismatch(actual, expected, kTolerance).empty()) return "";
  const std::vector<Tensor> noisy = test::run_reference(with_noise(graph), inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!test::mismatch({noisy[i]}, {expected[i]}, kTolerance).empty()) actual[i] = expected[i];
  }
  return test::mismatch(actual, expected, kTolerance);
}

void try_one_size(RandomGraph& g) {
  const std::vector<cpu::Machine> machines = cpu::available_machines();
  cpu::Machine machine = machines[g.between(0, 255) % machines.size()];
  machine.cache_bytes = int64_t{1} << g.between(10, 18);
  const auto threads = static_cast<int>(g.between(1, 2));
  std::vector<ValueId> outputs = {g.random_input(g.random_shape(1, 4))};
  for (int64_t count = g.between(1, 8); count > 0 && g.shape(outputs.back()).element_count() < 3000; --count) {
    const ValueId x = outputs.back();
    if (!g.one_in(6)) outputs.pop_back();
    outputs.push_back(grow(g, x));
  }
  const std::vector<Tensor> inputs = g.inputs;
  const Graph graph = std::move(g).finish(outputs);
  WeightCache weights;
  const std::unique_ptr<Executable> executable = make_cpu_backend(machine)->compile(simplify(graph), weights);
  const std::string fault = fault_in(test::run_guarded(*executable, graph, inputs, threads), graph, inputs);
  if (!fault.empty()) throw std::logic_error(text("on {}, {}\n{}", machine.name, fault, dump(graph)));
}

void try_many_sizes(RandomGraph& g) {
  constexpr int kSizes = 6;
  const std::string fault = test::try_random_stream(g, kSizes, fault_in).fault;
  if (!fault.empty()) throw std::logic_error(fault);
}

}  // namespace

void try_graph(std::string_view bytes) {
  const bool has_one_size = bytes.size() % 3 != 0;
  RandomGraph g(bytes.size(), /*specialized=*/has_one_size);
  g.steer(std::as_bytes(std::span(bytes)));
  try {
    has_one_size ? try_one_size(g) : try_many_sizes(g);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kOverLimit) throw;
  }
}

}  // namespace halfpixel::fuzz
