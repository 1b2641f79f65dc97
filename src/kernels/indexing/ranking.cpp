// The passes of a search for the greatest of some int32 keys.
#include <bit>
#include <cstring>

#include "kernels/indexing/indexing.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using Keys = hn::Vec<Ints>;

// A float's magnitude compares as its bits do. Negating it, rather than inverting it, makes -0 equal to 0.
HWY_INLINE Keys keys_of(Keys bits, Keys flip) {
  constexpr int32_t kInfinityBits = 0x7F800000;
  const Keys greatest = hn::Set(Ints(), INT32_MAX);
  const Keys magnitude = hn::And(bits, greatest);
  const Keys sign = hn::BroadcastSignBit(bits);
  const Keys number = hn::Sub(hn::Xor(magnitude, sign), sign);
  return hn::Xor(hn::IfThenElse(hn::Gt(magnitude, hn::Set(Ints(), kInfinityBits)), greatest, number), flip);
}

}  // namespace

void float_keys(const float* values, int64_t count, int32_t flip, int32_t* keys) {
  const Ints ints;
  const Keys flips = hn::Set(ints, flip);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(keys_of(hn::BitCast(ints, load(values + i)), flips), ints, keys + i);
  if (i == count) return;
#if HWY_MEM_OPS_MIGHT_FAULT
  float rest[kLanes] = {};
  std::memcpy(rest, values + i, static_cast<size_t>(count - i) * sizeof(float));
  const Vec last = load(rest);
#else
  const Vec last = hn::MaskedLoad(hn::FirstN(Floats(), static_cast<size_t>(count - i)), Floats(), values + i);
#endif
  hn::StoreU(keys_of(hn::BitCast(ints, last), flips), ints, keys + i);
}

void group_maxima(const int32_t* keys, int64_t count, int64_t groups, int32_t* maxima) {
  const Ints ints;
  for (int64_t group = 0; group < groups; group += kLanes) {
    Keys most = hn::Set(ints, INT32_MIN);
    for (int64_t i = group; i < count; i += groups) most = hn::Max(most, hn::LoadU(ints, keys + i));
    hn::StoreU(most, ints, maxima + group);
  }
}

// Few keys pass, and no branch could predict which. So 64 are compared at once, and only the set bits are visited.
int64_t keep_keys(const int32_t* keys, int64_t count, int32_t floor, int64_t enough, KeyList kept) {
  constexpr int64_t kAtOnce = 64;
  const Ints ints;
  int64_t found = 0;
  for (int64_t first = 0; first < count; first += kAtOnce) {
    if (found >= enough && floor == INT32_MAX) break;
    const Keys least = hn::Set(ints, found >= enough ? floor + 1 : floor);
    const int64_t length = std::min(kAtOnce, count - first);
    uint64_t below = length < kAtOnce ? ~uint64_t{0} << length : 0;
    for (int64_t i = 0; i < length; i += kLanes) {
      uint64_t bits = 0;
      hn::StoreMaskBits(ints, hn::Lt(hn::LoadU(ints, keys + first + i), least), reinterpret_cast<uint8_t*>(&bits));
      below |= bits << i;
    }
    for (uint64_t passed = ~below; passed != 0; passed &= passed - 1, ++found) {
      const int64_t position = first + std::countr_zero(passed);
      kept.keys[found] = keys[position];
      kept.positions[found] = static_cast<int32_t>(position);
    }
  }
  return found;
}

void rank_keys(const int32_t* keys, int64_t count, int32_t* ranks) {
  const Ints ints;
  for (int64_t first = 0; first < count; first += kLanes) {
    const Keys own = hn::LoadU(ints, keys + first);
    // Every earlier key counts until it is found to be less. A true comparison is -1.
    const Keys positions = hn::Iota(ints, static_cast<int32_t>(first));
    Keys rank = positions;
    int64_t i = 0;
    for (; i < first; ++i) rank = hn::Add(rank, hn::VecFromMask(ints, hn::Lt(hn::Set(ints, keys[i]), own)));
    for (; i < std::min(first + kLanes, count); ++i) {
      const Keys other = hn::Set(ints, keys[i]);
      const auto is_earlier = hn::Lt(hn::Set(ints, static_cast<int32_t>(i)), positions);
      const Keys less = hn::VecFromMask(ints, hn::And(is_earlier, hn::Lt(other, own)));
      const Keys greater = hn::VecFromMask(ints, hn::AndNot(is_earlier, hn::Gt(other, own)));
      rank = hn::Add(rank, hn::Sub(less, greater));
    }
    for (; i < count; ++i) rank = hn::Sub(rank, hn::VecFromMask(ints, hn::Gt(hn::Set(ints, keys[i]), own)));
    hn::StoreU(rank, ints, ranks + first);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
