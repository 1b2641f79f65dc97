// Windows numbers its processors in groups of up to 64, and a thread keeps to one group. An id is 64 * group + number.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "platform/cores.hpp"

namespace halfpixel::platform {

// From the records that GetLogicalProcessorInformationEx gives.
Cluster big_windows_cores(const std::vector<int>& allowed, std::span<const std::byte> records);

}  // namespace halfpixel::platform
