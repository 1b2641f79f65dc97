// Non-maximum suppression, for the recipes and for every format's detection operators.
#pragma once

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

// Intersection over union; 0 if either box has no area.
float overlap(const Box& a, const Box& b);

struct Candidate {
  Box box;
  float score = 0;  // Not NaN.
  int32_t label = 0;
  int32_t index = 0;  // The caller's. Of equal scores, the lower index wins, and then the lower label.
};

struct Suppression {
  float max_overlap = 0.5F;  // A box that overlaps a better one of its label by more than this is dropped.
  size_t max_kept = SIZE_MAX;
  bool blend = false;  // A kept box becomes the mean, weighted by score, of itself and those that it suppressed.
};

// Moves the survivors to the front, best first, and returns them. It does not allocate.
std::span<Candidate> suppress(std::span<Candidate> candidates, const Suppression& rule);

}  // namespace halfpixel
