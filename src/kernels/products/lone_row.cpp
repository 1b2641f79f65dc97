// One row times a matrix that is not packed. Each of the matrix's elements is used once, so packing would cost more
// than the product.
#include "kernels/bytes.hpp"
#include "kernels/products/wide.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec add_times(Vec sum, Vec a, const float* b) { return hn::MulAdd(a, load(b), sum); }
HWY_INLINE IntVec add_times(IntVec sum, IntVec a, const uint8_t* b) {
  return hn::Add(sum, hn::Mul(a, load_widened(b)));
}

template <class T, class Element>
void multiply_row(const LoneRowArgs& given, void* results) {
  constexpr int kTogether = 4;
  const LoneRowArgs args = given;
  const hn::Rebind<T, Floats> lanes;
  const T* a = static_cast<const T*>(args.row);
  const Element* b = static_cast<const Element*>(args.matrix);
  T* to = static_cast<T*>(results);
  if (args.is_transposed) {
    for (int64_t n = 0; n < args.columns; ++n, b += args.stride) {
      auto sum = hn::Zero(lanes);
      for (int64_t k = 0; k < args.depth; k += kLanes) sum = add_times(sum, load(a + k), b + k);
      to[n] = hn::GetLane(hn::SumOfLanes(lanes, sum));
    }
    return;
  }
  // A few of the matrix's rows stream past at once. Those that the last few lack are not read.
  for (int64_t k = 0; k < args.depth; k += kTogether, b += kTogether * args.stride) {
    const int64_t count = args.depth - k;
    for (int64_t n = 0; n < args.columns; n += kLanes) {
      auto sum = k == 0 ? hn::Zero(lanes) : load(to + n);
      HALFPIXEL_UNROLL
      for (int i = 0; i < kTogether; ++i) {
        if (i == 0 || i < count) sum = add_times(sum, hn::Set(lanes, a[k + i]), b + i * args.stride + n);
      }
      hn::StoreU(sum, lanes, to + n);
    }
  }
}

}  // namespace

void lone_row(const LoneRowArgs& args, void* to) {
  args.has_bytes ? multiply_row<int32_t, uint8_t>(args, to) : multiply_row<float, float>(args, to);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
