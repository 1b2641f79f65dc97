#include "backends/cpu/steps/products/requantizer.hpp"

#include "core/elements.hpp"
#include "ops/products.hpp"

namespace halfpixel::cpu {
namespace {

SumScaling scaling_to_floats(const Graph& graph, const Node& node, const Fused& fused, size_t outputs) {
  const auto constants = [&](size_t operand) {
    const Tensor* tensor = graph.constant(node.input(operand));
    return tensor != nullptr ? tensor->values<float>() : std::span<const float>();
  };
  const std::span<const float> scales = constants(Fused::kScales);
  const std::span<const float> bias = constants(Fused::kBias);
  SumScaling result{{.scaling = Scaling::kReal}, std::vector<ChannelScale>(outputs)};
  for (size_t n = 0; n < outputs; ++n) {
    result.scales[n].real = scales.empty() ? 1 : scales[scales.size() > 1 ? n : 0];
    if (!bias.empty()) result.scales[n].shift = bias[n];
  }
  if (fused.quantization && fused.activation) {
    result.pattern = {.scaling = Scaling::kLeaky,
                      .narrowing = narrowing_for(*fused.quantization, bounds_of(fused.result)),
                      .slope = fused.activation->alpha,
                      .divisor = Divisor(fused.quantization->scale)};
  }
  return result;
}

template <class T>
std::vector<T> in_slots(std::span<const T> values, int64_t group_outputs, int64_t lanes) {
  const int64_t padded = round_up(group_outputs, lanes);
  std::vector<T> slots(std::ssize(values) / group_outputs * padded);
  for (int64_t group = 0; group * group_outputs < std::ssize(values); ++group)
    std::copy_n(&values[group * group_outputs], group_outputs, &slots[group * padded]);
  return slots;
}

}  // namespace

bool has_plain_bias(const Graph& graph, const Node& node) {
  const ValueId bias = node.input(kBiasOperand);
  return bias == kAbsent || (graph.constant(bias) != nullptr && graph.dtype(bias) != DType::kInt64);
}

std::vector<int32_t> per_output(const Tensor* constant, int64_t outputs) {
  if (constant == nullptr || constant->size() == 1)
    return std::vector(outputs, constant != nullptr ? static_cast<int32_t>(read_integer(*constant, 0)) : 0);
  const Tensor values = constant->dtype() == DType::kInt32 ? *constant : constant->cast(DType::kInt32);
  return {values.values<int32_t>().begin(), values.values<int32_t>().end()};
}

std::vector<int64_t> largest_sums(std::span<const int32_t> bias, int64_t depth, int64_t largest_weight) {
  std::vector<int64_t> sums(bias.begin(), bias.end());
  for (int64_t& sum : sums) sum = std::abs(sum) + UINT8_MAX * depth * largest_weight;
  return sums;
}

std::optional<SumScaling> scaling_for(const Rescale& rescale, const std::vector<int64_t>& largest_sums) {
  if (rescale.rounding == Rescale::Rounding::kWide || !is_byte(rescale.output.dtype)) return std::nullopt;
  const bool is_float = rescale.rounding == Rescale::Rounding::kFloatEven;
  SumScaling result{{.narrowing = narrowing_for(rescale.output, rescale.bounds)}};
  result.scales.reserve(largest_sums.size());
  bool shrinks = true;
  bool fits_16_bits = !is_float;
  for (const int64_t largest : largest_sums) {
    const double multiplier = rescale.multiplier(std::ssize(result.scales));
    if (is_float) {
      result.scales.push_back({.real = static_cast<float>(multiplier)});
      continue;
    }
    const HpMultiplier fixed = result.scales.emplace_back(ChannelScale{split_multiplier(multiplier)}).nonzero();
    shrinks &= fixed.exponent < 0;
    // The first rounding's result, plus the half that the second adds.
    const int64_t product = (std::min<int64_t>(largest, INT32_MAX) * fixed.mantissa >> 31) + 1;
    if (fixed.exponent < 0 && product + (int64_t{1} << (-fixed.exponent - 1)) > INT32_MAX) return std::nullopt;
    fits_16_bits &= fixed.exponent < 0 && product >> -fixed.exponent < INT16_MAX;
  }
  const Scaling shrunk = rescale.bounds.low >= rescale.output.zero_point ? Scaling::kRectified : Scaling::kShrunk;
  result.pattern.scaling = is_float ? Scaling::kFloat : shrinks ? shrunk : Scaling::kSigned;
  result.pattern.fits_16_bits = fits_16_bits;
  return result;
}

std::optional<SumScaling> scaling_for(const Graph& graph, const Node& node, const std::vector<int64_t>& largest_sums) {
  if (const Rescale* rescale = ProductView(head_of(node.op)).rescale()) return scaling_for(*rescale, largest_sums);
  const Fused* fused = as_fused(node.op);
  if (fused != nullptr && fused->casts_to_float()) return scaling_to_floats(graph, node, *fused, largest_sums.size());
  return SumScaling{.scales = std::vector<ChannelScale>(largest_sums.size())};
}

PackedScaling::PackedScaling(const SumScaling& scaling, int64_t group_outputs, const GemmKernel& kernel)
    : pattern_(scaling.pattern) {
  const std::vector<ChannelScale> slots = in_slots<ChannelScale>(scaling.scales, group_outputs, kernel.lanes);
  scales_ = Tensor::uninitialized(DType::kInt32, {std::ssize(slots) * kScaleVectors});
  int32_t* scales = scales_.values<int32_t>().data();
  for (int64_t slot = 0; slot < std::ssize(slots); slot += kernel.lanes)
    kernel.pack_scales(pattern_.scaling, &slots[slot], scales + slot * kScaleVectors);
  pattern_.scales = scales;
}

Requantizer::Requantizer(const Terms& terms, const SumScaling& scaling, int64_t group_outputs, const GemmKernel& kernel)
    : scaling_(scaling, group_outputs, kernel),
      zero_point_shift_(terms.zero_point_shift),
      zero_point_(terms.zero_point),
      bias_(in_slots(terms.bias, group_outputs, kernel.lanes)),
      weight_sums_(in_slots(terms.weight_sums, group_outputs, kernel.lanes)) {
  for (size_t slot = 0; slot < bias_.size(); ++slot) {
    const int64_t sum = weight_sums_[slot];
    const int64_t offsets = kernel.input_offset * (sum + zero_point_shift_ * terms.depth);
    bias_[slot] = static_cast<int32_t>(bias_[slot] + offsets - zero_point_.value_or(0) * sum);
  }
}

}  // namespace halfpixel::cpu
