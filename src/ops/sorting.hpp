// Sorting by integer keys, in linear time and with no branch that depends on them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "halfpixel/tensor.hpp"

namespace halfpixel {

struct SortItem {
  uint64_t key;
  int32_t position;  // The caller's.
};

// A key that compares as the element does. The two zeros are equal, and so are all NaNs, which are the greatest.
uint64_t sort_key(DType dtype, const std::byte* element);

// Sorts the first half of `room` by ascending key, keeping the order of equals. Returns the half that they end up in.
std::span<SortItem> sort_by_key(std::span<SortItem> room);

}  // namespace halfpixel
