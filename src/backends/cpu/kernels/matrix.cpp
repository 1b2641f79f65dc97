// The one matrix kernel, behind dense and pointwise convolution, MatMul and Winograd's products. Weights are packed;
// inputs are broadcast from where they lie.
#include "backends/cpu/kernels/cursor.hpp"
#include "backends/cpu/kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

template <int kPixels, int kVectors>
HWY_INLINE void accumulate(Tile<kPixels, kVectors>& tile, const float* const (&inputs)[kPixels], int64_t offset,
                           const float* weights) {
  Vec factors[kVectors];
  HALFPIXEL_UNROLL
  for (int v = 0; v < kVectors; ++v) factors[v] = load(weights + v * kLanes);
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p) {
    const Vec value = splat(inputs[p][offset]);
    HALFPIXEL_UNROLL
    for (int v = 0; v < kVectors; ++v) tile.at[p][v] = hn::MulAdd(value, factors[v], tile.at[p][v]);
  }
}

// Pixels `first` up to `last`. A last tile that is not full computes its first pixel again in the spare places.
template <int kPixels, int kVectors>
HWY_NOINLINE void multiply_tiles(const MatrixArgs& args, const Output& out, int64_t first, int64_t last) {
  Cursor cursor(args, first);
  for (int64_t pixel = first; pixel < last; pixel += kPixels) {
    const int64_t count = last - pixel;
    const float* inputs[kPixels];
    cursor.take(inputs, count);
    Tile<kPixels, kVectors> tile;
    tile.fill(args.bias);
    const float* weights = args.weights;
    if (args.offsets != nullptr) {
      const int32_t* end = args.offsets + args.depth;
      for (const int32_t* offset = args.offsets; offset != end; ++offset, weights += kVectors * kLanes) {
        accumulate(tile, inputs, *offset, weights);
      }
    } else {
      const int64_t depth = args.depth;
      for (int64_t k = 0; k < depth; ++k, weights += kVectors * kLanes) accumulate(tile, inputs, k, weights);
    }
    tile.finish(out, pixel, count, 0);
  }
}

// As many pixels as leave registers for the weights and one input; more than 8 would run out of pointers.
template <int kVectors>
constexpr int kTilePixels = kVectors == kPanelVectors ? 6 : 8;

template <int kVectors>
void multiply_panel(const MatrixArgs& args, const Output& out) {
  constexpr int kPixels = kTilePixels<kVectors>;
  if constexpr (kVectors > 1) {
    if (out.channels <= (kVectors - 1) * kLanes) return multiply_panel<kVectors - 1>(args, out);
  }
  const int64_t rest = out.pixels % kPixels;
  const int64_t whole = rest > 4 ? out.pixels : out.pixels - rest;
  if (whole > 0) multiply_tiles<kPixels, kVectors>(args, out, 0, whole);
  if (whole == out.pixels) return;
  if (rest > 2) return multiply_tiles<4, kVectors>(args, out, whole, out.pixels);
  if (rest > 1) return multiply_tiles<2, kVectors>(args, out, whole, out.pixels);
  multiply_tiles<1, kVectors>(args, out, whole, out.pixels);
}

}  // namespace

void matrix(const MatrixArgs& args, const Output& out) { multiply_panel<kPanelVectors>(args, out); }

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
