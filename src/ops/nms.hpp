// Non-maximum suppression, for the recipes and for every format's detection operators.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace halfpixel {

struct Box {
  float x0 = 0;
  float y0 = 0;
  float x1 = 0;
  float y1 = 0;

  bool has_area() const { return x1 > x0 && y1 > y0; }
};

// What belongs to a box.
enum class Edges {
  kOpen,    // Its inside. A box with no area overlaps nothing.
  kClosed,  // Its edges too. Two boxes that touch and have no area overlap by 0 / 0, which exceeds any limit.
  kPixels,  // As kClosed, but corners name pixels: a side is x1 - x0 + 1 long.
};

// Intersection over union.
float overlap(const Box& a, const Box& b, Edges edges = Edges::kOpen);

struct Candidate {
  Box box;
  float score = 0;    // Not NaN.
  int32_t label = 0;  // Not negative.
  int32_t index = 0;  // The caller's. Of equal scores, the lower index wins, and then the lower label.
};

template <class T>
struct Measured {
  T x0, y0, x1, y1, area;
};

// Boxes that have been kept, laid out for vectors.
struct BoxGroup {
  static constexpr size_t kSize = 16;

  Measured<std::array<float, kSize>> boxes;
  std::array<int32_t, kSize> labels;      // -1 for an empty place.
  std::array<float, kSize> most_overlap;  // With a still better box.
};

// Whether one of the better boxes suppresses this one.
struct Suppression;
using OverlapSearch = bool (*)(std::span<const BoxGroup> betters, const Measured<float>& box, int32_t label,
                               const Suppression& rule);

struct Suppression {
  float max_overlap = 0.5F;  // A box that overlaps a better one of its label by more than this is dropped.
  size_t max_kept = SIZE_MAX;
  bool blend = false;  // A kept box becomes the mean, weighted by score, of itself and those that it suppressed.
  Edges edges = Edges::kOpen;
  // Without `blend` only.
  size_t max_considered = SIZE_MAX;  // The rest are dropped unseen.
  float tightening = 1;              // Each kept box multiplies max_overlap by this, while that is above 0.5.
  OverlapSearch search = nullptr;    // A kernel with longer vectors than the plain loop has.
};

// Moves the survivors to the front, best first, and returns them. After a thread's first call, it allocates only
// to keep more than 1,024 boxes, and more than ever before.
std::span<Candidate> suppress(std::span<Candidate> candidates, const Suppression& rule);

// Matrix suppression, from SOLOv2: no box is dropped for another, but its score decays. With u its overlap with a
// better box, and m the most that that one overlaps a still better one, the factor is the least over all better boxes
// of 1 and (1 - u) / (1 - m), or of 1 and exp(sharpness * (m^2 - u^2)).
struct Decay {
  bool gaussian = false;
  float sharpness = 2;
  float min_score = 0;  // Only greater scores are kept, once decayed.
};

// For candidates of one label. Moves the survivors to the front, in the order of their former scores, and returns
// them. Of the rule it reads `edges` and `max_considered`.
std::span<Candidate> decay(std::span<Candidate> candidates, const Suppression& rule, const Decay& how);

}  // namespace halfpixel
