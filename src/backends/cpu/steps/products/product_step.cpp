#include "backends/cpu/steps/products/product_step.hpp"

#include <utility>

#include "core/memory.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::cpu {

void ProductStep::open_fed_weights(const Port& port, int64_t sums_at) {
  fed_input_ = inputs.size();
  fed_sums_at_ = sums_at;
  inputs.push_back(port);
}

void ProductStep::open_product_output(Lowering& lowering, const Node& node) {
  const auto open_number = [&](ValueId id) {
    inputs.push_back(lowering.read_unsigned(id, kDenseExact));
    inputs.back().is_by_rows = false;
    return inputs.size() - 1;
  };
  if (has_integer_sums() && !requantizer_->zero_point())
    zero_point_input_ = open_number(node.inputs[kInputZeroOperand]);
  if (has_integer_sums() && (zero_point_input_ != 0 || fed_input_ != 0))
    bias_at_ = reserve_scratch(requantizer_->slots() * static_cast<int64_t>(sizeof(int32_t)));
  if (node.input(Fused::kScale) != kAbsent) scale_input_ = open_number(node.inputs[Fused::kScale]);
  sum_channels_ = lowering.bytes.sum_channels;
  open_output(lowering, node, shape.is_line);
}

int64_t ProductStep::reserve_scratch(int64_t bytes) {
  return std::exchange(scratch_bytes, scratch_bytes + round_up(bytes, kAlignment));
}

void ProductStep::list_offsets(std::span<const int32_t> within, int64_t lines, LineSteps steps, int32_t* to,
                               int64_t first) {
  for (int64_t row = 0; row * steps.per_row < lines; ++row) {
    for (int64_t line = 0; line < steps.per_row; ++line) {
      const auto start = static_cast<int32_t>(first + row * steps.row + line * steps.line);
      for (const int32_t offset : within) *to++ = start + offset;
    }
  }
}

ProductStep::Constants ProductStep::constants(const Task& task) const {
  if (!has_integer_sums()) return {};
  const float scale = scale_input_ != 0 ? *task.inputs[scale_input_].floats() : 1;
  const std::optional<int32_t> constant = requantizer_->zero_point();
  const int32_t zero_point = constant ? *constant : *task.inputs[zero_point_input_].byte_row(0);
  if (constant && fed_input_ == 0) return {zero_point, scale, requantizer_->bias()};
  auto* bias = scratch_as<int32_t>(task, bias_at_);
  if (fed_input_ == 0) {
    requantizer_->bias_for(zero_point, bias);
  } else {
    const auto* sums = reinterpret_cast<const int32_t*>(fed_weights(task) + fed_sums_at_);
    cancel_zero_point({requantizer_->bias(), requantizer_->bias() + requantizer_->slots()},
                      zero_point - kernel.input_offset, sums, bias);
  }
  return {zero_point, scale, bias};
}

const int32_t* ProductStep::pixel_terms(const std::byte* input, int64_t pixels, int32_t* to) const {
  sum_channels_(reinterpret_cast<const uint8_t*>(input), pixels, shape.channels, -zero_point_shift(), to);
  return to;
}

}  // namespace halfpixel::cpu
