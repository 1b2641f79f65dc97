// The cores and the memory that the system lets this process have.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace halfpixel::platform {

// The big cores of the affinity mask, within the control groups' quotas.
int usable_cores();

// The least of the control groups' quotas, rounded up to whole cores. `root` is the folder that holds /proc and /sys.
std::optional<int64_t> core_quota(const std::filesystem::path& root = "/");

// In bytes. Each heeds the machine, the control groups that hold the process, and its resource limits.
struct MemoryBudget {
  int64_t capacity = INT64_MAX;   // The most that the process could ever hold.
  int64_t available = INT64_MAX;  // How much more it could touch now without being killed.
  int64_t resident = 0;           // What it has touched already, files aside.
};
MemoryBudget memory_budget(const std::filesystem::path& root = "/");

}  // namespace halfpixel::platform
