#pragma once

#include "kernels/products/gemm.hpp"
#include "kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// As many pixels as leave registers for the weights and the inputs; more than 8 would run out of pointers. Without a
// fused multiply-add each product takes a register too, and WebAssembly's engines keep some for themselves.
template <int kVectors>
inline constexpr int kTilePixels = HALFPIXEL_PORTABLE                                                ? 4
                                   : kVectors == kPanelVectors || (HALFPIXEL_ARM64 && kVectors == 3) ? 6
                                                                                                     : 8;

// Calls multiply<kPixels, kVectors>(first pixel, last) to cover a panel. It takes whole tiles, and then for a few last
// pixels the lowest of kLowTiles that holds them.
template <int kVectors, int... kLowTiles, class Multiply>
HWY_INLINE void cut_into_tiles(int64_t pixels, int64_t vectors, const Multiply& multiply) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return cut_into_tiles<kVectors - 1, kLowTiles...>(pixels, vectors, multiply);
  }
  constexpr int kPixels = kTilePixels<kVectors>;
  const int64_t rest = pixels % kPixels;
  const int64_t whole = rest > 4 ? pixels : pixels - rest;
  if (whole > 0) multiply.template operator()<kPixels, kVectors>(0, whole);
  if (whole == pixels) return;
  // Several of the tallest do, where none holds them.
  constexpr int kTallest = std::max({kLowTiles...});
  (void)(((rest <= kLowTiles || kLowTiles == kTallest) &&
          (multiply.template operator()<kLowTiles, kVectors>(whole, pixels), true)) ||
         ...);
}

// Low tiles take a small part of the time, and finishing them a large part of the code. So on x86 every kernel passes
// their sums through memory to one function.
template <class Sums, class Out, class... Where>
HWY_NOINLINE void finish_low_tile(const Sums& held, const Out& out, Where... where) {
  Sums sums = held;
  sums.finish(out, where...);
}

template <int kPixels, class Sums, class Out, class... Where>
HWY_INLINE void finish_tile(Sums& sums, const Out& out, Where... where) {
  if constexpr (kPixels >= kTilePixels<kPanelVectors>) {
    sums.finish(out, where...);
  } else {
    finish_low_tile(Sums(sums), out, where...);
  }
}

// Walks the pixels of a matrix kernel's input, a tile at a time. One unit of its steps moves a pointer by kUnit.
template <int kUnit>
class Cursor {
 public:
  using Pointer = const std::byte*;

  HWY_INLINE Cursor(const GemmArgs& args, int64_t first) : args_(args), row_(args.input), left_in_row_(args.width) {
    if (first >= args.width) {
      row_ += first / args.width * args.row_step * kUnit;
      first %= args.width;
    }
    at_ = row_ + first * args.pixel_step * kUnit;
    left_in_row_ -= first;
  }

  // With fewer than kPixels left, the spare places repeat the first.
  template <int kPixels>
  HWY_INLINE void take(Pointer (&pixels)[kPixels], int64_t left) {
    if (left >= kPixels && left_in_row_ > kPixels) {
      const int64_t step = args_.pixel_step * kUnit;
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p, advance(at_, step)) pixels[p] = at_;
      left_in_row_ -= kPixels;
    } else {
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) pixels[p] = p == 0 || p < left ? next() : pixels[0];
    }
  }

  // The same, and passes over the whole tiles that follow in the row, until it has `wanted` pixels. Returns how many.
  template <int kPixels>
  HWY_INLINE int64_t take_tiles(Pointer (&pixels)[kPixels], int64_t left, int64_t wanted) {
    const auto in_reach = static_cast<uint64_t>(std::min({left, left_in_row_, wanted + kPixels - 1}));
    const auto count = static_cast<int64_t>(in_reach / kPixels * kPixels);
    if (count == 0) {
      take(pixels, left);
      return kPixels;
    }
    const int64_t step = args_.pixel_step * kUnit;
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p) pixels[p] = p == 0 ? at_ : pixels[p - 1] + step;
    at_ += (count - 1) * step;
    left_in_row_ -= count - 1;
    next();
    return count;
  }

 private:
  HWY_INLINE Pointer next() {
    const Pointer pixel = at_;
    at_ += args_.pixel_step * kUnit;
    if (--left_in_row_ == 0) {
      at_ = row_ += args_.row_step * kUnit;
      left_in_row_ = args_.width;
    }
    return pixel;
  }

  const GemmArgs& args_;
  Pointer row_;
  Pointer at_;
  int64_t left_in_row_;
};

// Shares the prefetching of the next panel among tiles, each of which fetches a line at every step. The last tiles do
// it, so that what they fetch is still there when it is wanted.
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(const GemmArgs& args, int64_t tiles)
      : prefetch_(args.prefetch),
        tile_bytes_(args.steps * kLineBytes),
        fetched_(std::min<int64_t>(prefetch_.bytes - tiles * tile_bytes_, 0)) {}

  // Where the next tile starts to fetch, or null if it need not.
  HWY_INLINE const std::byte* next() {
    const int64_t from = std::max<int64_t>(fetched_, 0);
    fetched_ += tile_bytes_;
    return fetched_ > 0 && from < prefetch_.bytes ? prefetch_.data + from : nullptr;
  }

 private:
  const Prefetch& prefetch_;
  int64_t tile_bytes_;
  int64_t fetched_;
};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
