// Reducing lines that lie side by side, with one in each lane.
#pragma once

#include <new>

#include "kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// Going down one column at a time would use a single vector of each page. So it goes across a strip of columns, a few
// elements deep, and then across again.
//
// add(state, from, count, column, read) takes the `count` vectors that read() gives, from `from` down.
// finish(state, column, lanes) then stores the result.
template <class State, class Add, class Finish>
HWY_INLINE void sweep_columns(const Lines& lines, const State& start, const Add& add, const Finish& finish) {
  constexpr int64_t kStrip = 64 * kLanes;
  constexpr int64_t kDepth = 16;
  // A narrow strip does not pay to clear them all.
  alignas(State) std::byte storage[kStrip / kLanes * sizeof(State)];
  auto* states = reinterpret_cast<State*>(storage);
  for (int64_t first = 0; first < lines.count; first += kStrip) {
    const int64_t width = std::min(kStrip, lines.count - first);
    for (int64_t x = 0; x < width; x += kLanes) new (states + x / kLanes) State(start);
    for (int64_t y = 0; y < lines.length; y += kDepth) {
      const float* from = lines.input.data + y * lines.input.stride + first;
      const int64_t count = std::min(kDepth, lines.length - y);
      int64_t x = 0;
      // A masked load costs nothing with AVX-512, so there one loop serves.
      for (; HWY_TARGET != HWY_AVX3 && x + kLanes <= width; x += kLanes)
        add(states[x / kLanes], from + x, count, first + x, [](const float* at) HALFPIXEL_INLINE { return load(at); });
      for (; x < width; x += kLanes) {
        const FirstLanes lanes(width - x);
        add(states[x / kLanes], from + x, count, first + x,
            [&](const float* at) HALFPIXEL_INLINE { return lanes.load(at); });
      }
    }
    for (int64_t x = 0; x < width; x += kLanes) finish(states[x / kLanes], first + x, FirstLanes(width - x));
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
