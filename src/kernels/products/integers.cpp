// The GEMM kernels for 8-bit products, on each kind of multiplier.
#include "kernels/products/cursor.hpp"
#include "kernels/products/integer_depthwise.hpp"
#include "kernels/products/integer_loop.hpp"
#include "kernels/products/integer_packing.hpp"
#include "kernels/products/multipliers.hpp"
#include "kernels/products/neon.hpp"
#include "kernels/products/sum_tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

#if !HALFPIXEL_ARM64

template <class Products, int kPixels, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmArgs& args, const ProductOutput& out, int64_t first, int64_t last) {
  Cursor<Products::kElementBytes> cursor(args, first);
  Prefetcher prefetcher(args, (last - first) / kPixels);
  const SumKind kind(out);
  for (int64_t pixel = first; pixel < last; pixel += kPixels) {
    const std::byte* inputs[kPixels];
    cursor.take(inputs, last - pixel);
    SumTile<kPixels, kVectors> tile;
    tile.fill(out.bias);
    if constexpr (kPixels == 1) tile.prefetch_scales(out);
    if (Products::kElementBytes == 1 && args.pixel_terms != nullptr) tile.add_to_each_channel(args.pixel_terms + pixel);
    const std::byte* ahead = kVectors == kPanelVectors && kPixels > 4 ? prefetcher.next() : nullptr;
    if (ahead != nullptr) {
      accumulate<Products, true>(tile, inputs, args, ahead);
    } else {
      accumulate<Products>(tile, inputs, args);
    }
    finish_tile<kPixels>(tile, out, kind, pixel, last - pixel, int64_t{0});
  }
}

#else

template <class Products, int kPixels, int kVectors>
HWY_NOINLINE void multiply_tiles(const GemmArgs& args, const ProductOutput& given, int64_t first, int64_t last) {
  const ProductOutput out = given;
  const LaneLoop<Products, kVectors> loop(args);
  const int32_t* terms = args.pixel_terms;
  const SumKind kind(out);
  for_each_tile<Products::kElementBytes, kPixels>(
      args, first, last, [&](int64_t pixel, const auto& inputs, const std::byte*& ahead) HALFPIXEL_INLINE {
        SumTile<kPixels, kVectors> tile;
        tile.fill(out.bias);
        if (Products::kElementBytes == 1 && terms != nullptr) tile.add_to_each_channel(terms + pixel);
        loop.add_to(tile.at, inputs, ahead);
        tile.finish(out, kind, pixel, last - pixel, 0);
      });
}

#endif

template <class Products>
void matrix(const GemmArgs& args, const ProductOutput& out) {
  cut_into_tiles<kPanelVectors, 1, 4>(out.pixels, ceil_div(out.channels, kLanes),
                                      [&]<int kPixels, int kVectors>(int64_t first, int64_t last) HWY_ATTR {
                                        multiply_tiles<Products, kPixels, kVectors>(args, out, first, last);
                                      });
}

#if HWY_TARGET == HWY_AVX3
// One vector of outputs would wait on a load for each product. Here each output has two lanes, and a word twice the
// bytes.
struct PairedByteProducts : ByteProducts {
  static HWY_INLINE IntVec repeated_word(const std::byte* from) { return hn::BitCast(Ints(), repeated_pair(from)); }
};

void paired_matrix(const GemmArgs& args, const ProductOutput& out) {
  constexpr int kPixels = 8;
  Cursor<1> cursor(args, 0);
  for (int64_t pixel = 0; pixel < out.pixels; pixel += kPixels) {
    const std::byte* inputs[kPixels];
    cursor.take(inputs, out.pixels - pixel);
    SumTile<kPixels, 2> halves;
    halves.fill_or_clear(nullptr);
    accumulate<PairedByteProducts>(halves, inputs, args);
    SumTile<kPixels, 1> tile;
    tile.add_pairs_of(halves);
    tile.add_to_each_pixel(out.bias);
    tile.finish(out, SumKind(out), pixel, out.pixels - pixel, 0);
  }
}
#endif

template <class Products>
HWY_INLINE ByteVec load_offset(const uint8_t* from) {
  return hn::Xor(load(from), hn::Set(Bytes(), Products::kInputOffset));
}

template <class Products>
void convert(const uint8_t* from, int64_t count, std::byte* to) {
  const hn::Repartition<uint16_t, Floats> shorts;
  int64_t i = 0;
  for (; kMovesPairs && Products::kElementBytes == 1 && i + 4 * kByteLanes <= count; i += 4 * kByteLanes) {
    ByteVec bytes[4];
    load_vectors(from + i, bytes);
    HALFPIXEL_UNROLL
    for (ByteVec& some : bytes) some = hn::Xor(some, hn::Set(Bytes(), Products::kInputOffset));
    HALFPIXEL_UNROLL
    for (int v = 0; v < 4; ++v) hn::StoreU(bytes[v], Bytes(), reinterpret_cast<uint8_t*>(to) + i + v * kByteLanes);
  }
  for (; i < count; i += kByteLanes / Products::kElementBytes) {
    if constexpr (Products::kElementBytes == 1) {
      hn::StoreU(load_offset<Products>(from + i), Bytes(), reinterpret_cast<uint8_t*>(to) + i);
    } else {
      hn::StoreU(hn::PromoteTo(shorts, hn::LoadU(hn::Half<Bytes>(), from + i)), shorts,
                 reinterpret_cast<uint16_t*>(to) + i);
    }
  }
}

