// A unit is one vector of frames, which are transposed into the lanes, transformed there and transposed back.
#include <utility>

#include "backends/cpu/steps/sequences/fourier_plan.hpp"
#include "backends/cpu/steps/sequences/sequences.hpp"

namespace halfpixel::cpu {
namespace {

class FourierStep final : public Step {
 public:
  FourierStep(Lowering& lowering, const Node& node, Fourier::Frames frames, std::shared_ptr<const FourierPlan> plan)
      : plan_(std::move(plan)), lifts_zeros_(lowering.is_magnified(node.outputs[0])) {
    const Shape& shape = lowering.graph.shape(node.inputs[Fourier::kX]);
    signal_floats_ = shape[shape.size() - 2] * plan_->parts;
    int64_t signals = shape.element_count() / signal_floats_;
    // A vector's frames are evenly spaced, so they are all of one signal, or else one of each.
    frames_ = frames.count > 1 ? frames.count : std::exchange(signals, 1);
    frame_step_ = frames.count > 1 ? frames.step * plan_->parts : signal_floats_;
    kernels_ = &lowering.machine.kernels_for(frames_);
    inputs = {lowering.read(node.inputs[Fourier::kX], kDenseExact)};
    if (const ValueId window = node.input(Fourier::kWindow); window != kAbsent)
      inputs.push_back(lowering.read(window, kDenseExact));
    for (const ValueId id : node.outputs) outputs.push_back(lowering.write(id, kDense));
    units = signals * blocks();
    scratch_bytes = (plan_->points + std::max(plan_->points, plan_->length)) * point_floats() * kFloatBytes;
    const int64_t passes = (plan_->filter.empty() ? 1 : 2) * std::ssize(plan_->radices) + 4;
    cycles = static_cast<double>(units * plan_->points * passes * 4);
  }

  void run(const Task& task) const override {
    const int64_t lanes = kernels_->lanes;
    const int64_t result_floats = 2 * std::ssize(plan_->bins);
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t signal = unit / blocks();
      const int64_t first = unit % blocks() * lanes;
      const int64_t count = std::min(lanes, frames_ - first);
      load(task, task.inputs[0].floats() + signal * signal_floats_ + first * frame_step_, count);
      float* to = task.outputs[0].floats() + (signal * frames_ + first) * result_floats;
      kernels_->transpose({transform(task.scratch_floats()), lanes}, result_floats,
                          {to, result_floats, count, result_floats});
    }
  }

 private:
  int64_t blocks() const { return ceil_div(frames_, kernels_->lanes); }
  int64_t point_floats() const { return 2 * kernels_->lanes; }

  void load(const Task& task, const float* first, int64_t count) const {
    float* data = task.scratch_floats();
    const int64_t lanes = kernels_->lanes;
    const bool is_paired = !plan_->mirrored.empty();
    const bool lacks_parts = plan_->parts == 1 && !is_paired;
    if (lacks_parts) std::fill_n(data, plan_->length * point_floats(), 0.0F);
    kernels_->transpose({first, frame_step_}, count,
                        {data, lacks_parts ? point_floats() : lanes, plan_->length * plan_->parts, lanes});
    if (inputs.size() > 1) kernels_->fourier->weigh(task.inputs[1].floats(), plan_->length, is_paired ? 1 : 2, data);
  }

  void run_passes(float* data) const {
    int64_t span = plan_->points;
    for (const int64_t radix : plan_->radices) {
      kernels_->fourier->butterflies({data, plan_->points, span, radix, plan_->roots.data()});
      span /= radix;
    }
  }

  // Gives the bins, which follow the points in memory.
  const float* transform(float* data) const {
    const FourierPlan& plan = *plan_;
    const auto combine = kernels_->fourier->combine;
    float* other = data + plan.points * point_floats();
    if (!plan.chirp.empty()) {
      const int64_t length = std::ssize(plan.chirp);
      combine(data, plan.chirp.data(), nullptr, length, other);
      std::fill(other + length * point_floats(), other + plan.points * point_floats(), 0.0F);
      run_passes(other);
      combine(other, plan.filter.data(), nullptr, plan.points, data);
    }
    run_passes(data);
    combine(data, plan.bins.data(), plan.mirrored.empty() ? nullptr : plan.mirrored.data(), std::ssize(plan.bins),
            other);
    if (lifts_zeros_) kernels_->fourier->lift_zeros(other, std::ssize(plan.bins));
    return other;
  }

  std::shared_ptr<const FourierPlan> plan_;
  // Exporters spell a phase as atan(imaginary / real), plus pi if imaginary > 0 and otherwise minus pi. That is NaN for
  // a faint bin that cancels to zero in float32, and -pi for a negative real one, whose phase in training was pi.
  bool lifts_zeros_;
  const Kernels* kernels_;
  int64_t signal_floats_;
  int64_t frames_;  // In each signal.
  int64_t frame_step_;
};

}  // namespace

bool lower_fourier(Lowering& lowering, const Node& node) {
  // Each takes 256 bytes of each thread's scratch memory.
  constexpr int64_t kMostPoints = 1 << 18;
  const GraphOperands in(lowering.graph, node.inputs);
  const Fourier::Frames frames = Fourier::frames(in);
  const int64_t parts = in->shape(Fourier::kX).back();
  if (frames.count == 0 || FourierPlan::points_for(frames.length, parts) > kMostPoints) return false;
  const auto make_plan = [&] { return FourierPlan(*node.op.as<Fourier>(), frames.length, parts); };
  std::shared_ptr<const FourierPlan> plan = lowering.once(node, make_plan);
  // The length itself may vary.
  if (plan->length != frames.length || plan->parts != parts) plan = std::make_shared<FourierPlan>(make_plan());
  lowering.emit(std::make_unique<FourierStep>(lowering, node, frames, std::move(plan)), node, "fourier");
  return true;
}

}  // namespace halfpixel::cpu
