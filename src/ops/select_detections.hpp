#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Non-maximum suppression into a table of fixed size, best first. It has R = max_detections * rows_per_detection rows,
// and those left over are zero. All is float32, and y may as well come first in a box.
// (corners [B, N, 4], scores [B, N, classes]) -> (corners [B, R, 4], classes [B, R], scores [B, R], detections [B])
//
// The scores may have one more column, the first, which is the background's and is ignored. So is a NaN. Of equal
// scores the lower class wins where classes are separate, and then the lower box.
struct SelectDetections {
  enum class Classes {
    // A box competes with all others, on its best score. Its rows list its best classes, the lower of equals first.
    kTogether,
    // A box competes in each class, with the others of that class. A detection is one row, and the rows have no gaps.
    kSeparate,
  };

  Classes competition = Classes::kTogether;
  int32_t classes = 1;
  float min_score = 0;       // An equal score is kept.
  float max_overlap = 0.5F;  // As in Suppression.
  int32_t max_detections = 1;
  int32_t max_per_class = INT32_MAX;  // Where classes are separate.
  int32_t rows_per_detection = 1;

  static std::string_view name() { return "SelectDetections"; }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out) const;
};

}  // namespace halfpixel
