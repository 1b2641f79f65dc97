// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), a vector of channels at a time.
//
// Term i of the inputs d is the dot product of d with the coefficients of the polynomial that is zero at every
// interpolation point but the i-th. Output j is the sum of the products, each times its point to the power j.
#include "kernels/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

constexpr float kA = kWinogradA;
constexpr float kB = kWinogradB;

// The points are in the order 0, 1, -1, infinity.
HWY_INLINE void to_terms(const Vec (&d)[4], Vec (&terms)[4]) {
  terms[0] = sub(d[2], d[0]);
  terms[1] = add(d[2], d[1]);
  terms[2] = sub(d[2], d[1]);
  terms[3] = sub(d[3], d[1]);
}

HWY_INLINE void from_terms(const Vec (&terms)[4], Vec (&results)[2]) {
  results[0] = add(add(terms[0], terms[1]), terms[2]);
  results[1] = add(sub(terms[1], terms[2]), terms[3]);
}

// The factors of F(4). Arm holds them in the lanes of one register, and keeps the order in which their products are
// written. That order lets each overwrite its sum, and so spares most copies.
class Factors {
 public:
  enum Which { kOfA, kOfB, kOfA2, kOfB2 };

#if HALFPIXEL_ARM64
  template <Which kWhich>
  HWY_INLINE Vec plus(Vec sum, Vec x) const {
    return add_lane_product<kWhich>(sum, x, all_);
  }
  template <Which kWhich>
  HWY_INLINE Vec minus(Vec sum, Vec x) const {
    return subtract_lane_product<kWhich>(sum, x, all_);
  }
#else
  template <Which kWhich>
  HWY_INLINE Vec plus(Vec sum, Vec x) const {
    return hn::MulAdd(splat(kValues[kWhich]), x, sum);
  }
  template <Which kWhich>
  HWY_INLINE Vec minus(Vec sum, Vec x) const {
    return hn::NegMulAdd(splat(kValues[kWhich]), x, sum);
  }
#endif

 private:
  static constexpr float kValues[4] = {kA, kB, kA* kA, kB* kB};
#if HALFPIXEL_ARM64
  Vec all_ = four_lanes(kValues);
#endif
};
using enum Factors::Which;

// The points are in the order 0, a, -a, b, -b, infinity.
HWY_INLINE void to_terms(const Factors& by, const Vec (&d)[6], Vec (&terms)[6]) {
  const Vec last = by.minus<kOfB2>(d[5], d[3]);
  const Vec odd_a = by.minus<kOfB2>(d[3], d[1]);
  const Vec odd_b = by.minus<kOfA2>(d[3], d[1]);
  const Vec even_a = by.minus<kOfB2>(d[4], d[2]);
  const Vec even_b = by.minus<kOfA2>(d[4], d[2]);
  const Vec first = by.minus<kOfB2>(d[2], d[0]);
  terms[5] = by.minus<kOfA2>(last, odd_a);
  terms[3] = by.plus<kOfB>(even_b, odd_b);
  terms[4] = by.minus<kOfB>(even_b, odd_b);
  terms[0] = by.minus<kOfA2>(even_a, first);
  terms[1] = by.plus<kOfA>(even_a, odd_a);
  terms[2] = by.minus<kOfA>(even_a, odd_a);
}

HWY_INLINE void from_terms(const Vec (&terms)[6], Vec (&results)[4]) {
  const Vec sum_a = add(terms[1], terms[2]);
  const Vec difference_a = sub(terms[1], terms[2]);
  const Vec sum_b = add(terms[3], terms[4]);
  const Vec difference_b = sub(terms[3], terms[4]);
  results[0] = add(add(terms[0], sum_a), sum_b);
  results[1] = mul_add(splat(kA), difference_a, mul(splat(kB), difference_b));
  results[2] = mul_add(splat(kA * kA), sum_a, mul(splat(kB * kB), sum_b));
  results[3] = mul_add(splat(kA * kA * kA), difference_a, mul_add(splat(kB * kB * kB), difference_b, terms[5]));
}

HWY_INLINE void to_terms(const Factors& /*by*/, const Vec (&d)[4], Vec (&terms)[4]) { to_terms(d, terms); }

