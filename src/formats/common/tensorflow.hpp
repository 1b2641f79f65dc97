// TensorFlow's operators for slicing and reordering, which TFLite and MNN both took over. Every list is int64.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graph/compose.hpp"

namespace halfpixel::tensorflow {

// Joins tensors along a new axis, and takes them apart again.
ValueId pack(Builder& builder, ValueIds parts, int64_t axis);
ValueIds unpack(Builder& builder, ValueId x, int64_t axis, int64_t parts);
ValueIds split_equally(Builder& builder, ValueId x, int64_t axis, int64_t parts);
// One length may be -1, for whatever is left.
ValueIds split_by_lengths(Builder& builder, ValueId x, int64_t axis, int64_t parts, ValueId lengths);

// A size of -1 reaches to the end.
ValueId slice(Builder& builder, ValueId x, ValueId begins, ValueId sizes);
ValueId reverse(Builder& builder, ValueId x, const Shape& axes);

// NumPy's indexing. Entry i of the begins, ends and strides, with bit i of each mask, is one of `begin:end:stride`,
// `begin` alone (shrink), `None` (a new axis) and `...`.
struct Indexing {
  ValueId begins;
  ValueId ends;
  Shape strides;
  uint32_t begin_mask = 0;
  uint32_t end_mask = 0;
  uint32_t ellipsis_mask = 0;
  uint32_t new_axis_mask = 0;
  uint32_t shrink_mask = 0;
  bool ends_are_lengths = false;
};
ValueId strided_slice(Builder& builder, ValueId x, const Indexing& indexing);

// From a list of (begin, end) for each of `axes` axes to Pad's [begins..., ends...].
ValueId pad_amounts(Builder& builder, ValueId pairs, size_t axes);

// Between an image [N, spatial..., C] and the batch of its phases. The amounts are Pad's, for the spatial axes.
ValueId space_to_batch(Builder& builder, ValueId image, const Shape& block, ValueId amounts, ValueId fill = kAbsent);
ValueId batch_to_space(Builder& builder, ValueId x, const Shape& block, ValueId crops);

// `on` where the new axis, of length `depth`, is at the index, and `off` elsewhere.
ValueId one_hot(Builder& builder, ValueId indices, int64_t axis, ValueId depth, ValueId on, ValueId off);

}  // namespace halfpixel::tensorflow
