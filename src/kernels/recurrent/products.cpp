// What a cell's products need beyond the table of GEMM kernels.
#include "kernels/products/gemm.hpp"
#include "kernels/products/multipliers.hpp"
#include "kernels/recurrent/recurrent_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

struct FloatProducts {
  static HWY_INLINE Vec add(Vec sum, Vec inputs, Vec weights) { return mul_add(inputs, weights, sum); }
};

// A narrower panel gives sums of no meaning in its spare vectors.
template <class Products, class Sum>
void multiply_row(const RowArgs& args, void* sums) {
  constexpr int kChains = 8 / kPanelVectors;
  const hn::Rebind<Sum, Floats> lanes;
  const int64_t width = round_up(args.outputs, kLanes);
  const auto* weights = reinterpret_cast<const Sum*>(args.weights);
  hn::Vec<decltype(lanes)> chains[kChains][kPanelVectors];
  HALFPIXEL_UNROLL
  for (int i = 0; i < kChains * kPanelVectors; ++i) chains[i / kPanelVectors][i % kPanelVectors] = hn::Zero(lanes);
  const auto add_step = [&](int chain, int64_t step) HALFPIXEL_INLINE {
    const auto word =
        hn::BitCast(lanes, splat(unaligned_word<float>(static_cast<const std::byte*>(args.row) + step * kFloatBytes)));
    HALFPIXEL_UNROLL
    for (int v = 0; v < kPanelVectors; ++v)
      chains[chain][v] = Products::add(chains[chain][v], word, load(weights + v * kLanes));
    advance(weights, width);
  };
  int64_t step = 0;
  for (; step + kChains <= args.words; step += kChains) {
    HALFPIXEL_UNROLL
    for (int chain = 0; chain < kChains; ++chain) add_step(chain, step + chain);
  }
  for (; step < args.words; ++step) add_step(0, step);
  HALFPIXEL_UNROLL
  for (int v = 0; v < kPanelVectors; ++v) {
    if (v * kLanes >= width) break;
    auto sum = args.bias != nullptr ? load(static_cast<const Sum*>(args.bias) + v * kLanes) : hn::Zero(lanes);
    HALFPIXEL_UNROLL
    for (const auto& chain : chains) sum = hn::Add(sum, in_register(chain[v]));
    hn::StoreU(sum, lanes, static_cast<Sum*>(sums) + v * kLanes);
  }
}

}  // namespace

RecurrentKernels::RowKernel row_kernel(const GemmKernel& row) {
  if (row.source == DType::kFloat32) return multiply_row<FloatProducts, float>;
#if HWY_TARGET != HWY_SSE4 && !HALFPIXEL_PORTABLE
  if (row.weight_bits == 8 && row.group == ByteProducts::kGroup && row.lanes == kLanes) {
#if HWY_TARGET == HWY_AVX2
    if (row.features == kAvxVnni) return multiply_row<VexByteProducts, int32_t>;
#endif
    return multiply_row<ByteProducts, int32_t>;
  }
#endif
  return nullptr;
}

void dequantize_sums(const DequantizeSumsArgs& args, float* sums, int64_t count) {
  const IntVec factor = splat_int(args.factor);
  const IntVec term = splat_int(args.term);
  const Vec scale = splat(args.scale);
  for (int64_t i = 0; i < count; i += kLanes) {
    const IntVec centring = hn::Add(hn::Mul(load(args.weight_sums + i), factor), term);
    const Vec sum = hn::ConvertTo(Floats(), hn::Add(hn::BitCast(Ints(), load(sums + i)), centring));
    const Vec real = mul(sum, mul(scale, load(args.scales + i)));
    store(args.bias != nullptr ? add(real, load(args.bias + i)) : real, sums + i);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
