#include "runtime/profiler.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace halfpixel {

size_t Profiler::row_for(Timed& timed, size_t place, const StepProfile& step) {
  const std::string key = text("{} {} {} {}", place, step.name, step.op, step.kernel);
  const auto [entry, is_new] = timed.rows_by_key.emplace(key, rows_.size());
  if (is_new) rows_.push_back({{prefix_ + step.name, step.op, step.kernel, step.shape}, std::vector<double>(runs_)});
  return entry->second;
}

void Profiler::add(size_t row, double ms) {
  rows_[row].ms_by_run[run_] += ms;
  total_ms_ += ms;
}

void Profiler::run(const Stage& stage, const std::shared_ptr<const Plan>& plan, RunContext context) {
  Timed& timed = stages_[&stage];
  if (timed.plan != plan) {
    timed.plan = plan;
    timed.steps = plan->executable->steps();
    timed.rows.clear();
    for (const StepProfile& step : timed.steps) timed.rows.push_back(row_for(timed, timed.rows.size(), step));
  }
  timed.step_ms.assign(timed.steps.size(), 0);
  context.step_ms = timed.step_ms;
  plan->executable->run(context);
  for (size_t i = 0; i < timed.steps.size(); ++i) {
    add(timed.rows[i], timed.step_ms[i]);
    rows_[timed.rows[i]].step.multiply_adds += timed.steps[i].multiply_adds;
  }
}

void Profiler::run_control_flow(const Stage& stage, const std::function<Shape()>& work) {
  const Node& node = *stage.control_flow();
  const size_t row = row_for(stages_[&stage], 0, {node.name, std::string(node.op.name()), kControlFlowKernel, {}});
  std::string outer = std::exchange(prefix_, prefix_ + node.name + "/");
  const double before_ms = total_ms_;
  double whole_ms = 0;
  try {
    const StepTimer timer({&whole_ms, 1}, 0);
    const Shape shape = work();
    rows_[row].step.shape = shape;
  } catch (...) {  // A run may start again, in float32 or with other ranks.
    prefix_ = std::move(outer);
    throw;
  }
  prefix_ = std::move(outer);
  add(row, std::max(whole_ms - (total_ms_ - before_ms), 0.0));
}

std::vector<StepProfile> Profiler::steps() && {
  std::vector<StepProfile> steps;
  steps.reserve(rows_.size());
  for (auto& [step, ms_by_run] : rows_) {
    std::ranges::nth_element(ms_by_run, ms_by_run.begin() + runs_ / 2);
    step.median_ms = ms_by_run[runs_ / 2];
    step.multiply_adds /= runs_;
    steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace halfpixel
