#include "core/cancellation.hpp"
#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// A bit for each of the columns from output x's first on, set if it is in the image.
HWY_INLINE uint32_t columns_inside(const WindowAxis& across, int64_t x, int columns) {
  const int64_t begin = std::clamp<int64_t>(-across.source(x, 0), 0, columns);
  const int64_t end = std::clamp<int64_t>(across.input - across.source(x, 0), 0, columns);
  return ((1U << end) - 1) & ~((1U << begin) - 1);
}

// One row of a kernel, for a few vectors of channels.
template <int kWidth, int kVectors>
struct Factors {
  HWY_INLINE explicit Factors(const float* weights) {
    unrolled<kWidth * kVectors>([&]<int kIndex>() HALFPIXEL_INLINE {
      constexpr int kOffset = (kIndex / kVectors * kTapVectors + kIndex % kVectors) * kVectorBytes;
      at[kIndex / kVectors][kIndex % kVectors] = load_near<kOffset>(weights);
    });
  }

  // Adds a column of the input to every output that it touches.
  template <int kStride, int kPixels>
  HWY_INLINE void add_to(Tile<kPixels, kVectors>& tile, int column, const Vec (&values)[kVectors]) const {
    HALFPIXEL_UNROLL
    for (int i = 0; i < kVectors * kPixels; ++i) {
      const int v = i / kPixels;
      const int p = i % kPixels;
      const int k = column - p * kStride;
      if (k >= 0 && k < kWidth) tile.at[p][v] = add_product(tile.at[p][v], values[v], at[k][v]);
    }
  }

  Vec at[kWidth][kVectors];
};

// Calls add(column, its vectors) along one row of the input, which is thus loaded once. At an edge, it skips the
// columns outside the image.
template <int kColumns, int kVectors, bool kAtEdge, class Add>
HWY_INLINE void slide(const float* from, int64_t stride, uint32_t is_inside, const Add& add) {
  HALFPIXEL_UNROLL
  for (int column = 0; column < kColumns; ++column) {
    if (column > 0) advance(from, stride);
    if (kAtEdge && HWY_UNLIKELY((is_inside >> column & 1U) == 0)) continue;
    Vec values[kVectors];
    load_vectors(from, values);
    HALFPIXEL_UNROLL
    for (Vec& value : values) value = in_register(value);
    add(column, values);
  }
}

// What stays the same along a row of outputs.
struct Sweep {
  HWY_INLINE explicit Sweep(const DepthwiseArgs& args)
      : rows(args.input.rows), rows_end(rows + args.input.count), stride(args.input.stride) {}

  const float* const* rows;
  const float* const* rows_end;
  int64_t stride;
};

// The window of the tile's first output starts at `first` in each row.
template <int kWidth, int kStride, bool kAtEdge, int kPixels, int kVectors>
HWY_INLINE void add_rows(Tile<kPixels, kVectors> (&tiles)[1], const Sweep& sweep, int64_t first, const float* weights,
                         uint32_t is_inside) {
  for (const float* const* row = sweep.rows; row != sweep.rows_end; ++row, weights += kWidth * kTapVectors * kLanes) {
    const Factors<kWidth, kVectors> factors(weights);
    slide<(kPixels - 1) * kStride + kWidth, kVectors, kAtEdge>(
        *row + first, sweep.stride, is_inside, [&](int column, const auto& values) HALFPIXEL_INLINE {
          factors.template add_to<kStride>(tiles[0], column, values);
        });
  }
}

// For two rows of outputs, the middle two of four rows of input serve both. Each sum is in the same order as above.
template <int kWidth, int kStride, bool kAtEdge, int kPixels, int kVectors>
HWY_INLINE void add_rows(Tile<kPixels, kVectors> (&tiles)[2], const Sweep& sweep, int64_t first, const float* weights,
                         uint32_t is_inside) {
  Factors<kWidth, kVectors> upper(weights);
  Factors<kWidth, kVectors> lower = upper;
  unrolled<4>([&]<int kRow>() HALFPIXEL_INLINE {
    if constexpr (kRow > 0) lower = upper;
    if constexpr (kRow == 1 || kRow == 2)
      upper = Factors<kWidth, kVectors>(weights + kRow * kWidth * kTapVectors * kLanes);
    slide<kPixels - 1 + kWidth, kVectors, kAtEdge>(sweep.rows[kRow] + first, sweep.stride, is_inside,
                                                   [&](int column, const auto& values) HALFPIXEL_INLINE {
                                                     if constexpr (kRow < 3)
                                                       upper.template add_to<1>(tiles[0], column, values);
                                                     if constexpr (kRow > 0)
                                                       lower.template add_to<1>(tiles[1], column, values);
                                                   });
  });
}

