// The rows of the table that gemm.hpp describes. Each is defined beside its microkernel.
#include "kernels/products/gemm.hpp"
#include "kernels/simd.hpp"

namespace halfpixel::cpu::HWY_NAMESPACE {

extern const GemmKernel kFloat32, kFloat32Pairs, kFloat32Quads, kInt8Dot, kInt8DotPairs, kInt8Matrix, kInt16Dot, kInt16;
extern const GemmKernel kInt8DotVex, kInt8DotQuads, kFloat16Weights, kBfloat16Weights;
extern const GemmKernel kBfloat16, kBfloat16Pairs, kBlockFloats, kBlockFloatsDot;

// Plain float32 is first. Of two rows that cost the same, the earlier is chosen.
const GemmKernel* const kGemmKernels[] = {
    &kFloat32,
#if HWY_TARGET != HWY_SSE4 && !HALFPIXEL_PORTABLE
    &kInt8Dot,
#endif
#if HALFPIXEL_ARM64
    &kInt8Matrix,     &kBfloat16,
#endif
#if HWY_TARGET == HWY_AVX2
    &kInt8DotVex,     &kBlockFloatsDot,  &kBlockFloats,
#endif
#if HWY_TARGET == HWY_AVX3
    &kFloat32Pairs,   &kFloat32Quads,    &kInt8DotPairs,   &kInt16Dot,
    &kBfloat16,       &kBfloat16Pairs,   &kBlockFloatsDot, &kInt8DotQuads,
#endif
    &kInt16,          &kBfloat16Weights,
#if HWY_TARGET != HWY_WASM  // It has no instruction to widen float16, which then takes longer than the product.
    &kFloat16Weights,
#endif
    nullptr,
};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
