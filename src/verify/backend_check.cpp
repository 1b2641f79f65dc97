#include "verify/backend_check.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "backends/reference/reference.hpp"

#include "backend/host.hpp"
#include "core/text.hpp"
#include "graph/rewriter.hpp"
#include "graph/subgraph.hpp"
#include "offload/difference.hpp"
#include "ops/binary.hpp"
#include "ops/lookup.hpp"
#include "ops/quantize.hpp"
#include "ops/quantized_binary.hpp"
#include "ops/unary.hpp"
#include "passes/value_quantizations.hpp"
#include "runtime/backends.hpp"
#include "runtime/runner.hpp"
#include "runtime/state.hpp"
#include "verify/resize_search.hpp"
#include "verify/runs.hpp"

namespace halfpixel {
namespace {

// Nodes, ascending. The last one's results are the group's.
using Group = std::vector<int32_t>;

// A step is what backends fuse: a node, and the chain of elementwise nodes that alone read its result.
std::vector<Group> steps_of(const Graph& graph, std::span<const Placement> placements) {
  const Uses uses(graph);
  std::vector<Group> ending_at(graph.nodes.size());
  for (int32_t index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    int32_t joined = -1;
    for (const ValueId id : node.inputs) {
      if (!node.op.is<Unary, Binary, QuantizedBinary, Lookup, Cast, Quantize, Dequantize>()) break;
      if (id == kAbsent || graph.producer(id) == nullptr || uses.only_reader(id) != &node) continue;
      const int32_t producer = graph.values[id].producer;
      if (graph.nodes[producer].outputs.size() == 1 && placements[producer].partition == placements[index].partition) {
        joined = std::max(joined, producer);
      }
    }
    if (joined >= 0) ending_at[index] = std::exchange(ending_at[joined], {});
    ending_at[index].push_back(index);
  }
  std::erase_if(ending_at, [](const Group& group) { return group.empty(); });
  return ending_at;
}

// One stage, with every value as the reference computes it.
class StageCheck {
 public:
  StageCheck(Graph graph, const Plan& plan, BackendList list, std::span<const Tensor> inputs,
             const VerifyOptions& options)
      : graph_(std::move(graph)),
        plan_(plan),
        placements_(list.is_just_host() ? all_on_host(graph_) : plan.placements),
        list_(std::move(list)),
        model_tolerance_(model_tolerance(options.session.precision, options.tolerance)),
        operator_tolerance_(operator_tolerance(options.session.precision, options.tolerance)),
        pool_(thread_count(options.session)),
        quantizations_(value_quantizations(graph_)),
        steps_(steps_of(graph_, placements_)),
        truth_(graph_.values.size()) {
    for (size_t id = 0; id < truth_.size(); ++id) truth_[id] = graph_.values[id].constant;
    for (size_t i = 0; i < inputs.size(); ++i) truth_[graph_.inputs[i]] = inputs[i];
    const Graph tapped = with_every_result(graph_);
    const std::vector<Tensor> results =
        run(*make_reference_backend()->compile(tapped, weights_), tapped, tapped.inputs);
    for (size_t i = 0; i < results.size(); ++i) truth_[tapped.outputs[i]] = results[i];
  }

  size_t steps() const { return steps_.size(); }
  const Tensor& output(size_t i) const { return truth_[graph_.outputs[i]]; }

  std::optional<Divergence> first_divergence() {
    const bool outputs_agree = agree(run(*plan_.executable, graph_, graph_.inputs), graph_.outputs);
    const std::vector<Finding> inherited = run_steps_together();
    const Finding* diverging = first_beyond(inherited, model_tolerance_);
    if (outputs_agree && diverging == nullptr) return std::nullopt;

    std::vector<Group> singles;
    for (int32_t index = 0; index < std::ssize(graph_.nodes); ++index) singles.push_back({index});
    const std::vector<Finding> own = run_apart(singles);
    if (const Finding* node = first_beyond(own, model_tolerance_)) return blame_node(*node);
    const std::vector<Finding> fused = run_apart(steps_);
    if (const Finding* step = first_beyond(fused, model_tolerance_)) return blame_fusion(*step);
    if (outputs_agree) return std::nullopt;
    if (diverging == nullptr) return blame_shortest_diverging_prefix();
    if (const Finding* node = worst_beyond(own, operator_tolerance_)) return blame_node(*node);
    if (const Finding* step = worst_beyond(fused, operator_tolerance_)) return blame_fusion(*step);
    return divergence_at(*diverging, Divergence::Cause::kAccumulation,
                         "Every node is right on the reference's inputs; small differences have grown by here.");
  }