// Some pixels and channels of kRows rows of output, for a dense kernel kWidth wide.
template <int kWidth, int kStride, int kRows, int kPixels, int kVectors>
HWY_NOINLINE void slide_tiles(const DepthwiseArgs& args, const Output* const (&outs)[kRows], Interval pixels,
                              Interval channels) {
  constexpr int kColumns = (kPixels - 1) * kStride + kWidth;
  constexpr bool kIsRemainder = kRows * kPixels < 8;
  const Sweep sweep(args);
  const WindowAxis& across = args.input.across;
  const TileKind kind(*outs[0], channels.begin, channels.end);
  const float* first_weights = args.weights + channels.begin / (kTapVectors * kLanes) * args.weights_step;
  for (int64_t x = pixels.begin; x < pixels.end; x += kPixels) {
    const int64_t left = x * kStride - across.pad_begin;
    const bool at_edge = kIsRemainder || left < 0 || left + kColumns > across.input;
    const uint32_t is_inside = at_edge ? columns_inside(across, x, kColumns) : 0;
    const int64_t first = left * sweep.stride;
    const int64_t count = pixels.end - x;
    const float* weights = first_weights;
    for (int64_t channel = channels.begin; channel < channels.end; channel += kVectors * kLanes) {
      Tile<kPixels, kVectors> tiles[kRows];
      unrolled<kRows>([&]<int kRow>() HALFPIXEL_INLINE { tiles[kRow].fill(args.bias + channel); });
      if (at_edge) {
        add_rows<kWidth, kStride, true>(tiles, sweep, first + channel, weights, is_inside);
      } else {
        add_rows<kWidth, kStride, false>(tiles, sweep, first + channel, weights, is_inside);
      }
      unrolled<kRows>([&]<int kRow>() HALFPIXEL_INLINE {
        tiles[kRow].template finish<kRow>(*outs[kRow], kind, x, count, channel);
      });
      weights += args.weights_step;
    }
  }
}

template <int kWidth, int kStride, int kVectors, int kRows>
HWY_INLINE void slide_channels(const DepthwiseArgs& args, const Output* const (&outs)[kRows], Interval channels) {
  constexpr int kPixels = kRows * kVectors == 4 ? 4 : 8;
  const int64_t width = outs[0]->pixels;
  const int64_t rest = width % kPixels;
  const int64_t whole = kRows == 2 || rest > kPixels / 2 ? width : width - rest;
  if (whole > 0) slide_tiles<kWidth, kStride, kRows, kPixels, kVectors>(args, outs, {0, whole}, channels);
  if constexpr (kRows == 1) {
    if (whole < width) slide_tiles<kWidth, kStride, 1, kPixels / 2, kVectors>(args, outs, {whole, width}, channels);
  }
}

template <int kWidth, int kStride, int kRows>
void slide_row(const DepthwiseArgs& args, const Output* const (&outs)[kRows]) {
  const int64_t channels = outs[0]->channels;
  const int64_t together = (channels + kLanes - 1) / (kTapVectors * kLanes) * kTapVectors * kLanes;
  if (together > 0) slide_channels<kWidth, kStride, kTapVectors>(args, outs, {0, together});
  if constexpr (kTapVectors > 1) {
    if (together < channels) slide_channels<kWidth, kStride, 1>(args, outs, {together, together + kLanes});
  }
}

// Any width, stride and dilation: one load for each product.
template <int kPixels, int kVectors>
HWY_INLINE void add_tap(Tile<kPixels, kVectors>& tile, const float* row, const WindowRows& input, int64_t column,
                        const float* weights) {
  const WindowAxis& across = input.across;
  const int64_t step = across.stride * input.stride;
  const float* from = row + column * input.stride;
  Vec factors[kVectors];
  load_vectors(weights, factors);
  const auto add_pixel = [&](int p) HALFPIXEL_INLINE {
    Vec values[kVectors];
    load_vectors(from, values);
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) tile.at[p][v] = add_product(tile.at[p][v], values[v], factors[v]);
  };
  if (kMovesPairs && column >= 0 && column + (kPixels - 1) * across.stride < across.input) {
    HALFPIXEL_UNROLL
    for (int p = 0; p < kPixels; ++p, advance(from, step)) add_pixel(p);
    return;
  }
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p, column += across.stride, advance(from, step)) {
    if (HWY_LIKELY(static_cast<uint64_t>(column) < static_cast<uint64_t>(across.input))) add_pixel(p);
  }
}

template <int kVectors>
HWY_INLINE void any_tile(const DepthwiseArgs& args, const WindowRows& input, const Output& out, int64_t x,
                         int64_t channel) {
  Tile<8, kVectors> tile;
  tile.fill(args.bias + channel);
  const float* weights = args.weights + channel / (kTapVectors * kLanes) * args.weights_step;
  for (int64_t row = 0; row < input.count; ++row) {
    for (int64_t k = 0; k < input.across.kernel; ++k, weights += kTapVectors * kLanes)
      add_tap(tile, input.rows[row] + channel, input, input.across.source(x, k), weights);
  }
  tile.finish(out, x, out.pixels - x, channel);
}

