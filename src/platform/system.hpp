// What each system's folder gives to the portable files of platform/. Nothing outside includes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "platform/cores.hpp"

namespace halfpixel::platform {

// Those that the calling thread may use. Empty if the system cannot say.
std::vector<int> allowed_cores();
// Its `cache_bytes` are 0 if the system cannot say.
Cluster big_among(const std::vector<int>& allowed);
// A set of Feature. An Arm core tells only the system, whereas x86-64 tells any program.
uint32_t arm_features();
int process_id();

// The pages that lie wholly inside `part`.
inline std::span<std::byte> whole_pages(std::span<std::byte> part, size_t page) {
  void* first = part.data();
  size_t size = part.size();
  if (std::align(page, page, first, size) == nullptr) return {};
  return {static_cast<std::byte*>(first), size - size % page};
}

}  // namespace halfpixel::platform