  // Each step of floats that is further off than float32 would be, on the reference's inputs.
  void add_losses(std::vector<LayerLoss>& losses) {
    for (const Finding& step : run_apart(steps_)) {
      if (step.difference.is_integer || step.difference.within(operator_tolerance(Precision::kExact))) continue;
      const Node& node = graph_.nodes[step.nodes.front()];
      losses.push_back({node.name, std::string(node.op.name()), step.difference.error});
    }
  }

 private:
  struct Finding {
    Group nodes;
    Difference difference;
    Tensor result;  // The first that the backend gave.
  };

  static const Finding* first_beyond(const std::vector<Finding>& findings, const Tolerance& tolerance) {
    const auto found =
        std::ranges::find_if(findings, [&](const Finding& f) { return !f.difference.within(tolerance); });
    return found == findings.end() ? nullptr : &*found;
  }

  static const Finding* worst_beyond(const std::vector<Finding>& findings, const Tolerance& tolerance) {
    const Finding* worst = nullptr;
    for (const Finding& finding : findings) {
      if (finding.difference.within(tolerance)) continue;
      if (worst == nullptr || finding.difference.error > worst->difference.error) worst = &finding;
    }
    return worst;
  }

  // `graph` is some form of the stage, and `from` the stage's values that its inputs stand for.
  std::vector<Tensor> run(const Executable& executable, const Graph& graph, std::span<const ValueId> from) {
    std::vector<Tensor> inputs;
    for (const ValueId id : from) inputs.push_back(truth_[id]);
    return run_once(executable, graph, inputs, pool_);
  }

  Difference difference_at(ValueId id, const Tensor& actual) const {
    return difference(actual, truth_[id], quantizations_[id].value_or(Quantization()).zero_point);
  }

  bool agree(std::span<const Tensor> results, std::span<const ValueId> ids) const {
    for (size_t i = 0; i < ids.size(); ++i) {
      if (!difference_at(ids[i], results[i]).within(model_tolerance_)) return false;
    }
    return true;
  }

  std::vector<ValueId> results_of(std::span<const Group> groups) const {
    std::vector<ValueId> ids;
    for (const Group& group : groups) std::ranges::copy(graph_.nodes[group.back()].outputs, std::back_inserter(ids));
    return ids;
  }

  // `results` are those of results_of(groups).
  std::vector<Finding> findings_of(std::span<const Group> groups, std::span<const Tensor> results) const {
    std::vector<Finding> findings;
    for (const Group& group : groups) {
      Finding& finding = findings.emplace_back(Finding{group, {}, results.front()});
      for (const ValueId id : graph_.nodes[group.back()].outputs) {
        const Difference own = difference_at(id, results.front());
        // A result that nothing reads may be mere working space.
        if (uses_.count(id) > 0 && own.error >= finding.difference.error) finding.difference = own;
        results = results.subspan(1);
      }
      // A float that is right within its tolerance may still round to the next integer.
      const auto makes_float = [&](int32_t index) { return is_float(graph_.dtype(graph_.nodes[index].outputs[0])); };
      const Difference found = finding.difference;
      if (found.is_integer && found.largest <= 1 && std::ranges::any_of(group, makes_float)) finding.difference = {};
    }
    return findings;
  }