// x86 interleaves within each 128 bits, so the input's words are first dealt out to where that will put them in order.
HWY_INLINE ByteVec deal_words(ByteVec bytes) {
  if constexpr (kLanes == 4) {
    return bytes;
  } else {
    HWY_ALIGN int32_t order[kLanes];
    HALFPIXEL_UNROLL
    for (int i = 0; i < kLanes; ++i) order[i] = i % 4 * static_cast<int>(kLanes / 4) + i / 4;
    return hn::BitCast(Bytes(), hn::TableLookupLanes(hn::BitCast(Ints(), bytes), hn::SetTableIndices(Ints(), order)));
  }
}

template <class Products>
void interleave(const uint8_t* const* given, int64_t count, std::byte* to) {
  if constexpr (Products::kGroup == 1) {
    convert<Products>(given[0], count, to);
  } else {
    constexpr bool kIsWide = Products::kGroup == 2;
    [[maybe_unused]] const hn::Repartition<uint16_t, Floats> shorts;
    const uint8_t* const rows[4] = {given[0], given[kIsWide ? 0 : 1], given[kIsWide ? 1 : 2], given[kIsWide ? 1 : 3]};
    auto* words = reinterpret_cast<uint16_t*>(to);
    for (int64_t i = 0; i < count; i += kByteLanes, words += 2 * kByteLanes) {
      // Two 16-bit elements are four bytes, of which the second and the fourth are zero.
      const auto row = [&](int r) HWY_ATTR {
        return kIsWide && r % 2 == 1 ? hn::Zero(Bytes()) : deal_words(load_offset<Products>(rows[r] + i));
      };
      const ByteVec a = row(0);
      const ByteVec b = row(1);
      const ByteVec c = row(2);
      const ByteVec d = row(3);
#if HWY_TARGET == HWY_NEON
      const uint8x16x4_t all = {{a.raw, b.raw, c.raw, d.raw}};
      vst4q_u8(reinterpret_cast<uint8_t*>(words), all);
#else
      const auto ab_low = hn::ZipLower(shorts, a, b);
      const auto cd_low = hn::ZipLower(shorts, c, d);
      const auto ab_high = hn::ZipUpper(shorts, a, b);
      const auto cd_high = hn::ZipUpper(shorts, c, d);
      hn::StoreU(hn::InterleaveLower(shorts, ab_low, cd_low), shorts, words);
      hn::StoreU(hn::InterleaveUpper(shorts, ab_low, cd_low), shorts, words + 2 * kLanes);
      hn::StoreU(hn::InterleaveLower(shorts, ab_high, cd_high), shorts, words + 4 * kLanes);
      hn::StoreU(hn::InterleaveUpper(shorts, ab_high, cd_high), shorts, words + 6 * kLanes);
#endif
    }
  }
}

// Tensors of bytes have no gaps between their pixels.
template <class Products>
void stage(const std::byte* from, int64_t /*stride*/, int64_t pixels, int64_t channels, std::byte* to) {
  convert<Products>(reinterpret_cast<const uint8_t*>(from), pixels * channels, to);
}

// Two multiplications a cycle, but the longest vectors load only one word of input in that time.
double cycles(int64_t vectors, int64_t steps) {
  return static_cast<double>(steps * std::max<int64_t>(vectors, kLanes / 8)) / 2 + static_cast<double>(6 * vectors);
}

template <class Products>
constexpr GemmKernel row(uint32_t features) {
  constexpr bool kIsBytes = Products::kElementBytes == 1;
  return {.name = kIsBytes ? "8-bit matrix" : "16-bit matrix",
          .features = features,
          .source = DType::kUint8,
          .weight_bits = 8 * Products::kElementBytes,
          .input_bytes = Products::kElementBytes,
          .input_offset = Products::kInputOffset,
          .reads_in_place = kIsBytes && Products::kInputOffset == 0,
          .lanes = kLanes,
          .panel_vectors = kPanelVectors,
          .group = Products::kGroup,
          .word_bytes = Products::kWordBytes,
          .takes_pixel_terms = kIsBytes,
          .cycles = cycles,
          .pack = pack_integers<std::conditional_t<kIsBytes, int8_t, int16_t>, Products::kGroup>,
          .stage = stage<Products>,
          .planes = Products::kGroup,
          .interleave = interleave<Products>,
          .multiply_integers = matrix<Products>,
          .pack_scales = Scaler::pack,
          .depthwise = integer_depthwise<Products>};
}

#if HWY_TARGET == HWY_AVX3
// Adding the pairs takes two cycles more.
double paired_cycles(int64_t vectors, int64_t steps) { return cycles(vectors, steps) + 2; }

constexpr GemmKernel paired_row() {
  GemmKernel kernel = row<ByteProducts>(kByteDot);
  kernel.panel_vectors = 1;
  kernel.group = kernel.word_bytes = 8;
  kernel.takes_one_panel = true;
  kernel.takes_pixel_terms = false;
  kernel.cycles = paired_cycles;
  kernel.pack = pack_integers<int8_t, 8>;
  kernel.interleave = nullptr;
  kernel.multiply_integers = paired_matrix;
  kernel.depthwise = nullptr;
  return kernel;
}
#endif

}  // namespace

extern constexpr GemmKernel kInt16 = row<WideProducts>(0);
#if HWY_TARGET != HWY_SSE4 && !HALFPIXEL_PORTABLE
extern constexpr GemmKernel kInt8Dot = row<ByteProducts>(kByteDot);
#endif
#if HWY_TARGET == HWY_AVX2
extern constexpr GemmKernel kInt8DotVex = row<VexByteProducts>(kAvxVnni);
#endif
#if HWY_TARGET == HWY_AVX3
extern constexpr GemmKernel kInt16Dot = row<VnniWideProducts>(kByteDot);
extern constexpr GemmKernel kInt8DotPairs = paired_row();
#endif

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
