// The detection operators in the forms that importers share. Boxes and priors are corners, (x0, y0, x1, y1).
#pragma once

#include "graph/builder.hpp"
#include "ops/non_max_suppression.hpp"

namespace halfpixel {

struct BoxCoding {
  ValueId priors = kAbsent;     // As the anchors of DecodeBoxes and EncodeBoxes.
  ValueId variances = kAbsent;  // Optional: they multiply the offsets in decoding, and broadcast against them.
  // Corners name pixels: a box is x1 - x0 + 1 wide. The centre of a prior or of a decoded box is then half a pixel
  // past the mean of its corners, but that of a box to be encoded is not.
  bool in_pixels = false;
};

// offsets [B, N, 4] -> boxes [B, N, 4]
ValueId decode_boxes(Builder& builder, ValueId offsets, const BoxCoding& coding);
// boxes [B, 4] -> offsets [B, N, 4]
ValueId encode_boxes(Builder& builder, ValueId boxes, const BoxCoding& coding);

// The results of NonMaxSuppression, cut to the K rows that were found. What reads the tables is in a later stage.
struct Detections {
  ValueId counts;     // int64 [B]
  ValueId total;      // int64 [1], which holds K
  ValueId positions;  // int64 [K, 3]
  ValueId rows;       // [K, 6]; kAbsent without `lists_boxes`
};
Detections detect(Builder& builder, const NonMaxSuppression& op, ValueIds inputs);

// The indices of the K elements of x that are not zero, as int64 [rank, K].
ValueId non_zero(Builder& builder, ValueId x);

}  // namespace halfpixel
