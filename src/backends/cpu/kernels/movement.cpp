// Kernels that move floats and compute nothing.
#include "backends/cpu/kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

void copy(Pixels input, const Output& out) {
  for_each_vector(is_flat(out) && input.stride == out.channels ? flattened(out) : out,
                  [=](int64_t pixel, int64_t channel)
                      HWY_ATTR { return load(input.data + pixel * input.stride + channel); });
}

void gather_channels(Pixels input, const int32_t* indices, const Output& given) {
  const Output out = given;
  const int64_t last = (out.channels - 1) / kLanes * kLanes;
  const FirstLanes tail(out.channels - last);
  for (int64_t pixel = 0; pixel < out.pixels; ++pixel) {
    const float* from = input.data + pixel * input.stride;
    float* to = out.data + pixel * out.stride;
    for (int64_t channel = 0; channel < last; channel += kLanes) store(gather(from, indices + channel), to + channel);
    tail.store(gather(from, indices + last), to + last);
  }
}

void shuffle(const ShuffleArgs& args, const Output& out) {
  constexpr int kPixels = 8;
  for (int64_t pixel = 0; pixel < out.pixels; pixel += kPixels) {
    const int64_t count = out.pixels - pixel;
    for (int64_t vector = 0; vector * kLanes < out.channels; ++vector) {
      Tile<kPixels, 1> tile;
      tile.fill(nullptr);
      for (int32_t i = args.starts[vector]; i < args.starts[vector + 1]; ++i) {
        const ShufflePiece& piece = args.pieces[i];
        const Pixels source = args.sources[piece.source];
        const auto lanes = hn::SetTableIndices(Floats(), piece.lanes);
        const auto is_taken = hn::Gt(load(piece.is_taken), zero());
        const float* from = source.data + pixel * source.stride + piece.offset;
        HALFPIXEL_UNROLL
        for (int p = 0; p < kPixels; ++p, advance(from, source.stride)) {
          if (HWY_UNLIKELY(p >= count)) break;
          tile.at[p][0] = hn::IfThenElse(is_taken, hn::TableLookupLanes(load(from), lanes), tile.at[p][0]);
        }
      }
      tile.finish(out, pixel, count, vector * kLanes);
    }
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
