#pragma once

#include <cstddef>
#include <memory>

namespace halfpixel {

// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

// Uninitialised memory that starts on a kAlignment boundary. A vector load that starts inside it is always safe:
// kAlignment spare bytes follow.
std::shared_ptr<std::byte> allocate_aligned(size_t bytes);

}  // namespace halfpixel
