// Linux's limits on this process, from the folder `root` that holds /proc and /sys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "platform/resources.hpp"

namespace halfpixel::platform {

// The least of the control groups' quotas, rounded up to whole cores.
std::optional<int64_t> core_quota(const std::filesystem::path& root = "/");
MemoryBudget memory_budget(const std::filesystem::path& root);

}  // namespace halfpixel::platform
