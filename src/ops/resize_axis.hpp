// The geometry of a Resize, one axis at a time. Private to resize.cpp.
#pragma once

#include "ops/resize.hpp"

namespace halfpixel {

// Two integers, or a float and 1. They are kept apart so that one division gives each coordinate, and a tie stays one.
struct Fraction {
  double numerator = 1;
  double denominator = 1;

  double value() const { return numerator / denominator; }
};

struct ResizeAxis {
  int64_t input = 0;
  int64_t output = 0;
  Fraction step;
  double region_start = 0;
  double region_end = 1;
};

// The step of a positive, finite factor.
Fraction step_of_factor(float factor, Resize::Arithmetic arithmetic);

ResizeTable make_table(const Resize& op, const ResizeAxis& axis);

}  // namespace halfpixel
