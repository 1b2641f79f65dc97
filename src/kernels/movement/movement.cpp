// Kernels that move floats from one channel to another, by a table or as a transpose.
#include <cstring>

#include "kernels/arithmetic.hpp"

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

// Without an instruction that gathers, plain registers are the quickest. Each index serves four pixels.
HWY_INLINE void gather_one_by_one(Pixels input, const int32_t* indices, const Output& out) {
  const auto move = [&]<int kPixels>(int64_t pixel) HALFPIXEL_INLINE {
    for (int64_t channel = 0; channel < out.channels; ++channel) {
      const float* from = input.data + pixel * input.stride + indices[channel];
      float* to = out.data + pixel * out.stride + channel;
      HALFPIXEL_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        uint32_t bits = 0;
        std::memcpy(&bits, from + p * input.stride, sizeof bits);
        asm("" : "+r"(bits));
        std::memcpy(to + p * out.stride, &bits, sizeof bits);
      }
    }
  };
  int64_t pixel = 0;
  for (; pixel + 4 <= out.pixels; pixel += 4) move.operator()<4>(pixel);
  for (; pixel < out.pixels; ++pixel) move.operator()<1>(pixel);
}

}  // namespace

void gather_channels(Pixels input, const int32_t* indices, const Output& given) {
  const Output out = given;
  if constexpr (!HALFPIXEL_X86) return gather_one_by_one(input, indices, out);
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

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
