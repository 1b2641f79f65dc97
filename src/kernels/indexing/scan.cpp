// Running sums. Floats are added in double, as the reference does, and integers wrap.
#include <type_traits>

#include "kernels/indexing/indexing.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

template <class Element, class Total>
struct Sums {
  using Lanes = hn::Repartition<Total, Floats>;
  using Elements = hn::Rebind<Element, Lanes>;
  static constexpr int64_t kCount = hn::MaxLanes(Lanes());

  static HWY_INLINE hn::Vec<Lanes> read(const Element* from) {
    if constexpr (std::is_same_v<Element, Total>) {
      return hn::LoadU(Lanes(), from);
    } else {
      return hn::PromoteTo(Lanes(), hn::LoadU(Elements(), from));
    }
  }

  static HWY_INLINE void write(hn::Vec<Lanes> sums, Element* to) {
    if constexpr (std::is_same_v<Element, Total>) {
      hn::StoreU(sums, Lanes(), to);
    } else {
      hn::StoreU(hn::DemoteTo(Elements(), sums), Elements(), to);
    }
  }

  // Lane i gains lane i - 1, then i - 2, then i - 4, and so comes to hold the sum of all up to it.
  static HWY_INLINE hn::Vec<Lanes> prefix_sums(hn::Vec<Lanes> x) {
    const hn::RebindToSigned<Lanes> ints;
    HALFPIXEL_UNROLL
    for (int bit = 0; bit < __builtin_ctz(kCount); ++bit) {
      const auto sources = hn::And(hn::Iota(ints, kCount - (1 << bit)), hn::Set(ints, kCount - 1));
      const auto earlier = hn::TableLookupLanes(x, hn::IndicesFromVec(Lanes(), sources));
      x = hn::Add(x, hn::IfThenZeroElse(hn::FirstN(Lanes(), size_t{1} << bit), earlier));
    }
    return x;
  }

  // A line whose elements follow each other. Only one addition for each vector waits on the one before.
  static HWY_INLINE int64_t along(const Element* from, Element* to, int64_t length, Total& total) {
    const auto last = hn::IndicesFromVec(Lanes(), hn::Set(hn::RebindToSigned<Lanes>(), kCount - 1));
    auto before = hn::Set(Lanes(), total);
    int64_t i = 0;
    for (; i + kCount <= length; i += kCount) {
      const auto sums = prefix_sums(read(from + i));
      write(hn::Add(before, sums), to + i);
      before = hn::Add(before, hn::TableLookupLanes(sums, last));
    }
    total = hn::GetLane(before);
    return i;
  }

  static HWY_INLINE void run(const ScanArgs args) {
    const auto* from = reinterpret_cast<const Element*>(args.input);
    auto* to = reinterpret_cast<Element*>(args.out);
    auto* totals = reinterpret_cast<Total*>(args.totals);
    const int64_t in_vectors = args.width / kCount * kCount;
    for (int64_t i = 0; in_vectors > 0 && i < args.length; ++i) {
      for (int64_t column = 0; column < in_vectors; column += kCount) {
        const auto sums = hn::Add(hn::LoadU(Lanes(), totals + column), read(from + i * args.step + column));
        hn::StoreU(sums, Lanes(), totals + column);
        write(sums, to + i * args.step + column);
      }
    }
    for (int64_t column = in_vectors; column < args.width; ++column) {
      Total total = totals[column];
      int64_t i = 0;
      if constexpr (HWY_HAVE_FLOAT64 || std::is_integral_v<Total>) {
        if (args.step == 1) i = along(from, to, args.length, total);
      }
      for (; i < args.length; ++i) {
        total += from[i * args.step + column];
        to[i * args.step + column] = static_cast<Element>(total);
      }
      totals[column] = total;
    }
  }
};

}  // namespace

void running_sum_floats(const ScanArgs& args) { Sums<float, double>::run(args); }
void running_sum_int32(const ScanArgs& args) { Sums<uint32_t, uint32_t>::run(args); }
void running_sum_int64(const ScanArgs& args) { Sums<uint64_t, uint64_t>::run(args); }

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
