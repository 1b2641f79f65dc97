#include <sys/auxv.h>

#include "platform/features.hpp"
#include "platform/system.hpp"

namespace halfpixel::platform {

// Android too. Linux reports only what all the cores have.
uint32_t arm_features() {
  uint32_t features = 0;
#ifdef __aarch64__
  // HWCAP2_I8MM and HWCAP2_BF16, which older headers lack.
  constexpr uint64_t kI8mm = 1U << 13U;
  constexpr uint64_t kBf16 = 1U << 14U;
  const uint64_t first = getauxval(AT_HWCAP);
  const uint64_t second = getauxval(AT_HWCAP2);
  if ((first & HWCAP_ASIMDDP) != 0) features |= kByteDot;
  if ((first & HWCAP_ASIMDHP) != 0) features |= kFloat16Vectors;
  if ((second & kI8mm) != 0) features |= kByteMatrix;
  if ((second & kBf16) != 0) features |= kBfloat16Dot;
#elif defined(__arm__)
  constexpr uint32_t kBoth = 1U << 12U | 1U << 16U;  // HWCAP_NEON and HWCAP_VFPv4, whose names vary.
  if ((getauxval(AT_HWCAP) & kBoth) == kBoth) features |= kNeonVfp4;
#endif
  return features;
}

}  // namespace halfpixel::platform
