#include "kernels/machine.hpp"

#include <cstdlib>

#include "core/error.hpp"
#include "platform/processor.hpp"

namespace halfpixel::cpu {

// For any other processor than x86-64 and 64-bit Arm, the build names its one table.
#ifdef HALFPIXEL_PORTABLE_NAME
extern const Kernels kPortableKernels;
#elif defined(__x86_64__)
extern const Kernels kAvx512Kernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kSse4Kernels;
#else
extern const Kernels kNeonKernels;
extern const Kernels kNeonHalfKernels;
#endif

namespace {

struct InstructionSet {
  std::string_view name;
  const Kernels* kernels;
  const Kernels* narrow_kernels;
  uint32_t needed;
  uint32_t optional = 0;  // Used if the processor has them.
};

// The best first.
constexpr InstructionSet kInstructionSets[] = {
#ifdef HALFPIXEL_PORTABLE_NAME
    {HALFPIXEL_PORTABLE_NAME, &kPortableKernels, &kPortableKernels, HALFPIXEL_PORTABLE_NEEDS},
#elif defined(__x86_64__)
    {"avx512-vnni", &kAvx512Kernels, &kAvx2Kernels, kAvx512 | kByteDot, kBytePermute | kBfloat16Dot},
    {"avx512", &kAvx512Kernels, &kAvx2Kernels, kAvx512},
    {"avx2-vnni", &kAvx2Kernels, &kAvx2Kernels, kAvx2 | kAvxVnni},
    {"avx2", &kAvx2Kernels, &kAvx2Kernels, kAvx2},
    {"sse4", &kSse4Kernels, &kSse4Kernels, kSse4},
#else
    {"neon-i8mm", &kNeonKernels, &kNeonKernels, kByteDot | kByteMatrix, kFloat16Vectors | kBfloat16Dot | kInOrder},
    {"neon-dot", &kNeonKernels, &kNeonKernels, kByteDot, kFloat16Vectors | kInOrder},
    {"neon", &kNeonKernels, &kNeonKernels, 0, kInOrder},
#endif
};

}  // namespace

std::vector<Machine> available_machines() {
  const platform::Processor processor = platform::processor();
  std::vector<Machine> machines;
  for (const InstructionSet& set : kInstructionSets) {
    const uint32_t features = processor.features & (set.needed | set.optional);
    Machine machine = {set.name, set.kernels, set.narrow_kernels, processor.cache_bytes, features};
#if defined(__aarch64__) && !defined(HALFPIXEL_PORTABLE_NAME)
    if (machine.has(kFloat16Vectors)) machine.half_kernels = &kNeonHalfKernels;
#endif
    if (machine.has(set.needed)) machines.push_back(machine);
  }
  return machines;
}

Machine preferred_machine() {
  const char* variable = std::getenv("HALFPIXEL_ISA");
  const std::string_view wanted = variable != nullptr ? variable : "";
  std::vector<std::string> names;
  for (const Machine& machine : available_machines()) {
    if (wanted.empty() || wanted == machine.name) return machine;
    names.emplace_back(machine.name);
  }
  if (names.empty()) {
    const bool needs_neon = kInstructionSets[0].needed == kNeonVfp4;
    throw unsupported("this processor lacks {}", needs_neon ? "NEON with VFPv4" : "SSE4.2")
        .remedy("use the reference backend, or build with HALFPIXEL_PLAIN_KERNELS=ON");
  }
  throw unsupported("HALFPIXEL_ISA is {}, but this processor has {}", quote(wanted), join(names))
      .remedy("name one of those, or unset it");
}

}  // namespace halfpixel::cpu
