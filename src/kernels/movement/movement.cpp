// Kernels that move floats and compute nothing.
#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// Block i of the vector is the four floats at rows[4 * i] + column.
template <class Lanes>
HWY_INLINE hn::Vec<Lanes> load_blocks(Lanes lanes, const float* const* rows, int64_t column) {
  if constexpr (hn::MaxLanes(Lanes()) == 4) {
    return hn::LoadU(lanes, rows[0] + column);
  } else {
    const hn::Half<Lanes> half;
    return hn::Combine(lanes, load_blocks(half, rows + hn::MaxLanes(half), column), load_blocks(half, rows, column));
  }
}

}  // namespace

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

// Loading by blocks leaves a 4x4 transpose within each, which needs no shuffle that crosses blocks.
void transpose(Pixels input, int64_t count, const Output& given) {
  const Output out = given;
  const Floats lanes;
  for (int64_t channel = 0; channel < out.channels; channel += kLanes) {
    const float* rows[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) rows[i] = input.data + std::min(channel + i, count - 1) * input.stride;
    const FirstLanes present(out.channels - channel);
    float* to = out.data + channel;
    int64_t pixel = 0;
    for (; pixel + 4 <= out.pixels; pixel += 4, to += 4 * out.stride) {
      const Vec a = load_blocks(lanes, rows, pixel);
      const Vec b = load_blocks(lanes, rows + 1, pixel);
      const Vec c = load_blocks(lanes, rows + 2, pixel);
      const Vec d = load_blocks(lanes, rows + 3, pixel);
      const Vec ac_low = hn::InterleaveLower(lanes, a, c);
      const Vec bd_low = hn::InterleaveLower(lanes, b, d);
      const Vec ac_high = hn::InterleaveUpper(lanes, a, c);
      const Vec bd_high = hn::InterleaveUpper(lanes, b, d);
      present.store(hn::InterleaveLower(lanes, ac_low, bd_low), to);
      present.store(hn::InterleaveUpper(lanes, ac_low, bd_low), to + out.stride);
      present.store(hn::InterleaveLower(lanes, ac_high, bd_high), to + 2 * out.stride);
      present.store(hn::InterleaveUpper(lanes, ac_high, bd_high), to + 3 * out.stride);
    }
    for (; pixel < out.pixels; ++pixel, to += out.stride) {
      for (int64_t i = 0; i < present.count; ++i) to[i] = rows[i][pixel];
    }
  }
}

void shuffle(const ShuffleArgs& args, const Output& out) {
  constexpr int kPixels = 8;
  for (int64_t pixel = 0; pixel < out.pixels; pixel += kPixels) {
    const int64_t count = out.pixels - pixel;
    for (int64_t vector = 0; vector * kLanes < out.channels; ++vector) {
      Tile<kPixels, 1> tile;
      tile.fill_or_clear(nullptr);
      for (int32_t i = args.starts[vector]; i < args.starts[vector + 1]; ++i) {
        const ShufflePiece& piece = args.pieces[i];
        const Pixels source = args.sources[piece.source];
        const auto lanes = hn::SetTableIndices(Floats(), piece.lanes);
        const auto is_taken = hn::Gt(load(piece.is_taken), zero());
        const float* from = source.data + pixel * source.stride + piece.offset;
        const int64_t stride = source.stride;
#if HWY_ARCH_ARM
        // A lookup leaves alone the lanes whose indices are out of range.
        const uint8x16_t bytes =
            vornq_u8(vreinterpretq_u8_f32(lanes.raw), vreinterpretq_u8_f32(hn::VecFromMask(Floats(), is_taken).raw));
        if (count >= kPixels) {
          HALFPIXEL_UNROLL
          for (int p = 0; p < kPixels; ++p, advance(from, stride)) {
            const uint8x16_t kept = vreinterpretq_u8_f32(tile.at[p][0].raw);
            tile.at[p][0] = Vec(vreinterpretq_f32_u8(vqtbx1q_u8(kept, vreinterpretq_u8_f32(load(from).raw), bytes)));
          }
          continue;
        }
#endif
        HALFPIXEL_UNROLL
        for (int p = 0; p < kPixels; ++p, advance(from, stride)) {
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
