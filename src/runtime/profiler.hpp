// Gathers the times of a model's steps over several runs.
//
// Which steps run may differ from run to run, and between the turns of a loop, since shapes and branches may depend on
// data. So a step gets its row when it is first seen, and a row's time in a run is the sum of all its calls in that
// run.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/stage_compiler.hpp"

namespace halfpixel {

// The kernel that profiles and inspections give for an If or a Loop.
inline constexpr const char* kControlFlowKernel = "graph";

class Profiler {
 public:
  explicit Profiler(int runs) : runs_(runs) {}

  // Runs the plan, and times its steps.
  void run(const Stage& stage, const std::shared_ptr<const Plan>& plan, RunContext context);
  // Calls `work`, which runs the stage's If or Loop and returns the shape of its first result. The steps within are
  // named after the node, and its own row has the time that they leave.
  void run_control_flow(const Stage& stage, const std::function<Shape()>& work);
  void end_run() { ++run_; }

  // In the order in which they first ran.
  std::vector<StepProfile> steps() &&;

 private:
  struct Row {
    StepProfile step;  // Its multiply-adds are those of all runs together.
    std::vector<double> ms_by_run;
  };
  // A stage's rows, by each step's place, name, operators and kernel; and the steps of the plan that it ran last.
  struct Timed {
    std::map<std::string, size_t> rows_by_key;
    std::shared_ptr<const Plan> plan;
    std::vector<StepProfile> steps;
    std::vector<size_t> rows;
    std::vector<double> step_ms;
  };

  size_t row_for(Timed& timed, size_t place, const StepProfile& step);
  void add(size_t row, double ms);

  int runs_;
  int run_ = 0;
  double total_ms_ = 0;
  std::string prefix_;  // The names of the control flow around the stage that is running.
  std::vector<Row> rows_;
  std::map<const Stage*, Timed> stages_;
};

}  // namespace halfpixel