// The transform down one column of the patches. kHasAllRows spares asking whether each is padding.
template <bool kHasAllRows, int kPatch>
HWY_INLINE void column_terms(const Factors& by, const float* const (&rows)[kMaxWinogradPatch], int64_t offset,
                             bool is_inside, Vec (&terms)[kPatch]) {
  if (HWY_UNLIKELY(!is_inside)) {
    HALFPIXEL_UNROLL
    for (Vec& term : terms) term = zero();
    return;
  }
  Vec cells[kPatch];
  HALFPIXEL_UNROLL
  for (int row = 0; row < kPatch; ++row)
    cells[row] = kHasAllRows || rows[row] != nullptr ? load_at(rows[row], offset) : zero();
  to_terms(by, cells, terms);
}

template <bool kIsInner, int kPatch>
HWY_INLINE void forward_tile(const WinogradPatches& patches, int64_t first, float* terms, int64_t term_step) {
  const Factors by;
  for (int64_t channel = 0; channel < patches.channels; channel += kLanes) {
    Vec columns[kPatch][kPatch];
    int64_t offset = (first * patches.stride + channel) * kFloatBytes;
    HALFPIXEL_UNROLL
    for (int column = 0; column < kPatch; ++column, advance(offset, patches.stride * kFloatBytes)) {
      const bool is_inside = kIsInner || static_cast<uint64_t>(first + column) < static_cast<uint64_t>(patches.width);
      column_terms<kIsInner>(by, patches.rows, offset, is_inside, columns[column]);
    }
    float* to = terms + channel;
    HALFPIXEL_UNROLL
    for (int i = 0; i < kPatch; ++i) {
      Vec row[kPatch];
      HALFPIXEL_UNROLL
      for (int j = 0; j < kPatch; ++j) row[j] = columns[j][i];
      Vec results[kPatch];
      to_terms(by, row, results);
      HALFPIXEL_UNROLL
      for (int j = 0; j < kPatch; ++j) store_and_advance(results[j], to, term_step * kFloatBytes);
    }
  }
}

template <int kTile, int kPatch = kTile + 2>
void forward(const WinogradPatches& given, const WinogradTerms& terms) {
  const WinogradPatches patches = given;
  const bool has_all_rows = patches.rows[0] != nullptr && patches.rows[kPatch - 1] != nullptr;
  for (int64_t tile = 0; tile < patches.tiles; ++tile) {
    const int64_t first = patches.first_column + tile * kTile;
    float* to = terms.data + tile * terms.tile_step;
    if (kMovesPairs && has_all_rows && first >= 0 && first + kPatch <= patches.width) {
      forward_tile<true, kPatch>(patches, first, to, terms.term_step);
    } else {
      forward_tile<false, kPatch>(patches, first, to, terms.term_step);
    }
  }
}

template <int kTile, int kPatch = kTile + 2>
void back(const WinogradTerms& terms, const float* bias, const Output* rows, int64_t count) {
  const int64_t term_step = terms.term_step;
  const int64_t pixels = rows[0].pixels;
  const int64_t channels = rows[0].channels;
  const TileKind kind(rows[0], 0, round_up(channels, kLanes));
  const float* first = terms.data;
  for (int64_t pixel = 0; pixel < pixels; pixel += kTile, first += terms.tile_step) {
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const float* from = first + channel;
      Vec across[kPatch][kTile];
      HALFPIXEL_UNROLL
      for (auto& row : across) {
        Vec products[kPatch];
        HALFPIXEL_UNROLL
        for (int j = 0; j < kPatch; ++j, advance(from, term_step)) products[j] = load_near<0>(from);
        from_terms(products, row);
      }
      Vec results[kTile][kTile];
      HALFPIXEL_UNROLL
      for (int x = 0; x < kTile; ++x) {
        Vec column[kPatch];
        HALFPIXEL_UNROLL
        for (int i = 0; i < kPatch; ++i) column[i] = across[i][x];
        from_terms(column, results[x]);
      }
      const Vec shift = load(bias + channel);
      HALFPIXEL_UNROLL
      for (int y = 0; y < kTile; ++y) {
        if (y >= count) break;
        Tile<kTile, 1> tile;
        HALFPIXEL_UNROLL
        for (int x = 0; x < kTile; ++x) tile.at[x][0] = add(results[x][y], shift);
        tile.finish(rows[y], kind, pixel, pixels - pixel, channel);
      }
    }
  }
}

}  // namespace

