// The kernels of Fourier transforms. Each lane has a frame of its own, so the code is that of one scalar transform, and
// needs no shuffle whatever the length. A point is a vector of real parts and then one of imaginary parts.
#pragma once

#include <cstdint>

namespace halfpixel::cpu {

struct ComplexFactor {
  float real = 1;
  float imaginary = 0;
};

// One point, times a number.
struct FourierTerm {
  int32_t point = 0;
  ComplexFactor factor;
};

// One pass of decimation in frequency, in place. Each run of `span` points becomes `radix` shorter runs, the r-th of
// which transforms to the bins that leave the remainder r.
struct ButterflyArgs {
  float* data = nullptr;
  int64_t points = 0;
  int64_t span = 0;
  int64_t radix = 0;                     // From 2 to 5.
  const ComplexFactor* roots = nullptr;  // e^(-2 pi i t / points)
};

struct FourierKernels {
  // Multiplies each run of `vectors` by its own entry of the window.
  void (*weigh)(const float* window, int64_t count, int64_t vectors, float* data);
  void (*butterflies)(const ButterflyArgs& args);
  // to[k] = terms[k], plus mirrored[k] with its point conjugated, unless those are null.
  void (*combine)(const float* from, const FourierTerm* terms, const FourierTerm* mirrored, int64_t count, float* to);
  // Makes each imaginary part of zero positive, and far smaller than the rounding error of its lane's largest.
  void (*lift_zeros)(float* bins, int64_t count);
};

}  // namespace halfpixel::cpu
