#pragma once

namespace halfpixel {

// Vendors build their chips' simulators only for x86-64, and on Arm their libraries drive the chip itself.
#ifdef __x86_64__
inline constexpr bool kHostRunsSimulators = true;
#else
inline constexpr bool kHostRunsSimulators = false;
#endif

}  // namespace halfpixel
