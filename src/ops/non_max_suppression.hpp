#pragma once

#include <optional>

#include "ops/nms.hpp"
#include "ops/op.hpp"

namespace halfpixel {

// Suppression within each class of each image, for formats whose result has as many rows as there are detections. The
// tables here have room for the most that there can be: the detections of all images come first, and then zeros.
//
// (boxes [B, N, 4], scores [B, C, N], optional max_per_class, optional max_overlap, optional min_score) ->
// (int64 counts [B], int64 positions [R, 3], and with `lists_boxes` detections [R, 6])
//
// Boxes may also be [B, N, C, 4], one for each class. A position is (image, class, box), and a detection is
// (class, score, x0, y0, x1, y1). Only scores greater than min_score are kept, and never a NaN. Of equal scores the
// lower class wins, and then the lower box. max_overlap is 0 if it is absent.
struct NonMaxSuppression {
  enum class Form {
    kCorners,     // x0, y0, x1, y1
    kAnyCorners,  // Either end of an axis may come first.
    kCentres,     // x, y, width, height
  };
  // Of one image's detections.
  enum class Order { kByScore, kByClassThenScore, kByClassThenBox };

  Form form = Form::kCorners;
  Edges edges = Edges::kOpen;
  Order order = Order::kByClassThenScore;
  int64_t background = -1;             // A class that is passed over.
  int64_t max_considered = INT64_MAX;  // Of each class, before suppression.
  int64_t max_per_image = INT64_MAX;   // The best, after it.
  float tightening = 1;                // As in Suppression.
  std::optional<Decay> decay = {};     // Takes the place of max_overlap, and of max_per_class.
  bool lists_boxes = false;

  static constexpr uint32_t kShapeOperands = operand_set(2);
  static std::string_view name() { return "NonMaxSuppression"; }
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(const Operands& in, std::span<Tensor> out, OverlapSearch search = nullptr) const;
};

}  // namespace halfpixel
