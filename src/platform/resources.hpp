// The cores and the memory that the system lets this process have.
#pragma once

#include <cstdint>

namespace halfpixel::platform {

// The big cores of the affinity mask, within the quotas of its control groups or its job.
int usable_cores();

// In bytes. Each heeds the machine, the control groups or the job that hold the process, and its resource limits.
struct MemoryBudget {
  int64_t capacity = INT64_MAX;   // The most that the process could ever hold.
  int64_t available = INT64_MAX;  // How much more it could touch now without being killed.
  int64_t resident = 0;           // What it has touched already, files aside.
};
MemoryBudget memory_budget();

}  // namespace halfpixel::platform
