#include "backends/cpu/kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPixels = 8;

// Combines each window into a tile, and hands the tile to scale(tile, x) before it is stored.
template <class Combine, class Scale>
HWY_INLINE void pool_row(const WindowRows& input, const Output& out, float start, const Combine& combine,
                         const Scale& scale) {
  const WindowAxis across = input.across;
  const int64_t step = across.stride * input.stride;
  for (int64_t x = 0; x < out.pixels; x += kPixels) {
    const bool at_edge = across.source(x, 0) < 0 || across.source(x + kPixels - 1, across.kernel - 1) >= across.input;
    // A kernel may be far wider than the image, so only the taps that reach it from some output are visited.
    const int64_t first_tap = at_edge ? taps_within(across, x + kPixels - 1, {0, across.input}).begin : 0;
    const int64_t last_tap = at_edge ? taps_within(across, x, {0, across.input}).end : across.kernel;
    for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
      Tile<kPixels, 1> tile;
      HALFPIXEL_UNROLL
      for (auto& pixel : tile.at) pixel[0] = splat(start);
      for (int64_t row = 0; row < input.count; ++row) {
        for (int64_t k = first_tap; k < last_tap; ++k) {
          int64_t column = across.source(x, k);
          const float* from = input.rows[row] + column * input.stride + channel;
          if (at_edge) {
            HALFPIXEL_UNROLL
            for (int p = 0; p < kPixels; ++p, column += across.stride, advance(from, step)) {
              if (column >= 0 && column < across.input) tile.at[p][0] = combine(tile.at[p][0], load(from));
            }
          } else {
            HALFPIXEL_UNROLL
            for (int p = 0; p < kPixels; ++p, advance(from, step)) tile.at[p][0] = combine(tile.at[p][0], load(from));
          }
        }
      }
      scale(tile, x);
      tile.finish(out, x, out.pixels - x, channel);
    }
  }
}

}  // namespace

void max_pool(const WindowRows& input, const Output& out) {
  pool_row(
      input, out, std::numeric_limits<float>::lowest(), [](Vec a, Vec b) HWY_ATTR { return hn::Max(b, a); },
      [](Tile<kPixels, 1>& /*tile*/, int64_t /*x*/) HWY_ATTR {});
}

void average_pool(const WindowRows& input, float row_scale, const float* column_scales, const Output& out) {
  pool_row(
      input, out, 0, [](Vec a, Vec b) HWY_ATTR { return hn::Add(a, b); },
      [&](Tile<kPixels, 1>& tile, int64_t x) HWY_ATTR {
        HALFPIXEL_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          if (x + p < out.pixels) tile.at[p][0] = hn::Mul(tile.at[p][0], splat(row_scale * column_scales[x + p]));
        }
      });
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
