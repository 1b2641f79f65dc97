#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/steps/byte_step.hpp"

namespace halfpixel::cpu {

// What a kernel makes of an integer product's sums.
struct SumEnding {
  Scaling scaling = Scaling::kNone;
  std::vector<ChannelScale> scales = {};  // One for each output, unless the sums are kept.
  Narrowing narrowing = {};
  float slope = 1;
  Divisor divisor = Divisor();
  std::vector<const Node*> followers = {};  // Whose work it does too.
};

// For sums no larger than these, one for each output. Nothing if the result is not bytes, or the kernels' 32 bits
// could not hold what the definition keeps whole.
std::optional<SumEnding> ending_for(const Rescale& rescale, const std::vector<int64_t>& largest_sums);

// For a product that leaves its sums. It takes over a Cast to float and a Mul by constants that follow, and then a
// LeakyRelu and a Quantize.
SumEnding ending_after(const Lowering& lowering, ValueId sums);

// An ending as the kernels take it. Its scales are in slots, which fill whole vectors.
class PackedEnding {
 public:
  PackedEnding() = default;
  PackedEnding(const SumEnding& ending, const std::vector<ChannelScale>& slots, const ProductKernels& kernels);

  // Rather than int32 or float32.
  bool makes_bytes() const { return pattern_.scaling != Scaling::kNone && pattern_.scaling != Scaling::kReal; }

  // Some channels of the pixels at `first`. The first of them has this slot, in the bias as in the scales.
  ProductOutput output(std::byte* first, int64_t stride, int64_t pixels, Interval channels, const int32_t* bias,
                       int64_t slot) const {
    ProductOutput result = pattern_;
    result.data = first + channels.begin * (makes_bytes() ? 1 : 4);
    result.stride = stride;
    result.pixels = pixels;
    result.channels = channels.size();
    result.bias = bias + slot;
    result.scales += slot * kScaleVectors;
    return result;
  }

 private:
  Tensor scales_;
  ProductOutput pattern_;
};

}  // namespace halfpixel::cpu
