#pragma once

#include <cstdint>
#include <optional>

#include "halfpixel/tensor.hpp"

namespace halfpixel {

// What every operator that only rearranges one tensor comes to. Counting `index` through `extents` in row-major
// order, the output's next element is the input's at `offset + dot(index, strides)`.
struct StridedRead {
  Shape extents;
  Shape strides;
  int64_t offset = 0;
};

// The same read with the fewest axes, and at least one.
StridedRead coalesce(const StridedRead& read);

// One read that gives what `second` makes of the result of `first`, if strides can say it. `second` must read each
// element once, as a transpose does.
std::optional<StridedRead> compose(const StridedRead& first, const StridedRead& second);

void copy_strided(const StridedRead& read, const Tensor& from, Tensor& to);
// `count` elements of any type, between tensors of that type.
void copy_elements(const Tensor& from, int64_t first, Tensor& to, int64_t position, int64_t count = 1);

}  // namespace halfpixel
