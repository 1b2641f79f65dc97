#pragma once

#include <cstdint>

namespace halfpixel::platform {

// What a processor may have. One is reported only if the system lets programs use it, on every core.
enum Feature : uint32_t {
  kSse4 = 1U << 0U,            // SSE4.2.
  kAvx2 = 1U << 1U,            // With FMA, F16C, BMI and BMI2.
  kAvx512 = 1U << 2U,          // With VL, DQ and BW.
  kByteDot = 1U << 3U,         // AVX-512 VNNI, or Arm's dot product.
  kBytePermute = 1U << 4U,     // AVX-512 VBMI.
  kByteMatrix = 1U << 5U,      // Arm's i8mm.
  kAvxVnni = 1U << 6U,         // VNNI on AVX2's registers, which needs no AVX-512.
  kFloat16Vectors = 1U << 7U,  // Arm's FP16 arithmetic.
  kBfloat16Dot = 1U << 8U,     // AVX-512 BF16, or Arm's BF16, which has bfmmla too.
  // No instruction, but a hint: the cores that run models, such as the Cortex-A53, A55 or A510, issue in order.
  kInOrder = 1U << 9U,
  kNeonVfp4 = 1U << 10U,  // On 32-bit Arm: NEON, with fused multiply-add.
};

}  // namespace halfpixel::platform
