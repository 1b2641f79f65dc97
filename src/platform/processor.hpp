// What the processor can do, and the few things that only its own instructions say.
#pragma once

#include <cstdint>

#include "platform/features.hpp"

namespace halfpixel::platform {

struct Processor {
  uint32_t features = 0;    // A set of Feature.
  int64_t cache_bytes = 0;  // As in Cluster.
};
// It describes the big cores that the first caller may use, and never changes, since compiled plans are shared.
Processor processor();

// spin_hint() tells the core that this thread is only waiting. The floating-point mode is each thread's own, and
// kFlushSubnormals are its bits that make subnormal operands and results count as zero.
#ifdef __x86_64__
inline void spin_hint() { __builtin_ia32_pause(); }

inline constexpr uint64_t kFlushSubnormals = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero.
inline uint64_t floating_point_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_floating_point_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#elif defined(__aarch64__)
inline void spin_hint() { asm volatile("yield"); }

inline constexpr uint64_t kFlushSubnormals = 1U << 24U;  // FPCR.FZ
inline uint64_t floating_point_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_floating_point_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
// WebAssembly and RISC-V have no such mode. On 32-bit Arm, NEON flushes whatever the mode.
inline void spin_hint() {}

inline constexpr uint64_t kFlushSubnormals = 0;
inline uint64_t floating_point_mode() { return 0; }
inline void set_floating_point_mode(uint64_t /*mode*/) {}
#endif

}  // namespace halfpixel::platform
