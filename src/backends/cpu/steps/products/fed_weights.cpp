#include "backends/cpu/steps/products/fed_weights.hpp"

#include "core/memory.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::cpu {

PackingStep::PackingStep(Lowering& lowering, const Node& node) {
  inputs = {lowering.read_unsigned(node.inputs[1], kDenseExact)};
  cycles = static_cast<double>(lowering.graph.shape(node.inputs[1]).element_count()) / 2;
}

Port emit_packing(Lowering& lowering, const Node& node, std::unique_ptr<PackingStep> step, int64_t bytes) {
  Port port = lowering.temporary({DType::kInt32, {ceil_div(bytes, kFloatBytes)}}, kDense);
  port.is_by_rows = false;
  step->outputs = {port};
  StepLabel& label = step->profile;
  lowering.emit(std::move(step), node, "pack weights");
  label.multiply_adds = 0;
  return lowering.use(port, kDense);
}

Port pack_fed_weights(Lowering& lowering, const Node& node, const ConvShape& shape,
                      const std::shared_ptr<const PackedGemm>& packed) {
  auto step = std::make_unique<PackingStep>(lowering, node);
  const GemmLayout& layout = packed->layout;
  const int64_t sums_at = shape.groups * layout.bytes();
  std::optional<BytePacker> packer;
  if (layout.kernel().source == DType::kUint8) {
    packer.emplace(lowering, node, layout, *step);
    step->scratch_bytes = packer->scratch_bytes();
  }
  step->units = shape.groups * layout.count();
  step->pack = [=, &layout, kept = packed](const Task& task) {
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t group = unit / layout.count();
      const int64_t panel = unit % layout.count();
      const int64_t first = group * shape.group_outputs();
      const std::byte* weights = task.inputs[0].data + first * shape.depth() * (packer ? 1 : kFloatBytes);
      const PackArgs matrix = {weights, shape.depth(), 1, 0, {}};
      std::byte* to = task.outputs[0].data + group * layout.bytes();
      if (packer) {
        int32_t* sums = reinterpret_cast<int32_t*>(task.outputs[0].data + sums_at) + group * layout.padded_outputs();
        packer->pack(task, matrix, first, panel, to + layout.offset(panel), sums + layout.first_output(panel));
        continue;
      }
      for (Interval slice = layout.slice_at(0); slice.size() > 0; slice = layout.slice_at(slice.end))
        layout.pack(matrix, kFloatBytes, slice, panel, to + layout.offset(slice, panel));
    }
  };
  const int64_t sums = packer ? shape.groups * layout.padded_outputs() : 0;
  return emit_packing(lowering, node, std::move(step), sums_at + sums * kFloatBytes);
}

bool holds_fed_weights(const GemmKernel& row, const Graph& graph, const Node& node) {
  if (row.weight_bits > 8) return true;
  const ValueId id = node.input(kWeightZeroOperand);
  if (id != kAbsent && graph.constant(id) == nullptr) return false;
  const int32_t middle = 128 - byte_offset(graph.dtype(node.inputs[1]));
  const int64_t count = id == kAbsent ? 1 : graph.shape(id).element_count();
  return std::ranges::count(per_output(graph.constant(id), count), middle) == count;
}

ZeroPoints::ZeroPoints(Lowering& lowering, const Node& node, size_t operand, Step& step)
    : flip_(byte_offset(lowering.graph.dtype(node.inputs[operand]))) {
  const ValueId id = node.input(kInputZeroOperand + operand);
  if (id == kAbsent) return;
  port_ = step.inputs.size();
  step_ = lowering.graph.shape(id).element_count() > 1 ? 1 : 0;
  step.inputs.push_back(lowering.read(id, kDenseExact));
}

BytePacker::BytePacker(Lowering& lowering, const Node& node, const GemmLayout& layout, Step& step)
    : layout_(layout), zero_points_(lowering, node, 1, step), no_bias_(layout.first_output(1)) {
  const GemmKernel& kernel = layout.kernel();
  const int64_t depth = layout.steps() * kernel.group;
  const std::vector bytes(depth + kStagingSlack, static_cast<std::byte>(1 + kernel.input_offset));
  ones_.resize(depth * kernel.input_bytes + kStagingSlack);
  kernel.stage(bytes.data(), depth, 1, depth, ones_.data());
  for (int64_t word = 0; word < depth; word += kernel.group) offsets_.push_back(static_cast<int32_t>(word));
}

int64_t BytePacker::scratch_bytes() const { return round_up(layout_.padded_outputs() * kFloatBytes, kAlignment); }

void BytePacker::pack(const Task& task, PackArgs matrix, int64_t first_output, int64_t panel, std::byte* to,
                      int32_t* sums) const {
  auto* zero_points = reinterpret_cast<int32_t*>(task.scratch);
  const Interval own = layout_.outputs(panel);
  for (int64_t n = own.begin; n < own.end; ++n) zero_points[n] = zero_points_.at(task, first_output + n);
  matrix.zero_points = zero_points;
  layout_.pack(matrix, 1, layout_.slice_at(0), panel, to);
  const int64_t slots = layout_.first_output(panel + 1) - own.begin;
  const int64_t steps = layout_.steps();
  layout_.kernel().multiply_integers(
      {.input = ones_.data(), .steps = steps, .offsets = offsets_.data(), .run_steps = steps, .weights = to},
      {reinterpret_cast<std::byte*>(sums), slots, 1, slots, no_bias_.data(), no_bias_.data()});
}

}  // namespace halfpixel::cpu
