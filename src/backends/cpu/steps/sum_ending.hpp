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

// For sums no larger than these, one for each output. Nothing if the kernels' 32 bits could not hold what the
// definition keeps whole.
std::optional<SumEnding> ending_for(const Rescale& rescale, const std::vector<int64_t>& largest_sums);

// For a product that leaves its sums. It takes over a Cast to float and a Mul by constants that follow, and then a
// LeakyRelu and a Quantize.
SumEnding ending_after(const Lowering& lowering, ValueId sums);

}  // namespace halfpixel::cpu
