#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/thread_pool.hpp"
#include "graph/control_flow.hpp"
#include "halfpixel/error.hpp"
#include "runtime/backends.hpp"
#include "runtime/profiler.hpp"
#include "runtime/staged_graph.hpp"
#include "runtime/state.hpp"
#include "runtime/working_memory.hpp"

namespace halfpixel {

// What the runners of a model and of the graphs inside it share.
struct SessionContext {
  BackendList backends;
  BackendList backends_within;  // For the graphs of control flow.
  ThreadPool pool;
  Cancellation cancellation;
  State state;
  WorkingMemory arena = {};
  Profiler* profiler = nullptr;  // Set while runs are being timed.
};

// Runs the stages of one graph, and keeps the plans that it used last.
class StageRunner {
 public:
  // Rewords an error in compiling.
  using ExplainError = std::function<Error(const Error&)>;
  StageRunner(const StagedGraph& graph, SessionContext& context, const BackendList& backends,
              ExplainError explain = {});

  Tensor& input(size_t i) { return values_[graph_.input_ids[i]]; }
  Tensor& output(size_t i) { return stages_.back().outputs[i]; }

  // Once the inputs are set: runs every stage but the last, and compiles that one. Returns the outputs' types.
  const std::vector<TensorType>& advance();
  // Once the outputs are set too.
  void finish() { execute(stages_.size() - 1); }
  // After advance(): the outputs, if control flow has just made them all and nothing else will use them. Otherwise
  // none.
  std::span<const Tensor> finished_outputs() const {
    return only_passes_on_ ? std::span(stages_.back().inputs) : std::span<const Tensor>();
  }
  // Lets go of the inputs and the outputs.
  void release();

 private:
  // Kept between runs, so that a run allocates nothing.
  struct StageState {
    std::shared_ptr<const Plan> plan;
    size_t arena_bytes = 0;
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::vector<StageRunner> bodies;
    std::vector<Tensor> made[2];  // By a loop's turns, each of which reads what the one before made.
  };

  void select_plan(size_t stage);
  void execute(size_t stage);

  // A whole run. It writes over those of `outputs` that have the right type, and replaces the others.
  void call(std::span<const Tensor> inputs, std::vector<Tensor>& outputs);
  void run_control_flow(size_t stage);
  std::vector<Tensor> run_loop(const Loop& loop, StageState& state, std::span<const Tensor> operands);

  const StagedGraph& graph_;
  SessionContext& context_;
  const BackendList& backends_;
  ExplainError explain_;
  bool only_passes_on_;  // The last stage would only copy what control flow made.
  std::vector<StageState> stages_;
  std::vector<Tensor> values_;  // The inputs and what passes between stages, by ValueId.
  Tensor key_;
};

}  // namespace halfpixel
