#include "platform/processor.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "platform/cores.hpp"
#include "platform/system.hpp"

namespace halfpixel::platform {
namespace {

constexpr uint32_t given(bool condition, Feature feature) { return condition ? feature : 0U; }

#ifdef __x86_64__

struct Leaf {
  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
};

Leaf cpuid(uint32_t number, uint32_t subleaf) {
  Leaf leaf;
  __cpuid_count(number, subleaf, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
  return leaf;
}

// The compiler's runtime also checks that the system saves the wide registers. Before version 19, clang's has no names
// for F16C and AVX-VNNI.
uint32_t instruction_features() {
  uint32_t features = given(__builtin_cpu_supports("sse4.2"), kSse4);
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                        (cpuid(1, 0).ecx & bit_F16C) != 0;
  if (!has_avx2) return features;
  constexpr uint32_t kAvxVnniBit = 1U << 4U;
  features |= kAvx2 | given((cpuid(7, 1).eax & kAvxVnniBit) != 0, kAvxVnni);
  const bool has_avx512 =
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (!has_avx512) return features;
  features |= kAvx512;
  features |= given(__builtin_cpu_supports("avx512vnni"), kByteDot);
  features |= given(__builtin_cpu_supports("avx512vbmi"), kBytePermute);
  // Intel's cores have the instruction too, but multiply float32 faster.
  features |= given(__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"), kBfloat16Dot);
  return features;
}

#else

uint32_t instruction_features() { return arm_features(); }

#endif

Processor detect() {
  const Cluster cores = big_cores();
  return {instruction_features() | given(cores.is_in_order, kInOrder), cores.cache_bytes};
}

}  // namespace

Processor processor() {
  static const Processor found = detect();
  return found;
}

}  // namespace halfpixel::platform
