#pragma once

#include <cstdint>

namespace halfpixel {

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// The remainder that is never negative, for b > 0.
constexpr int64_t wrap(int64_t a, int64_t b) { return ((a % b) + b) % b; }

// The integers from `begin` up to, but not including, `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
};

}  // namespace halfpixel
