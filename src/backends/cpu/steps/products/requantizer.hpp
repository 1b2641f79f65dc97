// From the sums that an integer kernel computes to the results of its node.
//
// The kernels compute the sum of (x - o) * (w - c), where x is a byte, o their input offset, and c is chosen so that
// the weights fit their elements. With zero points zx and zw, and the shift d = zw - c, the true sum is that
//   - d * sum(x)  +  o * sum(w - c)  -  zx * sum(w - zw).
// The last two terms join the bias. c is zw wherever the weights allow, so that there is no first.
//
// Biases and scales are kept in slots: one for each output, with each group of outputs starting on a whole vector.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/steps/byte_step.hpp"
#include "backends/cpu/steps/products/weight_sums.hpp"

namespace halfpixel::cpu {

// What a kernel makes of true sums.
struct SumScaling {
  ProductOutput pattern = {};
  std::vector<ChannelScale> scales = {};  // One for each output.
};

// Whether a product's bias is absent, or a constant that kernels can start their sums from.
bool has_plain_bias(const Graph& graph, const Node& node);
// One for each output, from a constant that may be absent or have just one.
std::vector<int32_t> per_output(const Tensor* constant, int64_t outputs);
// How large the sums of each output can be, where no centred weight is larger than this.
std::vector<int64_t> largest_sums(std::span<const int32_t> bias, int64_t depth, int64_t largest_weight = UINT8_MAX);

// For an IntegerConv or an IntegerMatMul, fused or not, whose sums are no larger than these, one for each output.
// Nothing if the result is not bytes, or the kernels' 32 bits could not hold what the definition keeps whole.
std::optional<SumScaling> scaling_for(const Graph& graph, const Node& node, const std::vector<int64_t>& largest_sums);
std::optional<SumScaling> scaling_for(const Rescale& rescale, const std::vector<int64_t>& largest_sums);

// A SumScaling as a kernel takes it.
class PackedScaling {
 public:
  PackedScaling(const SumScaling& scaling, int64_t group_outputs, const GemmKernel& kernel);

  // Some channels of some pixels of the tensor at `data`. The first channel has this slot, in the bias as in the
  // scales.
  ProductOutput output(std::byte* data, int64_t stride, Interval pixels, Interval channels, const int32_t* bias,
                       int64_t slot) const {
    const bool makes_bytes = pattern_.scaling != Scaling::kNone && pattern_.scaling != Scaling::kReal;
    ProductOutput result = pattern_;
    result.data = data + (pixels.begin * stride + channels.begin) * (makes_bytes ? 1 : 4);
    result.stride = stride;
    result.pixels = pixels.size();
    result.channels = channels.size();
    result.bias = bias + slot;
    result.scales += slot * kScaleVectors;
    return result;
  }

 private:
  Tensor scales_;
  ProductOutput pattern_;
};

// All of it for a layer with constant weights.
class Requantizer {
 public:
  struct Terms {
    std::span<const int32_t> bias;  // One for each output, as are the sums of the centred weights.
    std::span<const int32_t> weight_sums;
    int64_t depth;
    int32_t zero_point_shift;
    std::optional<int32_t> zero_point;  // The input's, as a byte, unless the model computes it.
  };
  Requantizer(const Terms& terms, const SumScaling& scaling, int64_t group_outputs, const GemmKernel& kernel);

  const PackedScaling& scaling() const { return scaling_; }
  int32_t zero_point_shift() const { return zero_point_shift_; }
  std::optional<int32_t> zero_point() const { return zero_point_; }
  int64_t slots() const { return std::ssize(bias_); }
  // By slot. The first is for a constant zero point, and the second for one that is computed.
  const int32_t* bias() const { return bias_.data(); }
  void bias_for(int32_t zero_point, int32_t* to) const {
    cancel_zero_point(bias_, zero_point, weight_sums_.data(), to);
  }

 private:
  PackedScaling scaling_;
  int32_t zero_point_shift_;
  std::optional<int32_t> zero_point_;
  std::vector<int32_t> bias_;
  std::vector<int32_t> weight_sums_;
};

}  // namespace halfpixel::cpu
