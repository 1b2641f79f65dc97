#include "core/cancellation.hpp"
#include "kernels/sums.hpp"
#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr int kPixels = 8;
// A float32 sum of more cells than this would drift.
constexpr int64_t kMaxChainedTaps = 64;

// The taps of a row of the window that reach the image from some output of a tile. A kernel may be far wider than that.
struct TileTaps {
  Interval taps;
  bool at_edge;
};

template <int kVectors, class Combine, class Scale>
HWY_INLINE void pool_tile(const WindowRows& input, const Output& out, int64_t x, int64_t channel, TileTaps reach,
                          const float* start, const Combine& combine, const Scale& scale) {
  const WindowAxis& across = input.across;
  const int64_t step = across.stride * input.stride;
  Tile<kPixels, kVectors> tile;
  tile.fill(start);
  for (int64_t row = 0; row < input.count; ++row) {
    for (int64_t k = reach.taps.begin; k < reach.taps.end; ++k) {
      int64_t column = across.source(x, k);
      const float* from = input.rows[row] + column * input.stride + channel;
      if (reach.at_edge) {
        HALFPIXEL_UNROLL
        for (int p = 0; p < kPixels; ++p, column += across.stride, advance(from, step)) {
          if (column < 0 || column >= across.input) continue;
          HALFPIXEL_UNROLL
          for (int v = 0; v < kVectors; ++v) tile.at[p][v] = combine(tile.at[p][v], load(from + v * kLanes));
        }
        continue;
      }
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        Vec values[kVectors];
        load_and_advance(from, step, values);
        HALFPIXEL_UNROLL
        for (int v = 0; v < kVectors; ++v) tile.at[p][v] = combine(tile.at[p][v], values[v]);
      }
    }
  }
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p) {
    if (x + p >= out.pixels) break;
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) tile.at[p][v] = scale(tile.at[p][v], x + p);
  }
  tile.finish(out, x, out.pixels - x, channel);
}

// Combines each window, and stores scale(that, its column).
template <class Combine, class Scale>
HWY_INLINE void pool_row(const WindowRows& given, const Output& out, Vec first, const Combine& combine,
                         const Scale& scale) {
  const WindowRows input = given;
  float start[2 * kLanes];
  store(first, start);
  store(first, start + kLanes);
  asm volatile("" : : "r"(start) : "memory");  // Arm's tiles read it in assembly.
  const WindowAxis& across = input.across;
  Checkpoints checkpoints;  // A signal is one row, however long.
  for (int64_t x = 0; x < out.pixels; x += kPixels) {
    checkpoints.after(input.count * std::min(across.kernel, across.input));
    const bool at_edge = across.source(x, 0) < 0 || across.source(x + kPixels - 1, across.kernel - 1) >= across.input;
    const int64_t first_tap = at_edge ? taps_within(given.across, x + kPixels - 1, {0, across.input}).begin : 0;
    const int64_t last_tap = at_edge ? taps_within(given.across, x, {0, across.input}).end : across.kernel;
    const TileTaps reach = {{first_tap, last_tap}, at_edge};
    int64_t channel = 0;
    if constexpr (kMovesPairs) {
      for (; channel + kLanes < out.channels; channel += 2 * kLanes)
        pool_tile<2>(input, out, x, channel, reach, start, combine, scale);
    }
    for (; channel < out.channels; channel += kLanes)
      pool_tile<1>(input, out, x, channel, reach, start, combine, scale);
  }
}

void average_large_windows(const WindowRows& input, double row_scale, const double* column_scales, const Output& out) {
  const WindowAxis& across = input.across;
  Checkpoints checkpoints;
  for (int64_t x = 0; x < out.pixels; ++x) {
    const Interval taps = taps_within(across, x, {0, across.input});
    checkpoints.after(input.count * taps.size());
    const int64_t first = across.source(x, taps.begin) * input.stride;
    for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
      WideSum sum;
      for (int64_t row = 0; row < input.count && taps.size() > 0; ++row)
        sum.add(input.rows[row] + first + channel, across.dilation * input.stride, taps.size());
      Tile<1, 1> tile;
      tile.at[0][0] = sum.lanes(row_scale * column_scales[x]);
      tile.finish(out, x, 1, channel);
    }
  }
}

// For a row of one output, where a tile would be nearly empty. Each row of the window has a chain of its own.
void max_of_one_window(const WindowRows& input, const Output& out) {
  const WindowAxis& across = input.across;
  const Interval taps = taps_within(across, 0, {0, across.input});
  for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
    Tile<1, 1> tile;
    tile.at[0][0] = splat(kLowest);
    for (int64_t row = 0; row < input.count; ++row) {
      Vec most = splat(kLowest);
      for (int64_t k = taps.begin; k < taps.end; ++k)
        most = greater(most, load(input.rows[row] + across.source(0, k) * input.stride + channel));
      tile.at[0][0] = greater(tile.at[0][0], most);
    }
    tile.finish(out, 0, 1, channel);
  }
}

}  // namespace

// A maximum starts from the lowest number, and skips NaN.
void max_pool(const WindowRows& input, const Output& out) {
  if (out.pixels == 1) return max_of_one_window(input, out);
  pool_row(
      input, out, splat(kLowest), [](Vec a, Vec b) HWY_ATTR { return greater(a, b); },
      [](Vec most, int64_t /*x*/) HWY_ATTR { return most; });
}

void average_pool(const WindowRows& input, double row_scale, const double* column_scales, const Output& out) {
  if (input.count * input.across.kernel > kMaxChainedTaps)
    return average_large_windows(input, row_scale, column_scales, out);
  pool_row(
      input, out, zero(), [](Vec a, Vec b) HWY_ATTR { return add(a, b); },
      [=](Vec sum, int64_t x) HWY_ATTR { return mul(sum, splat(static_cast<float>(row_scale * column_scales[x]))); });
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
