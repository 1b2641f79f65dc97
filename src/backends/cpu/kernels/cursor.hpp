#pragma once

#include "backends/cpu/kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// Walks the pixels of a matrix kernel's input, a tile at a time.
template <class Args>
class Cursor {
 public:
  using Pointer = decltype(Args::input);

  HWY_INLINE Cursor(const Args& args, int64_t first) : args_(args), row_(args.input), left_in_row_(args.width) {
    if (first >= args.width) {
      row_ += first / args.width * args.row_step;
      first %= args.width;
    }
    at_ = row_ + first * args.pixel_step;
    left_in_row_ -= first;
  }

  // With fewer than kPixels left, the spare places repeat the first.
  template <int kPixels>
  HWY_INLINE void take(Pointer (&pixels)[kPixels], int64_t left) {
    if (left >= kPixels && left_in_row_ > kPixels) {
      const int64_t step = args_.pixel_step;
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p, advance(at_, step)) pixels[p] = at_;
      left_in_row_ -= kPixels;
    } else {
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) pixels[p] = p == 0 || p < left ? next() : pixels[0];
    }
  }

 private:
  HWY_INLINE Pointer next() {
    const Pointer pixel = at_;
    at_ += args_.pixel_step;
    if (--left_in_row_ == 0) {
      at_ = row_ += args_.row_step;
      left_in_row_ = args_.width;
    }
    return pixel;
  }

  const Args& args_;
  Pointer row_;
  Pointer at_;
  int64_t left_in_row_;
};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