void winograd_forward(const WinogradPatches& patches, const WinogradTerms& terms) {
  terms.tile == 2 ? forward<2>(patches, terms) : forward<4>(patches, terms);
}

// The transforms mix a patch's pixels, and count on what lies outside a window to cancel. It does so only to within its
// own rounding error, and a NaN or an infinity never does. So a tile is safe if its whole patch is finite, and not far
// larger than its faintest window. A few vectors bound both: every pixel of the patch is in one of the four corner
// terms, and every window holds one of the four middle pixels.
void winograd_screen(const WinogradPatches& given, const WinogradTerms& terms, const WinogradScreen& screen) {
  // Of squares. On white noise the corner terms are 17 times a pixel, and a lone outlier counts 0.8 to 7 times.
  // Up to this contrast, a window's error is within 1e-5 of the results that have no outlier.
  constexpr float kMostContrast = 64 * 64;
  const WinogradPatches patches = given;
  const int64_t last = terms.tile + 1;
  const int64_t corners[4] = {0, last * terms.term_step, last * (last + 1) * terms.term_step,
                              last * (last + 2) * terms.term_step};
  // Where a middle row or column is padding, the nearest one of the image stands in.
  Interval inside = {0, last + 1};
  while (patches.rows[inside.begin] == nullptr) ++inside.begin;
  while (patches.rows[inside.end - 1] == nullptr) --inside.end;
  const auto row = [&](int64_t y) { return patches.rows[std::clamp(y, inside.begin, inside.end - 1)]; };
  const auto column = [&](int64_t x) { return std::clamp<int64_t>(x, 0, patches.width - 1) * patches.stride; };
  const float* const rows[2] = {row(terms.tile / 2), row(terms.tile / 2 + 1)};
  for (int64_t tile = 0; tile < patches.tiles; ++tile) {
    const int64_t middle = patches.first_column + tile * terms.tile + terms.tile / 2;
    const int64_t left = column(middle);
    const int64_t right = column(middle + 1);
    const float* const pixels[4] = {rows[0] + left, rows[0] + right, rows[1] + left, rows[1] + right};
    const float* own_terms = terms.data + tile * terms.tile_step;
    Vec whole[4] = {zero(), zero(), zero(), zero()};
    Vec middles[4] = {zero(), zero(), zero(), zero()};
    const auto add_squares = [&](int64_t channel, const auto& keep) HALFPIXEL_INLINE {
      const Vec importance = load(screen.importance + channel);
      const auto add_square = [&](const float* from, Vec& sum) HALFPIXEL_INLINE {
        const Vec x = keep(hn::Mul(load(from + channel), importance));
        sum = hn::MulAdd(x, x, sum);
      };
      HALFPIXEL_UNROLL
      for (int i = 0; i < 4; ++i) {
        add_square(own_terms + corners[i], whole[i]);
        add_square(pixels[i], middles[i]);
      }
    };
    int64_t channel = 0;
    for (; channel + kLanes <= patches.channels; channel += kLanes)
      add_squares(channel, [](Vec x) HWY_ATTR { return x; });
    if (channel < patches.channels) {
      const auto present = FirstLanes(patches.channels - channel).mask;
      add_squares(channel, [&](Vec x) HWY_ATTR { return hn::IfThenElseZero(present, x); });
    }
    const Vec total = hn::SumOfLanes(Floats(), hn::Add(hn::Add(whole[0], whole[1]), hn::Add(whole[2], whole[3])));
    const Vec least = hn::Mul(total, splat(1 / kMostContrast));
    bool is_safe = hn::GetLane(total) < kInfinity;
    HALFPIXEL_UNROLL
    for (const Vec& sum : middles) {
      // One lane is mostly enough, which spares adding them up.
      if (hn::AllFalse(Floats(), hn::Ge(sum, least)))
        is_safe &= hn::GetLane(hn::SumOfLanes(Floats(), sum)) >= hn::GetLane(least);
    }
    screen.is_unsafe[tile] = !is_safe;
  }
}

void winograd_back(const WinogradTerms& terms, const float* bias, const Output* rows, int64_t count) {
  terms.tile == 2 ? back<2>(terms, bias, rows, count) : back<4>(terms, bias, rows, count);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
