#include "backends/cpu/steps/fused_step.hpp"

#include <utility>

#include "backends/cpu/steps/byte_step.hpp"
#include "backends/cpu/subnormals.hpp"
#include "ops/axes.hpp"
#include "passes/fuse_epilogues.hpp"

namespace halfpixel::cpu {
namespace {

// The shape of a node's result, or of what is added to that, as its step sees it.
Shape as_step_sees(const Fused* fused, const Shape& shape, bool as_line) {
  if (!as_line) return fused != nullptr ? fused->as_head_sees(shape) : shape;
  return shape.size() == 4 ? Shape{shape[0], shape[1] * shape[2], shape[3]} : shape;
}

}  // namespace

std::optional<Alignment> align(const Shape& operand, const Shape& result) {
  if (operand == result) return Alignment{};
  if (!follows_pixels(operand, result)) return std::nullopt;
  const Shape shape = with_rank(operand, result.size());
  if (shape == result) return Alignment{};
  const size_t last = result.size() - 1;
  size_t shared = 0;
  while (shared < last && shape[shared] == result[shared]) ++shared;
  if (shared == last) return Alignment{Alignment::Kind::kOnePerPixel, true};
  return Alignment{Alignment::Kind::kOnePerImage, shape[last] == 1,
                   product(result, shared, last) / extents_of(result).width};
}

void FusedStep::open_output(Lowering& lowering, const Node& node, bool as_line) {
  const ValueId y = node.outputs[0];
  const Fused* fused = as_fused(node.op);
  const Shape& shape = lowering.graph.shape(y);
  const Extents extents = extents_of(as_step_sees(fused, shape, as_line));
  if (as_line) inputs[0].width = 1;
  const bool is_float = lowering.graph.dtype(y) == DType::kFloat32;
  if (fused != nullptr && is_float) {
    set_activation(lowering, node, *fused);
    if (node.input(Fused::kResidual) != kAbsent) open_residual(lowering, node, *fused, as_line);
    const bool has_work =
        epilogue_.activation != Epilogue::Activation::kNone || (residual_input_ != SIZE_MAX && !adds_late());
    if (fused->casts_to_float() && has_work) late_copy_ = lowering.machine.kernels->copy;
    keeps_subnormals = epilogue_shows_subnormals(node.op);
  } else if (fused != nullptr && node.input(Fused::kTable) != kAbsent) {
    table_ = byte_table(lowering, node, node.inputs[Fused::kTable]);
    lookup_ = lowering.bytes.lookup;
  }
  outputs = {is_float ? lowering.write(y, kStrided, format) : lowering.write_unsigned(y)};
  outputs[0].width = extents.width;
  units = extents.rows;
  units_are_rows = true;
  has_late_work_ = late_kernel_ != nullptr || late_copy_ != nullptr || has_table();
  if (has_late_work_) lowering.use(outputs[0], kStrided);
  if (late_kernel_ != nullptr) cycles += static_cast<double>(extents.pixels() * extents.channels);
}

void FusedStep::open_residual(Lowering& lowering, const Node& node, const Fused& fused, bool as_line) {
  const ValueId residual = node.inputs[Fused::kResidual];
  const Shape& whole = lowering.graph.shape(node.outputs[0]);
  const Shape result = as_step_sees(&fused, whole, as_line);
  const Shape shape = as_step_sees(&fused, with_rank(lowering.graph.shape(residual), whole.size()), as_line);
  // fuse_epilogues() took only a residual that lines up at every size.
  residual_alignment_ = align(shape, result).value();  // NOLINT(bugprone-unchecked-*)
  residual_input_ = inputs.size();
  epilogue_.residual_is_last = fused.residual_is_last;
  const bool is_same = residual_alignment_.kind == Alignment::Kind::kSame;
  // The unary kernels cannot add fewer channels than there are.
  const bool can_be_short = is_same && !adds_late() && !fused.head.is<Unary>();
  Port& port = inputs.emplace_back(can_be_short ? lowering.read_without_zeros(residual, format)
                                                : lowering.read(residual, kStrided, format));
  port.is_by_rows = is_same;
  port.width = extents_of(result).width;
  epilogue_.residual_channels = port.channels;
}

void FusedStep::set_activation(const Lowering& lowering, const Node& node, const Fused& fused) {
  using enum Epilogue::Activation;
  if (const Tensor* slopes = lowering.graph.constant(node.input(Fused::kSlopes))) {
    slopes_ = format.convert(*slopes);
    epilogue_.activation = kPRelu;
    epilogue_.slopes = slopes_.values<float>().data();
  }
  if (!fused.activation) return;
  const Unary unary = format.convert(*fused.activation);
  epilogue_.alpha = unary.alpha;
  epilogue_.beta = unary.beta;
  if (unary.kind == Unary::Kind::kClamp) {
    epilogue_.activation = unary.alpha == 0 && fused.activation->beta == relu().beta ? kRelu : kClamp;
  } else if (unary.kind == Unary::Kind::kHardSwish) {
    epilogue_.activation = kHardSwish;
    epilogue_.alpha *= fused.gain;
    epilogue_.beta *= fused.gain;
    epilogue_.ceiling = fused.gain;
  } else if (unary.kind == Unary::Kind::kLeakyRelu) {
    slopes_ =
        format.convert(Tensor::from({ShufflePiece::kMaxLanes}, std::vector(ShufflePiece::kMaxLanes, unary.alpha)));
    epilogue_.activation = kPRelu;
    epilogue_.slopes = slopes_.values<float>().data();
    epilogue_.slope_step = 0;
  } else {
    late_op_ = unary;
    const Kernels& kernels = format.kernels(lowering.machine);
    const bool is_rough = lowering.may_round(node) && !lowering.is_last_product(node);
    late_kernel_ = (is_rough ? kernels.rough_unary : kernels.unary)(unary.kind);
  }
}

int64_t FusedStep::rows_together(const Task& task, int64_t y) const {
  const int64_t count = task.outputs[0].rows_together(y);
  if (residual_input_ == SIZE_MAX) return count;
  return std::min(count, residual_alignment_.rows_together(task.inputs[residual_input_], y));
}

Pixels FusedStep::residual_at(const Task& task, int64_t y) const {
  return residual_input_ == SIZE_MAX ? Pixels{} : residual_alignment_.at(task.inputs[residual_input_], y);
}

Output FusedStep::output(const Task& task, Interval rows) const {
  const View& view = task.outputs[0];
  Output out = {view.row(rows.begin), view.stride, rows.size() * view.width, outputs[0].channels, epilogue_};
  if (!adds_late()) out.epilogue.residual = residual_at(task, rows.begin);
  return out;
}

void FusedStep::apply_late(const Task& task, Interval rows, Interval pixels, Interval channels) const {
  if (has_table()) {
    look_up(task.outputs[0].byte_row(rows.begin) + pixels.begin * channels.size(), pixels.size() * channels.size());
  }
  if (late_kernel_ == nullptr && late_copy_ == nullptr) return;
  Output out = output(task, rows);
  if (adds_late()) out.epilogue.residual = residual_at(task, rows.begin);
  out.narrow(pixels.begin, pixels.size(), channels.begin, channels.size());
  const Pixels results = {out.data, out.stride};
  const Pixels late_residual = adds_late() ? std::exchange(out.epilogue.residual, {}) : Pixels{};
  if (late_copy_ != nullptr) late_copy_(results, out);
  if (late_kernel_ == nullptr) return;
  out.epilogue.residual = late_residual;
  late_kernel_(late_op_, results, out);
}

}  // namespace halfpixel::cpu
