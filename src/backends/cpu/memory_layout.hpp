#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/bands.hpp"

namespace halfpixel::cpu {

// Pads pixels to whole vectors where every step allows it and little is wasted, so that no load straddles two lines.
void choose_strides(Program& program, int64_t lanes);

// The arena holds the buffers, and then each thread's scratch: that of its step, followed by its rings.
struct MemoryLayout {
  int64_t shared_bytes = 0;
  int64_t thread_bytes = 0;
};

// Sets each buffer's offset.
MemoryLayout place_buffers(Program& program, std::span<const Group> groups);

}  // namespace halfpixel::cpu
