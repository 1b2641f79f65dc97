#pragma once

#include <sys/sysctl.h>

#include <cstdint>

namespace halfpixel::platform {

// 0 if the system has no such entry. Some have 32 bits, which fill the low half.
inline int64_t system_value(const char* name) {
  int64_t value = 0;
  size_t bytes = sizeof value;
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

}  // namespace halfpixel::platform