  std::vector<Finding> run_steps_together() {
    Graph tapped = graph_;
    tapped.outputs = results_of(steps_);
    const auto executable = compile_as_placed(tapped, placements_, list_, weights_);
    return findings_of(steps_, run(*executable, tapped, tapped.inputs));
  }

  // Each group reads the reference's values. They share one graph, so that a slow compiler is called once.
  std::vector<Finding> run_apart(std::span<const Group> groups) {
    Rewriter rewriter(graph_, /*specialized=*/true);
    std::vector<ValueId> read;
    std::vector<ValueId> outputs;
    std::vector<Placement> placements;
    for (const Group& group : groups) {
      for (const int32_t index : group) {
        for (const ValueId id : graph_.nodes[index].inputs) {
          if (id == kAbsent || graph_.constant(id) != nullptr) continue;
          if (std::ranges::binary_search(group, graph_.values[id].producer)) continue;
          rewriter.bind(read.emplace_back(id), rewriter.builder().input(graph_.type(id)));
        }
        rewriter.copy(graph_.nodes[index]);
        placements.push_back(placements_[index]);
      }
      std::ranges::copy(rewriter[graph_.nodes[group.back()].outputs], std::back_inserter(outputs));
    }
    const Graph apart = std::move(rewriter.builder()).finish(outputs);
    return findings_of(groups, run(*compile_as_placed(apart, placements, list_, weights_), apart, read));
  }

  Divergence divergence_at(const Finding& finding, Divergence::Cause cause, std::string explanation) const {
    const Node& node = graph_.nodes[finding.nodes.front()];
    return {node.name, std::string(node.op.name()), finding.difference.error, cause, std::move(explanation)};
  }

  const std::string& backend_of(const Finding& finding) const {
    return list_.backends[placements_[finding.nodes.front()].backend].name;
  }

  Divergence blame_node(const Finding& finding) const {
    const Node& node = graph_.nodes[finding.nodes.front()];
    const Subgraph alone = extract_subgraph(graph_, finding.nodes, node.outputs);
    std::vector<Tensor> inputs;
    for (const ValueId id : alone.inputs) inputs.push_back(truth_[id]);
    const auto resize = search_resize_settings(alone.graph, inputs, {}, [&](std::span<const Tensor> outputs) {
      const Difference left = difference(outputs[0], finding.result);
      return left.within(model_tolerance_) && left.error < finding.difference.error / 2;
    });
    return divergence_at(finding, Divergence::Cause::kLayer,
                         text("On the reference's own inputs, {} {}.", backend_of(finding),
                              resize ? "computes it with " + resize->change : "gives another result"));
  }

  Divergence blame_fusion(const Finding& finding) const {
    std::vector<std::string> ops;
    for (const int32_t index : finding.nodes) ops.emplace_back(graph_.nodes[index].op.name());
    return divergence_at(
        finding, Divergence::Cause::kFusion,
        text("On {}, each node of {} is right alone, but not their fusion.", backend_of(finding), join(ops, "+")));
  }

  // The outputs diverge only while the steps' results are not asked for, so the fault spans steps.
  Divergence blame_shortest_diverging_prefix() {
    const Uses uses(graph_);
    Difference worst = {INFINITY, INFINITY};
    const auto prefix_agrees = [&](int32_t last) {
      Group nodes(last + 1);
      std::iota(nodes.begin(), nodes.end(), 0);
      const Subgraph prefix = extract_subgraph(graph_, nodes, values_leaving(graph_, uses, nodes));
      const auto executable = compile_as_placed(prefix.graph, placements_, list_, weights_);
      const std::vector<Tensor> results = run(*executable, prefix.graph, prefix.inputs);
      for (size_t i = 0; i < results.size(); ++i) {
        const Difference own = difference_at(prefix.outputs[i], results[i]);
        if (own.within(model_tolerance_)) continue;
        worst = own;
        return false;
      }
      return true;
    };
    const auto count = static_cast<int32_t>(graph_.nodes.size());
    const auto indices = std::views::iota(0, count);
    const auto first = static_cast<int32_t>(std::ranges::partition_point(indices, prefix_agrees) - indices.begin());
    const Finding finding = {{std::min(first, count - 1)}, worst, {}};
    return divergence_at(
        finding, Divergence::Cause::kFusion,
        text("On {}, it is right alone, but not when it is compiled with the nodes before it.", backend_of(finding)));
  }

