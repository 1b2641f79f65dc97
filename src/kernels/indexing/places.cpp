// Checks indices, and turns them into places in a tensor.
#include "kernels/indexing/indexing.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

int64_t find_places(const PlaceArgs& given, int32_t* places) {
  const PlaceArgs args = given;
  const Ints ints;
  const auto* words = reinterpret_cast<const int32_t*>(args.indices);
  const auto length = hn::Set(ints, args.length);
  const auto last = hn::Set(ints, args.length - 1);
  const auto stride = hn::Set(ints, args.stride);
  int64_t done = 0;
  for (; done + kLanes <= args.count; done += kLanes) {
    auto index = hn::LoadU(ints, words + (args.is_wide ? 2 * done : done));
    auto faults = hn::Zero(ints);
    if (args.is_wide) {
      // An int64 fits in its low word if the high one is only that word's sign.
      const auto second = hn::LoadU(ints, words + 2 * done + kLanes);
      const auto high = hn::ConcatOdd(ints, second, index);
      index = hn::ConcatEven(ints, second, index);
      faults = hn::Xor(high, hn::BroadcastSignBit(index));
    }
    index = hn::Add(index, hn::And(hn::BroadcastSignBit(index), length));
    faults = hn::Or(faults, hn::BroadcastSignBit(hn::Or(index, hn::Sub(last, index))));
    if (HWY_UNLIKELY(!hn::AllTrue(ints, hn::Eq(faults, hn::Zero(ints))))) break;
    hn::StoreU(hn::Add(hn::LoadU(ints, args.bases + done), hn::Mul(index, stride)), ints, places + done);
  }
  return done;
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
