// The most multiply-adds that one core can do: a loop of independent ones, with no loads.
#include <cstdint>

namespace {

constexpr int64_t kTurns = 200000;

}  // namespace

#ifdef __x86_64__

// Register \r holds a sum; registers 14 and 15 are the factors, and 13 is spare.
constexpr int64_t kSums = 12;
#define HALFPIXEL_EACH_SUM(instruction) ".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n\t" instruction "\n\t.endr\n\t"

#define HALFPIXEL_SPIN(instruction)                                                                             \
  asm volatile("vzeroall\n1:\n\t" HALFPIXEL_EACH_SUM(instruction) "dec %0\n\tjnz 1b\n\tvzeroupper"              \
               : "+r"(turns)                                                                                    \
               :                                                                                                \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
                 "xmm11", "xmm13", "xmm14", "xmm15")

// Does some, of floats or of bytes without saturation, and returns how many.
extern "C" [[gnu::visibility("default")]] int64_t multiply_at_peak(bool bytes) {
  int64_t turns = kTurns;
  if (bytes && __builtin_cpu_supports("avx512vnni")) {
    HALFPIXEL_SPIN("vpdpbusd %%zmm14, %%zmm15, %%zmm\\r");
    return kTurns * kSums * 64;
  }
  if (bytes) {
    HALFPIXEL_SPIN("vpmaddwd %%ymm14, %%ymm15, %%ymm13\n\tvpaddd %%ymm13, %%ymm\\r, %%ymm\\r");
    return kTurns * kSums * 16;
  }
  if (__builtin_cpu_supports("avx512f")) {
    HALFPIXEL_SPIN("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r");
    return kTurns * kSums * 16;
  }
  HALFPIXEL_SPIN("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r");
  return kTurns * kSums * 8;
}

#else

#include <sys/auxv.h>

// Register \r holds a sum, and register 0 the factors. The widest cores have four pipes that each take four cycles.
constexpr int64_t kSums = 16;
#define HALFPIXEL_EACH_SUM(instruction) \
  ".irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t" instruction "\n\t.endr\n\t"

#define HALFPIXEL_SPIN(instruction)                                                                              \
  asm volatile(".arch armv8.2-a+dotprod+i8mm\n\tmovi v0.4s, 0\n1:\n\t" HALFPIXEL_EACH_SUM(                       \
                   instruction) "subs %0, %0, 1\n\tb.ne 1b"                                                      \
               : "+r"(turns)                                                                                     \
               :                                                                                                 \
               : "cc", "v0", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", \
                 "v28", "v29", "v30", "v31")

extern "C" [[gnu::visibility("default")]] int64_t multiply_at_peak(bool bytes) {
  int64_t turns = kTurns;
  if (bytes && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) {
    HALFPIXEL_SPIN("smmla v\\r\\().4s, v0.16b, v0.16b");
    return kTurns * kSums * 32;
  }
  if (bytes && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    HALFPIXEL_SPIN("sdot v\\r\\().4s, v0.16b, v0.16b");
    return kTurns * kSums * 16;
  }
  if (bytes) {
    HALFPIXEL_SPIN("smlal v\\r\\().4s, v0.4h, v0.4h");
  } else {
    HALFPIXEL_SPIN("fmla v\\r\\().4s, v0.4s, v0.4s");
  }
  return kTurns * kSums * 4;
}

#endif