  Graph graph_;
  Uses uses_{graph_};
  const Plan& plan_;
  std::vector<Placement> placements_;
  BackendList list_;
  Tolerance model_tolerance_;
  Tolerance operator_tolerance_;
  ThreadPool pool_;
  WeightCache weights_;
  std::vector<std::optional<Quantization>> quantizations_;
  std::vector<Group> steps_;
  std::vector<Tensor> truth_;
};

// An If or a Loop is compared as a whole. Returns the reference's results.
std::vector<Tensor> check_control_flow(const Stage& stage, std::span<const Tensor> given, const VerifyOptions& options,
                                       Verification& report) {
  SessionOptions plain = options.session;
  plain.backends = {"reference"};
  std::vector<Tensor> truth = run_as_model(stage.graph, given, plain);
  const std::vector<Tensor> actual = run_as_model(stage.graph, given, options.session);
  const Node& node = *stage.control_flow();
  ++report.steps;
  for (size_t i = 0; i < truth.size() && report.agrees(); ++i) {
    const Difference found = difference(actual[i], truth[i]);
    if (found.within(model_tolerance(options.session.precision, options.tolerance))) continue;
    report.first_divergence = {node.name, std::string(node.op.name()), found.error, Divergence::Cause::kLayer,
                               "The graph inside it gives another answer on equal inputs."};
  }
  return truth;
}

Verification check_stages(const LoadedModel& model, const BackendList& list, std::span<const Tensor> inputs,
                          const VerifyOptions& options) {
  Verification report;
  std::map<ValueId, Tensor> passed;
  for (size_t i = 0; i < inputs.size(); ++i) passed[model.input_ids[i]] = inputs[i];
  if (model.takes_key) State({}, options.session.seed).draw_key(passed[model.input_ids.back()]);
  for (size_t index = 0; index < model.stages.size() && report.agrees(); ++index) {
    const Stage& stage = model.stages[index];
    std::vector<Tensor> given;
    for (const ValueId id : stage.inputs) given.push_back(passed.at(id));
    if (stage.control_flow() != nullptr) {
      const std::vector<Tensor> truth = check_control_flow(stage, given, options, report);
      for (size_t i = 0; i < truth.size(); ++i) passed[stage.outputs[i]] = truth[i];
      continue;
    }
    const BackendList backends = for_stage(list, index);
    const std::shared_ptr<const Plan> plan = model.compiler(index).plan(backends, given);
    StageCheck check(model.compiler(index).specialize_for(given), *plan, backends, given, options);
    report.steps += check.steps();
    if (check.steps() > 0) report.first_divergence = check.first_divergence();
    // It takes one more compilation, which only a host's is quick enough for.
    if (check.steps() > 0 && options.session.precision == Precision::kRelaxed && backends.is_just_host())
      check.add_losses(report.largest_losses);
    for (size_t i = 0; i < stage.outputs.size(); ++i) passed[stage.outputs[i]] = check.output(i);
  }
  constexpr size_t kMostLosses = 5;
  std::ranges::stable_sort(report.largest_losses, std::greater(), &LayerLoss::error);
  report.largest_losses.resize(std::min(report.largest_losses.size(), kMostLosses));
  return report;
}

}  // namespace

// What is checked is what a session would compute.
Verification check_backends(const LoadedModel& model, const BackendList& list, std::span<const Tensor> inputs,
                            const VerifyOptions& options) {
  try {
    return check_stages(model, list, inputs, options);
  } catch (const Float16Overflow& overflow) {
    list.warn(text("{}, so a session would compute in float32", overflow.what()));
    return check_stages(model, with_exact_host(list), inputs, options);
  }
}

}  // namespace halfpixel
