// The cores, their features and the memory. No thread can be tied to a core, so only their number counts.
#include <algorithm>

#include "platform/apple/system_value.hpp"
#include "platform/features.hpp"
#include "platform/resources.hpp"
#include "platform/system.hpp"

namespace halfpixel::platform {

std::vector<int> allowed_cores() { return {}; }

// Level 0 is the fastest.
Cluster big_among(const std::vector<int>& allowed) {
  Cluster cluster = {allowed};
  if (const int64_t count = system_value("hw.perflevel0.logicalcpu"); count > 0) cluster.ids.resize(count);
  const int64_t sharers = std::max<int64_t>(system_value("hw.perflevel0.cpusperl2"), 1);
  cluster.cache_bytes = system_value("hw.perflevel0.l2cachesize") / sharers;
  return cluster;
}

void keep_thread_to(std::span<const int> /*ids*/) {}

int usable_cores() { return static_cast<int>(big_cores().ids.size()); }

// These entries are there from macOS 12 and iOS 15.
uint32_t arm_features() {
  uint32_t features = 0;
  if (system_value("hw.optional.arm.FEAT_DotProd") != 0) features |= kByteDot;
  if (system_value("hw.optional.arm.FEAT_FP16") != 0) features |= kFloat16Vectors;
  if (system_value("hw.optional.arm.FEAT_I8MM") != 0) features |= kByteMatrix;
  if (system_value("hw.optional.arm.FEAT_BF16") != 0) features |= kBfloat16Dot;
  return features;
}

// Swap grows as it is needed, so only the machine's own memory is a bound.
MemoryBudget memory_budget() {
  const int64_t bytes = system_value("hw.memsize");
  return bytes > 0 ? MemoryBudget{bytes, bytes} : MemoryBudget();
}

}  // namespace halfpixel::platform
