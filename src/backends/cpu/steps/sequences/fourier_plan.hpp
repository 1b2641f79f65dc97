// The tables for Fourier transforms of one length.
//
// At the heart is a complex transform in place, of a length with no prime factor above 5. It leaves its bins out of
// order, and one last pass through a table of terms puts them right. That pass also does all else that is linear:
//
// - The inverse takes bin -k for bin k, and divides by n.
// - A real signal of even length is transformed as half as many complex numbers z. With t = e^(-2 pi i k / n), its
//   bin k is (Z[k] * (1 - i t) + conj(Z[-k]) * (1 + i t)) / 2.
// - Any other length m takes Bluestein's method. With the chirp w[j] = e^(-pi i j^2 / m), the transform is w times the
//   convolution of x * w with conj(w), which two longer transforms compute.
#pragma once

#include <vector>

#include "kernels/fourier/fourier.hpp"
#include "ops/fourier.hpp"

namespace halfpixel::cpu {

struct FourierPlan {
  FourierPlan(const Fourier& op, int64_t n, int64_t given_parts);

  // The length of the transform at the heart, for frames of n numbers that have so many parts.
  static int64_t points_for(int64_t n, int64_t parts);

  int64_t length;
  int64_t parts;
  int64_t points;
  std::vector<int64_t> radices;
  std::vector<ComplexFactor> roots;
  // Both are empty unless it takes Bluestein's method: what comes before each of the two transforms.
  std::vector<FourierTerm> chirp;
  std::vector<FourierTerm> filter;
  std::vector<FourierTerm> bins;
  std::vector<FourierTerm> mirrored;  // Empty unless real numbers are paired.
};

}  // namespace halfpixel::cpu