void any_row(const DepthwiseArgs& args, const Output& out) {
  const WindowRows input = args.input;
  Checkpoints checkpoints;  // A signal is one row, however long.
  for (int64_t x = 0; x < out.pixels; x += 8) {
    checkpoints.after(input.count * input.across.kernel);
    int64_t channel = 0;
    for (; channel + (kTapVectors - 1) * kLanes < out.channels; channel += kTapVectors * kLanes)
      any_tile<kTapVectors>(args, input, out, x, channel);
    if (kTapVectors > 1 && channel < out.channels) any_tile<1>(args, input, out, x, channel);
  }
}

// With AVX-512, the nine weights of a 3x3 kernel stay in registers along one or two whole rows of outputs.
template <int kRows, int kPixels, bool kAtEdge>
HWY_INLINE void rows_tile(const DepthwiseArgs& args, const Vec (&factors)[9], const Output& upper, const Output& lower,
                          int64_t x, int64_t channel) {
  const WindowRows& input = args.input;
  const int64_t stride = input.stride;
  const int64_t first = (x - input.across.pad_begin) * stride + channel;
  const uint32_t is_inside = kAtEdge ? columns_inside(input.across, x, kPixels + 2) : 0;
  Tile<kPixels, 1> tiles[2];
  tiles[0].fill(args.bias + channel);
  tiles[1] = tiles[0];
  const float* const rows[4] = {input.rows[0], input.rows[1], input.rows[2], input.rows[kRows + 1]};
  int64_t offset = first;
  HALFPIXEL_UNROLL
  for (int column = 0; column < kPixels + 2; ++column, advance(offset, stride)) {
    if (kAtEdge && HWY_UNLIKELY((is_inside >> column & 1U) == 0)) continue;
    HALFPIXEL_UNROLL
    for (int row = 0; row < kRows + 2; ++row) {
      const Vec value = in_register(load(rows[row] + offset));
      HALFPIXEL_UNROLL
      for (int tap = 0; tap < 9; ++tap) {
        const int y = row - tap / 3;
        const int p = column - tap % 3;
        if (y >= 0 && y < kRows && p >= 0 && p < kPixels)
          tiles[y].at[p][0] = hn::MulAdd(value, factors[tap], tiles[y].at[p][0]);
      }
    }
  }
  const int64_t count = kAtEdge ? upper.pixels - x : kPixels;
  tiles[0].finish(upper, x, count, channel);
  if constexpr (kRows == 2) tiles[1].finish(lower, x, count, channel);
}

template <int kRows>
void slide_rows(const DepthwiseArgs& args, const Output& upper, const Output& lower) {
  constexpr int kPixels = 8;
  const WindowAxis& across = args.input.across;
  const float* weights = args.weights;
  for (int64_t channel = 0; channel < upper.channels; channel += kLanes, weights += args.weights_step) {
    Vec factors[9];
    HALFPIXEL_UNROLL
    for (int tap = 0; tap < 9; ++tap) factors[tap] = load(weights + tap * kLanes);
    for (int64_t x = 0; x < upper.pixels; x += kPixels) {
      if (kRows == 1 || x < across.pad_begin || x + kPixels + 2 > across.pad_begin + across.input) {
        rows_tile<kRows, kPixels, true>(args, factors, upper, lower, x, channel);
      } else {
        rows_tile<kRows, kPixels, false>(args, factors, upper, lower, x, channel);
      }
    }
  }
}

}  // namespace

void depthwise_pair(const DepthwiseArgs& args, const Output& upper, const Output& lower) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    (args.input.count == 4 ? slide_rows<2> : slide_rows<1>)(args, upper, lower);
  } else if constexpr (HALFPIXEL_ARM64) {
    args.input.count == 4 ? slide_row<3, 1>(args, {&upper, &lower}) : slide_row<3, 1>(args, {&upper});
  }
}

void depthwise(const DepthwiseArgs& args, const Output& out) {
  const WindowAxis& across = args.input.across;
  const auto is = [&](int64_t width, int64_t stride) {
    return across.kernel == width && across.stride == stride && across.dilation == 1;
  };
  if (is(3, 1)) return slide_row<3, 1>(args, {&out});
  if (is(3, 2)) return slide_row<3, 2>(args, {&out});
  if (is(5, 1)) return slide_row<5, 1>(args, {&out});
  if (is(5, 2)) return slide_row<5, 2>(args, {&out});
  if (is(7, 1)) return slide_row<7, 1>(args, {&out});
  any_row(args, out);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
