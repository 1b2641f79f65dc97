// Formulas on sequences that several formats have.
#pragma once

#include "formats/common/var.hpp"
#include "ops/fourier.hpp"

namespace halfpixel {

// Reverses the first lengths[i] steps of each sequence i.
Var reverse_sequences(Var x, Var lengths, int64_t batch_axis, int64_t time_axis);

// The groups of equal slices along an axis. All but the values are int64.
struct Groups {
  Var values;
  Var firsts;     // Where each group's first slice is.
  Var of_slices;  // Each slice's group.
  Var sizes;
};
Groups group_equal_slices(Var x, int64_t axis, bool sorted);

// The transform along one axis of x [..., 1 or 2].
Var fourier(Var x, int64_t axis, Fourier op);

}  // namespace halfpixel
