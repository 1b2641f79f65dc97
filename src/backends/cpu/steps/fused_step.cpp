#include "backends/cpu/steps/fused_step.hpp"

#include "ops/axes.hpp"

namespace halfpixel::cpu {

std::optional<Alignment> align(const Shape& operand, const Shape& result) {
  if (operand.size() > result.size()) return std::nullopt;
  const Shape shape = with_rank(operand, result.size());
  if (shape == result) return Alignment{};
  if (broadcast(shape, result) != result) return std::nullopt;
  const size_t last = result.size() - 1;
  const bool has_one_channel = shape[last] == 1;
  const Extents extents = extents_of(result);
  // The operand must have the result's first axes, and then only ones.
  size_t shared = 0;
  while (shared < last && shape[shared] == result[shared]) ++shared;
  if (shared == last) return Alignment{Alignment::Kind::kOnePerPixel, true};
  const int64_t pixels = product(result, shared, last);
  if (product(shape, shared, last) != 1 || pixels % extents.width != 0) return std::nullopt;
  return Alignment{Alignment::Kind::kOnePerImage, has_one_channel, pixels / extents.width};
}

void FusedStep::fuse(Lowering& lowering, const Node& node, Fusing fusing, Access access) {
  ValueId y = node.outputs[0];
  while (const Node* next = fusing == Fusing::kNothing ? nullptr : lowering.uses.only_reader(y)) {
    const bool is_activated =
        fusing == Fusing::kResidual || late_kernel_ != nullptr || epilogue_.activation != Epilogue::Activation::kNone;
    if (lowering.graph.type(next->outputs[0]) != lowering.graph.type(y)) break;
    // The unary kernels cannot add fewer channels than there are.
    const bool can_be_short = fusing == Fusing::kEverything && late_kernel_ == nullptr;
    if (residual_input_ == SIZE_MAX && fuse_residual(lowering, *next, y, can_be_short)) {
      epilogue_.residual_is_last = is_activated;
    } else if (is_activated || !fuse_activation(lowering, *next, y)) {
      break;
    }
    lowering.absorb(*next, *this);
    y = next->outputs[0];
  }
  outputs = {lowering.write(y, access)};
  const Extents extents = extents_of(lowering.graph.shape(y));
  units = extents.rows;
  units_are_rows = true;
  choose_units();
  if (late_kernel_ == nullptr) return;
  lowering.use(outputs[0], kStrided);
  cycles += static_cast<double>(extents.pixels() * extents.channels);
}

bool FusedStep::fuse_residual(Lowering& lowering, const Node& next, ValueId y, bool can_be_short) {
  const auto* binary = next.op.as<Binary>();
  if (binary == nullptr || binary->kind != Binary::Kind::kAdd) return false;
  const ValueId other = next.inputs[next.inputs[0] == y ? 1 : 0];
  const std::optional<Alignment> alignment = align(lowering.graph.shape(other), lowering.graph.shape(y));
  const bool has_channels = alignment && (!alignment->has_one_channel || lowering.graph.shape(y).back() == 1);
  if (!has_channels || !lowering.make_ready(other)) return false;
  const bool is_same = alignment->kind == Alignment::Kind::kSame;
  residual_input_ = inputs.size();
  residual_alignment_ = *alignment;
  Port& port = inputs.emplace_back(is_same && can_be_short ? lowering.read_without_zeros(other)
                                                           : lowering.read(other, kStrided));
  port.is_by_rows = is_same;
  port.width = extents_of(lowering.graph.shape(y)).width;
  epilogue_.residual_channels = port.channels;
  return true;
}

bool FusedStep::fuse_activation(Lowering& lowering, const Node& next, ValueId y) {
  using enum Epilogue::Activation;
  const int64_t channels = extents_of(lowering.graph.shape(y)).channels;
  const auto use_slopes = [&](const float* slopes, int64_t step) {
    slopes_ = Tensor::uninitialized(DType::kFloat32, {channels});
    for (int64_t c = 0; c < channels; ++c) slopes_.values<float>()[c] = slopes[c * step];
    epilogue_.activation = kPRelu;
    epilogue_.slopes = slopes_.values<float>().data();
  };
  if (const auto* binary = next.op.as<Binary>(); binary != nullptr && binary->kind == Binary::Kind::kPRelu) {
    const Tensor* slopes = lowering.graph.constant(next.inputs[1]);
    if (slopes == nullptr || extents_of(slopes->shape()).pixels() != 1) return false;
    use_slopes(slopes->values<float>().data(), slopes->size() == 1 ? 0 : 1);
    return true;
  }
  const auto* unary = next.op.as<Unary>();
  if (unary == nullptr) return false;
  epilogue_.alpha = unary->alpha;
  epilogue_.beta = unary->beta;
  if (unary->kind == Unary::Kind::kClamp) {
    epilogue_.activation = unary->alpha == relu().alpha && unary->beta == relu().beta ? kRelu : kClamp;
  } else if (unary->kind == Unary::Kind::kHardSwish) {
    epilogue_.activation = kHardSwish;
  } else if (unary->kind == Unary::Kind::kLeakyRelu) {
    use_slopes(&unary->alpha, 0);
  } else {
    late_op_ = *unary;
    late_kernel_ = lowering.machine.kernels->unary(unary->kind);
    return late_kernel_ != nullptr;
  }
  return true;
}

int64_t FusedStep::rows_together(const Task& task, int64_t y) const {
  const int64_t count = task.outputs[0].rows_together(y);
  if (residual_input_ == SIZE_MAX) return count;
  return std::min(count, residual_alignment_.rows_together(task.inputs[residual_input_], y));
}

Epilogue FusedStep::with_residual(Epilogue epilogue, const Task& task, int64_t y) const {
  if (residual_input_ != SIZE_MAX) epilogue.residual = residual_alignment_.at(task.inputs[residual_input_], y);
  return epilogue;
}

Output FusedStep::output(const Task& task, Interval rows) const {
  const View& out = task.outputs[0];
  const bool adds_later = late_kernel_ != nullptr && epilogue_.residual_is_last;
  return {out.row(rows.begin), out.stride, rows.size() * out.width, outputs[0].channels,
          adds_later ? epilogue_ : with_residual(epilogue_, task, rows.begin)};
}

void FusedStep::finish(const Task& task, Interval rows, Interval channels) const {
  if (late_kernel_ == nullptr) return;
  Output out = output(task, rows);
  out.epilogue = epilogue_.residual_is_last ? with_residual(epilogue_, task, rows.begin) : Epilogue{};
  out = out.part(0, out.pixels, channels.begin, channels.size());
  late_kernel_(late_op_, {out.data, out.stride}, out);
}

}  // namespace halfpixel::cpu
