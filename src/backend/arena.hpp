#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace halfpixel {

// A block of memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes = 0;
  int64_t first = 0;
  int64_t last = 0;
};

struct ArenaPlan {
  std::vector<int64_t> offsets;  // One a block, each a multiple of kAlignment.
  int64_t bytes = 0;
};

// Throws Error past Limit::kWorkingBytes.
void check_arena_bytes(int64_t bytes);
// For a sum of arenas, such as one for each thread. Throws Error if addresses have too few bits for it.
size_t addressable(int64_t bytes);

// Places blocks so that no two which are in use at once overlap, within the limit.
ArenaPlan plan_arena(std::span<const Lifetime> blocks);

}  // namespace halfpixel
