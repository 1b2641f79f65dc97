#include "offload/partition.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "graph/subgraph.hpp"

namespace halfpixel {
namespace {

// In operations: what it costs to call a device at all, and to pass it one element or get one back.
constexpr int64_t kCallCost = 10'000;
constexpr int64_t kTransferCost = 4;

int32_t producer_of(const Graph& graph, ValueId id) { return id == kAbsent ? -1 : graph.values[id].producer; }

// The groups of a partition's nodes that values join.
std::vector<std::vector<int32_t>> islands_of(const Graph& graph, const std::vector<int32_t>& nodes) {
  std::vector<size_t> leaders(nodes.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t i) {
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId id : graph.nodes[nodes[i]].inputs) {
      const auto made_by = std::ranges::lower_bound(nodes, producer_of(graph, id));
      if (*made_by == producer_of(graph, id)) leaders[leader_of(i)] = leader_of(made_by - nodes.begin());
    }
  }
  std::vector<std::vector<int32_t>> islands(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) islands[leader_of(i)].push_back(nodes[i]);
  std::erase_if(islands, [](const std::vector<int32_t>& island) { return island.empty(); });
  return islands;
}

bool repays_transfers(const Graph& graph, const Uses& uses, const std::vector<int32_t>& island) {
  const ValueIds leaving = values_leaving(graph, uses, island);
  std::set<ValueId> crossing(leaving.begin(), leaving.end());
  double balance = -kCallCost;
  for (const int32_t index : island) {
    const Node& node = graph.nodes[index];
    balance += static_cast<double>(std::max(multiply_adds(graph, node), graph.shape(node.outputs[0]).element_count()));
    for (const ValueId id : node.inputs) {
      if (id == kAbsent || graph.constant(id) != nullptr) continue;
      if (!std::ranges::binary_search(island, producer_of(graph, id))) crossing.insert(id);
    }
  }
  for (const ValueId id : crossing) balance -= static_cast<double>(kTransferCost * graph.shape(id).element_count());
  return balance >= 0;
}

}  // namespace

// Each partition takes every node of its backend that can run by then, so none reads from a later one. The least
// preferred backend goes whenever it can, which leaves the others the most to take at once.
std::vector<Partition> grow_partitions(const Graph& graph, std::span<const Placement> placements) {
  std::vector<std::vector<int32_t>> readers(graph.nodes.size());
  std::vector<int32_t> awaited(graph.nodes.size());
  std::map<int32_t, std::vector<int32_t>> ready;  // By backend.
  for (int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId id : graph.nodes[index].inputs) {
      if (producer_of(graph, id) < 0) continue;
      readers[producer_of(graph, id)].push_back(index);
      ++awaited[index];
    }
    if (awaited[index] == 0) ready[placements[index].backend].push_back(index);
  }
  std::vector<Partition> partitions;
  while (!ready.empty()) {
    auto entry = ready.extract(std::prev(ready.end()));
    Partition& partition = partitions.emplace_back(Partition{entry.key(), std::move(entry.mapped())});
    for (size_t done = 0; done < partition.nodes.size(); ++done) {
      for (const int32_t reader : readers[partition.nodes[done]]) {
        const int32_t backend = placements[reader].backend;
        if (--awaited[reader] == 0) (backend == partition.backend ? partition.nodes : ready[backend]).push_back(reader);
      }
    }
    std::ranges::sort(partition.nodes);
  }
  return partitions;
}

Partitioner::Partitioner(const Graph& graph, std::span<const NamedBackend> backends)
    : graph_(graph), uses_(graph), backends_(backends), declines_(backends.size()), placements_(graph.nodes.size()) {
  std::vector<int32_t> nodes(graph.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  move_on(nodes, "");
}

const std::string& Partitioner::decline(int32_t backend, int32_t node) {
  if (declines_[backend].empty()) declines_[backend] = backends_[backend].backend->declines(graph_);
  return declines_[backend][node];
}

int32_t Partitioner::next_taker(int32_t node) {
  for (int32_t backend = placements_[node].backend + 1; backend < std::ssize(backends_); ++backend) {
    if (decline(backend, node).empty()) return backend;
  }
  return kNoBackend;
}

void Partitioner::move_on(std::span<const int32_t> nodes, const std::string& reason) {
  for (const int32_t node : nodes) {
    Placement& placement = placements_[node];
    if (placement.backend != kNoBackend) placement.declined[backends_[placement.backend].name] = reason;
    const int32_t taker = next_taker(node);
    for (int32_t backend = placement.backend + 1; backend < std::ssize(backends_) && backend != taker; ++backend) {
      placement.declined[backends_[backend].name] = decline(backend, node);
    }
    placement.backend = taker;
  }
}

bool Partitioner::move_small_islands(const Partition& partition) {
  if (partition.backend == kNoBackend || backends_[partition.backend].backend->is_host()) return false;
  bool moved = false;
  for (const std::vector<int32_t>& island : islands_of(graph_, partition.nodes)) {
    if (repays_transfers(graph_, uses_, island)) continue;
    if (std::ranges::any_of(island, [&](int32_t node) { return next_taker(node) == kNoBackend; })) continue;
    move_on(island, "its island is too small to repay the transfers");
    moved = true;
  }
  return moved;
}

// Nodes only ever move down the list, so this ends.
std::vector<Partition> Partitioner::settle() {
  while (true) {
    std::vector<Partition> partitions = grow_partitions(graph_, placements_);
    bool moved = false;
    for (int32_t index = 0; index < std::ssize(partitions); ++index) {
      for (const int32_t node : partitions[index].nodes) placements_[node].partition = index;
      moved |= move_small_islands(partitions[index]);
    }
    if (!moved) return partitions;
  }
}

}  // namespace halfpixel
