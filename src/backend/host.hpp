// Backends that take every node and work in the caller's memory. They compile in two steps: once for the graph, and
// then, quickly, for each size of its inputs.
#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "backend/backend.hpp"
#include "core/text.hpp"

namespace halfpixel {

// What a run throws if it cannot go on in float16. It is no Error, so that it reaches whoever can start again in
// float32.
struct Float16Overflow : std::runtime_error {
  explicit Float16Overflow(std::string_view node)
      : std::runtime_error(text("a value at node {} is too large for float16, or not finite", quote(node))) {}
};

// A graph that a host has rewritten as it likes, and that has only to be given its sizes.
class PreparedGraph {
 public:
  virtual ~PreparedGraph() = default;

  // `values` come from the graph's size program, and are empty if it has none. Any number of threads may call it.
  virtual std::unique_ptr<Executable> bind(const SlotValues& values) const = 0;
};

// One that writes the sizes into the graph, and lowers that.
class LoweredPerSize : public PreparedGraph {
 public:
  explicit LoweredPerSize(Graph prepared) : graph_(std::move(prepared)) {}

  std::unique_ptr<Executable> bind(const SlotValues& values) const final;

 protected:
  const Graph& graph() const { return graph_; }
  // `bound` is the graph with every shape known. The result must not refer to it.
  virtual std::unique_ptr<Executable> lower(const Graph& bound) const = 0;

 private:
  Graph graph_;
  // Copies of it to write sizes into, which are kept because copying takes longer than binding.
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Graph>> spare_copies_;
};

class Host : public Backend {
 public:
  const Host* as_host() const final { return this; }
  std::unique_ptr<Executable> compile(Graph graph, WeightCache& weights) const final {
    return prepare(std::move(graph), weights)->bind({});
  }
  // The graph is specialised, and its sizes may vary. The result may outlive the backend, but not `weights`.
  virtual std::unique_ptr<PreparedGraph> prepare(Graph graph, WeightCache& weights) const = 0;
};

}  // namespace halfpixel
