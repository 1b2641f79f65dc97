#include "passes/stages.hpp"

#include <algorithm>

#include "graph/control_flow.hpp"
#include "graph/subgraph.hpp"
#include "ops/generate.hpp"

namespace halfpixel {
namespace {

// Puts each node in the first stage in which its operands exist and its shape operands can be folded.
std::vector<int> assign_stages(const Graph& graph) {
  struct Availability {
    int computed = 0;
    // An input of a stage is folded by compiling for its value. That suits lists and scalars, not images.
    int foldable = 0;
    bool is_list = true;
  };
  std::vector<Availability> values(graph.values.size());
  for (const ValueId id : graph.inputs) values[id] = {0, 1, graph.shape(id).size() <= 1};
  std::vector<int> stages;
  for (const Node& node : graph.nodes) {
    int stage = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kAbsent) continue;
      const Availability& operand = values[node.inputs[i]];
      stage = std::max(stage, node.op.is_shape_operand(i) ? operand.foldable : operand.computed);
    }
    stages.push_back(stage);
    if (is_control_flow(node.op)) {
      for (const ValueId id : node.outputs) values[id] = {stage + 1, stage + 2, graph.shape(id).size() <= 1};
      continue;
    }
    const auto is_foldable = [&](ValueId id) {
      if (id == kAbsent || graph.constant(id) != nullptr) return true;
      return values[id].foldable <= stage && (values[id].is_list || values[id].computed == stage);
    };
    const bool folds = node.op.is<ShapeOf>() || (!node.op.is<Noise>() && std::ranges::all_of(node.inputs, is_foldable));
    for (const ValueId id : node.outputs) values[id] = {stage, folds ? stage : stage + 1, graph.shape(id).size() <= 1};
  }
  return stages;
}

// Gives each node of control flow a stage of its own, after the others of the stage that it was in. Returns the index
// of the last stage, which is an ordinary one.
int set_control_flow_apart(const Graph& graph, std::vector<int>& stages) {
  std::vector<int> firsts(stages.empty() ? 2 : std::ranges::max(stages) + 2);
  for (size_t i = 0; i < stages.size(); ++i) firsts[stages[i] + 1] += is_control_flow(graph.nodes[i].op) ? 1 : 0;
  const bool ends_with_control_flow = firsts.back() > 0;
  for (size_t stage = 1; stage < firsts.size(); ++stage) firsts[stage] += firsts[stage - 1] + 1;
  std::vector<int> latest = firsts;
  for (size_t i = 0; i < stages.size(); ++i)
    stages[i] = is_control_flow(graph.nodes[i].op) ? ++latest[stages[i]] : firsts[stages[i]];
  return firsts.back() - (ends_with_control_flow ? 0 : 1);
}

std::vector<bool> inputs_that_decide_shapes(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool must_fold =
        !node->op.is<ShapeOf>() && std::ranges::any_of(node->outputs, [&](ValueId id) { return needed[id]; });
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i] != kAbsent && (must_fold || node->op.is_shape_operand(i))) needed[node->inputs[i]] = true;
    }
  }
  std::vector<bool> decides;
  decides.reserve(graph.inputs.size());
  for (const ValueId id : graph.inputs) decides.push_back(needed[id]);
  return decides;
}

Stage extract_stage(const Graph& graph, std::span<const int32_t> nodes, ValueIds outputs) {
  Subgraph part = extract_subgraph(graph, nodes, std::move(outputs));
  std::vector<bool> decides_shapes = inputs_that_decide_shapes(part.graph);
  return {std::move(part.graph), std::move(part.inputs), std::move(part.outputs), std::move(decides_shapes)};
}

}  // namespace

const Node* Stage::control_flow() const {
  return graph.nodes.size() == 1 && is_control_flow(graph.nodes[0].op) ? graph.nodes.data() : nullptr;
}

std::vector<Stage> split_stages(Graph graph) {
  std::vector<int> stages = assign_stages(graph);
  const int last = set_control_flow_apart(graph, stages);
  std::vector<Stage> result;
  if (last == 0) {
    result.push_back({{}, graph.inputs, graph.outputs, std::vector<bool>(graph.inputs.size())});
    result.back().graph = std::move(graph);
    return result;
  }
  std::vector<std::vector<int32_t>> nodes(last + 1);
  for (int32_t i = 0; i < std::ssize(stages); ++i) nodes[stages[i]].push_back(i);
  std::vector<bool> is_passed_on(graph.values.size());
  // From the last stage back, so that each knows what the later ones take from it.
  std::vector<ValueIds> outputs(last + 1);
  outputs[last] = graph.outputs;
  for (int index = last; index >= 0; --index) {
    if (outputs[index].empty()) continue;
    for (const ValueId id : result.emplace_back(extract_stage(graph, nodes[index], outputs[index])).inputs) {
      if (graph.values[id].producer < 0 || is_passed_on[id]) continue;
      is_passed_on[id] = true;
      outputs[stages[graph.values[id].producer]].push_back(id);
    }
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace halfpixel
