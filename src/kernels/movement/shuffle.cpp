// Makes each vector of a pixel from the lanes of one or more others.
#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

#if HALFPIXEL_ARM64

// Which byte each takes. A lookup gives zero where its index is out of range, as -1 is.
class Choice {
 public:
  HWY_INLINE explicit Choice(const ShufflePiece& piece) : bytes_(vld1q_s8(piece.bytes)) {}

  HWY_INLINE Vec first(Vec from) const { return Vec(vreinterpretq_f32_s8(vqtbl1q_s8(as_bytes(from), indices()))); }
  HWY_INLINE Vec next(Vec so_far, Vec from) const { return hn::Or(so_far, first(from)); }

 private:
  static HWY_INLINE int8x16_t as_bytes(Vec x) { return vreinterpretq_s8_f32(x.raw); }
  HWY_INLINE uint8x16_t indices() const { return vreinterpretq_u8_s8(bytes_); }

  int8x16_t bytes_;
};

#elif HALFPIXEL_PORTABLE

class Choice {
 public:
  HWY_INLINE explicit Choice(const ShufflePiece& piece) : bytes_(hn::LoadU(Indices(), piece.bytes)) {}

  HWY_INLINE Vec first(Vec from) const {
    return hn::BitCast(Floats(), hn::TableLookupBytesOr0(hn::BitCast(Indices(), from), bytes_));
  }
  HWY_INLINE Vec next(Vec so_far, Vec from) const { return hn::Or(so_far, first(from)); }

 private:
  using Indices = hn::Repartition<int8_t, Floats>;

  hn::Vec<Indices> bytes_;
};

#else

class Choice {
 public:
  HWY_INLINE explicit Choice(const ShufflePiece& piece)
      : lanes_(hn::ShiftRight<2>(hn::ShiftRight<24>(hn::LoadU(Ints(), reinterpret_cast<const int32_t*>(piece.bytes))))),
        is_taken_(hn::RebindMask(Floats(), hn::Gt(lanes_, hn::Set(Ints(), -1)))) {}

  HWY_INLINE Vec first(Vec from) const { return hn::IfThenElseZero(is_taken_, chosen(from)); }
  HWY_INLINE Vec next(Vec so_far, Vec from) const { return hn::IfThenElse(is_taken_, chosen(from), so_far); }

 private:
  HWY_INLINE Vec chosen(Vec from) const { return hn::TableLookupLanes(from, hn::IndicesFromVec(Floats(), lanes_)); }

  hn::Vec<Ints> lanes_;
  hn::Mask<Floats> is_taken_;
};

#endif

template <bool kIsFirst, int kPixels>
HWY_INLINE void take(Tile<kPixels, 1>& tile, const ShuffleArgs& args, const ShufflePiece& piece, int64_t pixel,
                     int64_t count) {
  const Pixels source = args.sources[piece.source];
  const Choice choice(piece);
  const float* from = source.data + pixel * source.stride + piece.offset;
  HALFPIXEL_UNROLL
  for (int p = 0; p < kPixels; ++p, advance(from, source.stride)) {
    if (HWY_UNLIKELY(p >= count)) break;
    const Vec lanes = load_near<0>(from);
    tile.at[p][0] = kIsFirst ? choice.first(lanes) : choice.next(tile.at[p][0], lanes);
  }
}

template <int kPixels, bool kIsWhole>
HWY_INLINE void shuffle_pixels(const ShuffleArgs& args, const Output& out, int64_t pixel) {
  const int64_t count = kIsWhole ? kPixels : out.pixels - pixel;
  for (int64_t vector = 0; vector * kLanes < out.channels; ++vector) {
    const ShufflePiece* piece = args.pieces + args.starts[vector];
    const ShufflePiece* end = args.pieces + args.starts[vector + 1];
    Tile<kPixels, 1> tile;
    if (kIsWhole && piece != end) {
      take<true>(tile, args, *piece++, pixel, count);
    } else {
      tile.fill_or_clear(nullptr);
    }
    for (; piece != end; ++piece) take<false>(tile, args, *piece, pixel, count);
    tile.finish(out, pixel, count, vector * kLanes);
  }
}

}  // namespace

void shuffle(const ShuffleArgs& given, const Output& given_out) {
  const ShuffleArgs args = given;
  const Output out = {given_out.data, given_out.stride, given_out.pixels, given_out.channels};
  int64_t pixel = 0;
  if constexpr (kMovesPairs) {
    for (; pixel + 16 <= out.pixels; pixel += 16) shuffle_pixels<16, true>(args, out, pixel);
  }
  for (; pixel < out.pixels; pixel += 8) shuffle_pixels<8, false>(args, out, pixel);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
