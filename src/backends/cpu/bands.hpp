// A tensor too large for the core's cache costs more to write out and read back than most layers cost to compute. So
// consecutive steps run together, a band of rows at a time, and what passes between them lives in rings of a few rows.
// Each thread has its own rings, and computes again the few rows that its share has in common with its neighbour's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/step.hpp"

namespace halfpixel::cpu {

inline constexpr size_t kMaxGroupSteps = 12;

// Consecutive steps. Only the last one's output is read by any other.
struct Group {
  size_t first = 0;
  size_t count = 1;
  int64_t band_rows = 0;  // Of the last step.

  size_t last() const { return first + count - 1; }
  // The place in the group of the step that makes a buffer; negative if that comes before the group.
  int64_t producer(const Buffer& buffer) const { return buffer.writer - static_cast<int64_t>(first); }
};

// Fills in, for each step of the group, the rows that it must compute for these rows of the last.
void trace_rows(const Program& program, const Group& group, Interval rows, std::span<Interval> needed);

// Divides the steps into groups, most of them of one, and gives the buffers inside each their ring_rows.
std::vector<Group> plan_bands(Program& program, int64_t cache_bytes);

}  // namespace halfpixel::cpu
