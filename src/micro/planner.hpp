// Cuts a program into segments that fit, and places their buffers.
#pragma once

#include <optional>

#include "micro/segment.hpp"

namespace halfpixel::micro {

struct Move {
  int64_t to;
  int64_t from;
  int64_t bytes;
};

struct PlacedSegment {
  Segment segment;
  std::vector<Move> moves;              // Made first, in this order, where the gaps would not do.
  std::map<BufferId, int64_t> offsets;  // Of what it holds and of its results.
  int64_t workspace = 0;
};

struct MemoryPlan {
  std::vector<PlacedSegment> segments;
  std::vector<int64_t> input_offsets;
  std::vector<int64_t> output_offsets;
  int64_t arena_bytes = 0;
  int64_t least_arena_bytes = 0;  // With layers taking turns wherever it helps.
};

int64_t least_arena_bytes(const Program& program);

// Layers take turns only as far as `ram` demands. Throws Error if nothing fits it.
MemoryPlan plan_memory(const Program& program, std::optional<size_t> ram);

}  // namespace halfpixel::micro
